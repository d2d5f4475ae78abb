set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)

add_library(rondo_internal INTERFACE)
target_include_directories(rondo_internal INTERFACE include src ${RONDO_GENERATED}/include)
target_link_libraries(rondo_internal INTERFACE fmt::fmt-header-only)
target_compile_options(rondo_internal INTERFACE $<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr>)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/common/*.cpp src/naive/*.cpp)
add_library(rondo SHARED ${sources})
add_library(rondo::rondo ALIAS rondo)
set_target_properties(rondo PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
                                       INSTALL_RPATH_USE_LINK_PATH ON)
target_compile_features(rondo INTERFACE cxx_std_20)
target_include_directories(rondo PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
                                        $<BUILD_INTERFACE:${RONDO_GENERATED}/include>)
target_link_libraries(rondo PRIVATE rondo_internal rondo_params Eigen3::Eigen)
# A runtime has its own copies of the static libraries inside this one.
target_link_options(rondo PRIVATE LINKER:--exclude-libs,ALL LINKER:--no-undefined)

if(RONDO_WITH_CUDA)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/cuda/*.cpp src/cuda/*.cu)
    list(FILTER sources EXCLUDE REGEX resident/kernels.cu)
    target_sources(rondo PRIVATE ${sources})
    target_link_libraries(rondo PRIVATE CUDA::cudart_static CUDA::cublasLt)
    set_property(SOURCE src/common/handle.cpp PROPERTY COMPILE_DEFINITIONS RONDO_WITH_CUDA)

    # One object per format, so that they compile side by side.
    foreach(format FLOAT16 BFLOAT16 TF32 FLOAT32)
        add_library(rondo_resident_${format} OBJECT src/cuda/resident/kernels.cu)
        target_compile_definitions(rondo_resident_${format} PRIVATE RONDO_RESIDENT_FORMAT=${format})
        target_link_libraries(rondo_resident_${format} PRIVATE rondo_internal)
        add_dependencies(rondo_resident_${format} rondo_params)
        target_link_libraries(rondo PRIVATE rondo_resident_${format})
    endforeach()
endif()
