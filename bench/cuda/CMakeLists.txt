file(GLOB sources CONFIGURE_DEPENDS *.cpp)
target_sources(rondo-bench PRIVATE ${sources})
target_link_libraries(rondo-bench PRIVATE rondo_cudnn)
