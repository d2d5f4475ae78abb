file(GLOB sources CONFIGURE_DEPENDS *.cpp *.cu)
target_sources(rondo PRIVATE ${sources})
target_link_libraries(rondo PRIVATE CUDA::cudart_static CUDA::cublasLt)

add_subdirectory(resident)
