file(GLOB sources CONFIGURE_DEPENDS *.cpp *.cu fused_step/*.cpp fused_step/*.cu
     layer_norm/*.cpp layer_norm/*.cu matrix_mul/*.cpp matrix_mul/*.cu)
target_sources(rondo PRIVATE ${sources})
target_link_libraries(rondo PRIVATE CUDA::cudart_static CUDA::cublasLt)

add_subdirectory(resident)
