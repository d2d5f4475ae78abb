cmake_minimum_required(VERSION 3.25)
project(rondo VERSION 0.1.0 LANGUAGES CXX)

include(cmake/toolchain.cmake)
include(cmake/dependencies.cmake)

option(RONDO_BUILD_PYTHON "Build the Python package's extension; pip turns this on" OFF)
if(PROJECT_IS_TOP_LEVEL AND NOT RONDO_BUILD_PYTHON)
    set(rondo_wants_programs ON)
endif()
option(RONDO_BUILD_PROGRAMS "Build the tests, the benchmark and the examples" ${rondo_wants_programs})

add_subdirectory(params)
add_subdirectory(dnn)
include(cmake/package.cmake)

if(RONDO_BUILD_PYTHON)
    add_subdirectory(integrations/python)
endif()

if(RONDO_BUILD_PROGRAMS)
    enable_testing()
    add_subdirectory(harness)
    add_subdirectory(dnn/test)
    add_subdirectory(bench)
    add_subdirectory(examples)
endif()
