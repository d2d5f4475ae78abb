cmake_minimum_required(VERSION 3.25)
project(consumer CXX)

find_package(rondo REQUIRED)
add_executable(consumer main.cpp)
target_include_directories(consumer PRIVATE ${EXAMPLE_DIR})
target_link_libraries(consumer PRIVATE rondo::rondo)
