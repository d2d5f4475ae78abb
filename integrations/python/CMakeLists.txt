# The install component `python` is the wheel. A plain `cmake --install` leaves it out.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
nanobind_add_module(_native NOMINSIZE NB_SUPPRESS_WARNINGS ${sources})
target_link_libraries(_native PRIVATE rondo ${CMAKE_DL_LIBS})
target_compile_definitions(_native PRIVATE RONDO_VERSION="${PROJECT_VERSION}" RONDO_WITH_CUDA=$<BOOL:${RONDO_WITH_CUDA}>)
if(RONDO_WITH_CUDA)
    target_link_libraries(_native PRIVATE CUDA::cudart_static)
endif()
set_property(TARGET _native PROPERTY INSTALL_RPATH $ORIGIN)

# A process holds one cuBLASLt, and PyTorch needs the one that pip installed, so that comes before the toolkit's.
set_property(TARGET rondo PROPERTY INSTALL_RPATH $ORIGIN/../nvidia/cu13/lib)

install(TARGETS _native rondo LIBRARY DESTINATION rondo COMPONENT python EXCLUDE_FROM_ALL NAMELINK_SKIP)
