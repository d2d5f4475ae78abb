# Only ONNX Runtime's headers are needed, of 1.24 or later: the installed ones, or else conda-forge's.
set(fetched ${PROJECT_BINARY_DIR}/onnxruntime)

function(rondo_is_recent_onnxruntime result folder)
    file(STRINGS ${folder}/onnxruntime_ep_c_api.h kernels REGEX "struct OrtKernelImpl")
    if(NOT kernels)
        set(${result} FALSE PARENT_SCOPE)
    endif()
endfunction()

macro(rondo_find_onnxruntime)
    find_path(RONDO_ONNXRUNTIME_INCLUDE_DIR onnxruntime_ep_c_api.h HINTS ${fetched}/include
              PATH_SUFFIXES onnxruntime onnxruntime/core/session VALIDATOR rondo_is_recent_onnxruntime
              DOC "The folder with onnxruntime_ep_c_api.h")
endmacro()

rondo_find_onnxruntime()
if(NOT RONDO_ONNXRUNTIME_INCLUDE_DIR)
    execute_process(COMMAND ${PROJECT_SOURCE_DIR}/scripts/install_from_conda_forge.sh ${fetched}
                            "onnxruntime-cpp=1.24.*=*cpu" --no-deps)
    rondo_find_onnxruntime()
endif()
if(NOT RONDO_ONNXRUNTIME_INCLUDE_DIR)
    message(WARNING "The ONNX Runtime provider is left out, since the headers of ONNX Runtime 1.24 or later were "
                    "neither found nor fetched. Set RONDO_ONNXRUNTIME_INCLUDE_DIR to their folder.")
    return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(rondo_onnxruntime MODULE ${sources})
set_target_properties(rondo_onnxruntime PROPERTIES CXX_VISIBILITY_PRESET hidden INSTALL_RPATH $ORIGIN)
target_include_directories(rondo_onnxruntime SYSTEM PRIVATE ${RONDO_ONNXRUNTIME_INCLUDE_DIR})
target_compile_definitions(rondo_onnxruntime PRIVATE RONDO_VERSION="${PROJECT_VERSION}")
target_link_libraries(rondo_onnxruntime PRIVATE rondo)
target_link_options(rondo_onnxruntime PRIVATE LINKER:--no-undefined)

install(TARGETS rondo_onnxruntime LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
install(TARGETS rondo_onnxruntime LIBRARY DESTINATION rondo COMPONENT python EXCLUDE_FROM_ALL)
