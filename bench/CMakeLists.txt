add_executable(rondo-bench main.cpp random_shapes.cpp recurrent_run.cpp report.cpp shapes.cpp)
target_link_libraries(rondo-bench PRIVATE rondo_harness CLI11::CLI11)

add_subdirectory(cpu)
if(TARGET rondo_cudnn)
    add_subdirectory(cuda)
endif()
