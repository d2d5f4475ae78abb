cmake_minimum_required(VERSION 3.25)
project(rondo VERSION 0.1.0 LANGUAGES CXX)

include(cmake/toolchain.cmake)
include(cmake/dependencies.cmake)

option(RONDO_BUILD_PROGRAMS "Build the tests, the benchmark and the examples" ${PROJECT_IS_TOP_LEVEL})

add_subdirectory(params)
add_subdirectory(dnn)
include(cmake/package.cmake)

if(RONDO_BUILD_PROGRAMS)
    enable_testing()
    add_subdirectory(harness)
    add_subdirectory(dnn/test)
    add_subdirectory(bench)
    add_subdirectory(examples)
endif()
