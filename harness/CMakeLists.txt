# What the tests, the benchmark and the demo share. It sees only the public headers.
FetchContent_MakeAvailable(CLI11)

add_library(rondo_harness STATIC any_operator.cpp buffer.cpp raw_case.cpp scenario.cpp tensor.cpp)
target_include_directories(rondo_harness PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(rondo_harness PUBLIC rondo::rondo PRIVATE Eigen3::Eigen)

if(RONDO_WITH_CUDA)
    target_compile_definitions(rondo_harness PUBLIC RONDO_WITH_CUDA)
    target_link_libraries(rondo_harness PUBLIC CUDA::cudart_static)

    find_path(RONDO_CUDNN_INCLUDE cudnn.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
    find_library(RONDO_CUDNN_LIBRARY cudnn HINTS ${CUDAToolkit_LIBRARY_DIR} ${CUDAToolkit_TARGET_DIR}/lib)
    if(RONDO_CUDNN_INCLUDE AND RONDO_CUDNN_LIBRARY)
        add_library(rondo_cudnn STATIC cudnn_rnn.cpp)
        target_include_directories(rondo_cudnn SYSTEM PUBLIC ${RONDO_CUDNN_INCLUDE})
        target_link_libraries(rondo_cudnn PUBLIC rondo_harness ${RONDO_CUDNN_LIBRARY})
    else()
        message(STATUS "No cuDNN: the tests against it and the GPU benchmark are left out")
    endif()
endif()
