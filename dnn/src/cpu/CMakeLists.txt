# Only Highway's headers are used, so librondo needs no Highway at run time.
rondo_declare(hwy https://github.com/google/highway.git 1.4.0 SOURCE_SUBDIR headers-only FIND_PACKAGE_ARGS 1.0.3 NO_MODULE)
FetchContent_MakeAvailable(hwy)
if(TARGET hwy::hwy)
    set(hwy_include $<TARGET_PROPERTY:hwy::hwy,INTERFACE_INCLUDE_DIRECTORIES>)
else()
    set(hwy_include ${hwy_SOURCE_DIR})
endif()
find_package(Threads REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp layers/*.cpp recurrent/*.cpp threads/*.cpp)
target_sources(rondo PRIVATE ${sources})
target_link_libraries(rondo PRIVATE ${CMAKE_THREAD_LIBS_INIT})

# simd/ is compiled once per instruction set, and instruction_sets.cpp picks one at run time. Highway's
# foreach_target.h cannot do this: the shared cell templates would stay outside its target pragmas.
file(GLOB simd_sources CONFIGURE_DEPENDS simd/*.cpp)
function(rondo_instruction_set name)
    set(target rondo_simd_${name})
    add_library(${target} STATIC ${simd_sources})
    add_dependencies(${target} rondo_params)
    target_link_libraries(${target} PRIVATE rondo_internal)
    target_include_directories(${target} SYSTEM PRIVATE ${hwy_include})
    target_compile_definitions(${target} PRIVATE RONDO_SIMD=${name} HWY_COMPILE_ONLY_STATIC
                                                 HWY_DISABLE_PCLMUL_AES)
    target_compile_options(${target} PRIVATE ${ARGN} -ffp-contract=fast)
    if(NOT RONDO_SANITIZE) # where -O3 takes ten times as long to compile
        target_compile_options(${target} PRIVATE -O3)
    endif()
    target_link_libraries(rondo PRIVATE ${target})
endfunction()

# The linker keeps the first copy of a shared inline function. These libraries follow the plain objects, from
# the oldest instruction set to the newest, so that copy runs wherever its callers do.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    rondo_instruction_set(sse4 -march=x86-64-v2)
    rondo_instruction_set(avx2 -march=x86-64-v3)
    rondo_instruction_set(avx512 -march=x86-64-v4)
else()
    rondo_instruction_set(neon -march=armv8-a -DTOOLCHAIN_MISS_SYS_AUXV_H) # else Highway 1.0 asks for +crypto
endif()
