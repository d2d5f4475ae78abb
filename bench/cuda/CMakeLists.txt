file(GLOB sources CONFIGURE_DEPENDS *.cpp *.cu)
target_sources(rondo-bench PRIVATE ${sources})
target_link_libraries(rondo-bench PRIVATE rondo_cudnn CUDA::cublasLt)
