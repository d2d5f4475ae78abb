file(GLOB sources CONFIGURE_DEPENDS *.cpp *.cu fused_step/*.cpp fused_step/*.cu
     layer_norm/*.cpp layer_norm/*.cu matrix_mul/*.cpp matrix_mul/*.cu)
file(GLOB products CONFIGURE_DEPENDS split_product/*.cpp split_product/*.cu thin_products/*.cpp thin_products/*.cu)
target_sources(rondo PRIVATE ${sources} ${products})
target_link_libraries(rondo PRIVATE CUDA::cudart_static CUDA::cublasLt)

# Compiles this folder's kernels.cu once per format, so that the formats compile side by side.
function(add_kernels_per_format name)
    foreach(format FLOAT16 BFLOAT16 TF32 FLOAT32)
        set(objects rondo_${name}_${format})
        add_library(${objects} OBJECT kernels.cu)
        target_compile_definitions(${objects} PRIVATE RONDO_FORMAT=${format})
        target_link_libraries(${objects} PRIVATE rondo_internal)
        add_dependencies(${objects} rondo_params)
        target_sources(rondo PRIVATE $<TARGET_OBJECTS:${objects}>)
        add_dependencies(rondo ${objects})
    endforeach()
endfunction()

add_subdirectory(narrow)
add_subdirectory(resident)
add_subdirectory(tiled)
