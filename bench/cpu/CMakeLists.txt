# `make bench` installs oneDNN in the build folder.
find_package(dnnl 3 CONFIG QUIET HINTS ${PROJECT_BINARY_DIR}/onednn)
if(NOT TARGET DNNL::dnnl OR NOT DNNL_CPU_THREADING_RUNTIME STREQUAL "OMP")
    message(STATUS "No oneDNN 3 with OpenMP: the CPU benchmark is left out")
    return()
endif()

# A module, so that rondo-bench still starts, with its other suites, on a machine without oneDNN.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX load_suites.cpp)
add_library(rondo-bench-cpu MODULE ${sources})
# The run path is for oneDNN's own libstdc++, which is newer than the system's and must load first.
cmake_path(SET onednn_libraries NORMALIZE ${dnnl_DIR}/../..)
set_target_properties(rondo-bench PROPERTIES ENABLE_EXPORTS ON BUILD_RPATH ${onednn_libraries})
target_include_directories(rondo-bench-cpu PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(rondo-bench-cpu PRIVATE -fopenmp)
target_link_libraries(rondo-bench-cpu PRIVATE rondo-bench rondo::rondo DNNL::dnnl gomp)

target_sources(rondo-bench PRIVATE load_suites.cpp)
target_link_libraries(rondo-bench PRIVATE ${CMAKE_DL_LIBS})
