file(GLOB sources CONFIGURE_DEPENDS *.cpp)
target_sources(rondo PRIVATE ${sources} prepare.cu)
add_kernels_per_format(tiled)
