cmake_minimum_required(VERSION 3.25)
project(consumer CXX)

add_executable(my_runtime main.cpp)
target_include_directories(my_runtime PRIVATE ${SAMPLES})
include(${SAMPLES}/embedding.inc)
