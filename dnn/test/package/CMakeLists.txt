cmake_minimum_required(VERSION 4.4)
project(consumer CXX)

add_executable(my_runtime main.cpp)
target_include_directories(my_runtime PRIVATE ${SAMPLES})
include(${SAMPLES}/embedding.inc)
