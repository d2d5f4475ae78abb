file(GLOB sources CONFIGURE_DEPENDS *.cpp)
target_sources(rondo PRIVATE ${sources})

# One object per format, so that they compile side by side.
foreach(format FLOAT16 BFLOAT16 TF32 FLOAT32)
    add_library(rondo_resident_${format} OBJECT kernels.cu)
    target_compile_definitions(rondo_resident_${format} PRIVATE RONDO_RESIDENT_FORMAT=${format})
    target_link_libraries(rondo_resident_${format} PRIVATE rondo_internal)
    add_dependencies(rondo_resident_${format} rondo_params)
    target_sources(rondo PRIVATE $<TARGET_OBJECTS:rondo_resident_${format}>)
    add_dependencies(rondo rondo_resident_${format})
endforeach()
