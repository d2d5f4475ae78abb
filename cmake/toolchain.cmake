# Compilers, their flags, and whether this build has CUDA.
include(CheckLanguage)

if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
    message(FATAL_ERROR "Rondo needs GCC 16 or later, and ${CMAKE_CXX_COMPILER} is ${CMAKE_CXX_COMPILER_VERSION}. "
                        "Name another with CXX, in a new build folder.")
endif()

if(NOT CMAKE_BUILD_TYPE AND PROJECT_IS_TOP_LEVEL)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "The build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

find_program(RONDO_CCACHE ccache)
if(RONDO_CCACHE)
    set(CMAKE_CXX_COMPILER_LAUNCHER ${RONDO_CCACHE})
    set(CMAKE_CUDA_COMPILER_LAUNCHER ${RONDO_CCACHE})
endif()

if(NOT DEFINED RONDO_WITH_CUDA)
    check_language(CUDA)
    if(CMAKE_CUDA_COMPILER)
        set(rondo_found_cuda ON)
    endif()
endif()
option(RONDO_WITH_CUDA "Build the CUDA backend" ${rondo_found_cuda})

if(RONDO_WITH_CUDA)
    # compute_80 is also kept as PTX, which later GPUs compile when they first load it.
    set(CMAKE_CUDA_ARCHITECTURES "80;90a-real" CACHE STRING "The GPUs to compile for")
    enable_language(CUDA)
    find_package(CUDAToolkit 13.0 REQUIRED)
    # The newest that nvcc 13.0 takes, so the headers that kernels include keep to it.
    set(CMAKE_CUDA_STANDARD 20)
    set(CMAKE_CUDA_STANDARD_REQUIRED ON)
endif()

add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra>")

set(RONDO_SANITIZE "" CACHE STRING "What to pass to -fsanitize=, for a build without CUDA")
if(RONDO_SANITIZE)
    add_compile_options(-fsanitize=${RONDO_SANITIZE} -fno-sanitize-recover=all -O1 -g1 -UNDEBUG)
    add_link_options(-fsanitize=${RONDO_SANITIZE})
endif()
