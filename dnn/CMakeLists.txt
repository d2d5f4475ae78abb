set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)

add_library(rondo_internal INTERFACE)
target_include_directories(rondo_internal INTERFACE include src ${RONDO_GENERATED}/include)
target_compile_options(rondo_internal INTERFACE $<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr>)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/common/*.cpp src/naive/*.cpp)
add_library(rondo SHARED ${sources})
add_library(rondo::rondo ALIAS rondo)
set_target_properties(rondo PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
                                       INSTALL_RPATH_USE_LINK_PATH ON)
# Runtimes include the public headers in files that nvcc compiles.
target_compile_features(rondo INTERFACE cxx_std_20)
target_include_directories(rondo PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
                                        $<BUILD_INTERFACE:${RONDO_GENERATED}/include>)
target_link_libraries(rondo PRIVATE rondo_internal rondo_params Eigen3::Eigen)
# A runtime has its own copies of the static libraries inside this one.
target_link_options(rondo PRIVATE LINKER:--exclude-libs,ALL)
# Clang leaves a sanitizer's symbols to the program.
if(NOT RONDO_SANITIZE)
    target_link_options(rondo PRIVATE LINKER:--no-undefined)
endif()

add_subdirectory(src/cpu)
if(RONDO_WITH_CUDA)
    set_property(SOURCE src/common/handle.cpp PROPERTY COMPILE_DEFINITIONS RONDO_WITH_CUDA)
    add_subdirectory(src/cuda)
endif()
