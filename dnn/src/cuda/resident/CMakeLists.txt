file(GLOB sources CONFIGURE_DEPENDS *.cpp)
target_sources(rondo PRIVATE ${sources})
add_kernels_per_format(resident)
