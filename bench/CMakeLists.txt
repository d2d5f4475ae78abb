if(TARGET rondo_cudnn)
    add_executable(rondo-bench main.cpp cuda_recurrent.cpp gpu_timer.cpp report.cpp shapes.cpp)
    target_link_libraries(rondo-bench PRIVATE rondo_cudnn CLI11::CLI11 fmt::fmt-header-only)
endif()
