add_executable(rondo-demo demo/main.cpp demo/inference.cpp demo/training.cpp)
target_link_libraries(rondo-demo PRIVATE rondo_harness CLI11::CLI11)
