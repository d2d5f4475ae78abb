file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp *.cu)

# These folders' kernels.cu are compiled once per format, so that the formats compile side by side.
function(add_kernels_per_format folder)
    foreach(format ${ARGN})
        set(objects rondo_${folder}_${format})
        add_library(${objects} OBJECT ${folder}/kernels.cu)
        target_compile_definitions(${objects} PRIVATE RONDO_FORMAT=${format})
        target_link_libraries(${objects} PRIVATE rondo_internal)
        add_dependencies(${objects} rondo_params)
        target_sources(rondo PRIVATE $<TARGET_OBJECTS:${objects}>)
        add_dependencies(rondo ${objects})
    endforeach()
    list(REMOVE_ITEM sources ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/kernels.cu)
    set(sources ${sources} PARENT_SCOPE)
endfunction()

foreach(folder resident narrow compact tiled)
    add_kernels_per_format(${folder} FLOAT16 BFLOAT16 TF32 FLOAT32)
endforeach()
add_kernels_per_format(phased FLOAT16 BFLOAT16 FLOAT32)

target_sources(rondo PRIVATE ${sources})
target_link_libraries(rondo PRIVATE CUDA::cudart_static CUDA::cublasLt)
