# schemas -> flatc's readers and builders, and a binary schema -> rondo/param.h and its bindings
set(RONDO_GENERATED ${PROJECT_BINARY_DIR}/generated)
set(RONDO_GENERATED ${RONDO_GENERATED} PARENT_SCOPE)
file(MAKE_DIRECTORY ${RONDO_GENERATED}/include/rondo ${RONDO_GENERATED}/schema)
file(GLOB schemas CONFIGURE_DEPENDS *.fbs)

add_executable(rondo-param-generator generator/main.cpp)
target_link_libraries(rondo-param-generator PRIVATE flatbuffers::flatbuffers)

set(outputs ${RONDO_GENERATED}/include/rondo/param.h ${RONDO_GENERATED}/param_bindings.cpp)
add_custom_command(
    OUTPUT ${outputs} ${RONDO_GENERATED}/schema/stored_generated.h
    COMMAND flatbuffers::flatc --cpp --scoped-enums --gen-all -o ${RONDO_GENERATED}/schema stored.fbs
    COMMAND flatbuffers::flatc --binary --schema --bfbs-comments -o ${RONDO_GENERATED}/schema stored.fbs
    COMMAND rondo-param-generator ${RONDO_GENERATED}/schema/stored.bfbs ${outputs}
    DEPENDS ${schemas} rondo-param-generator
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})

add_library(rondo_params OBJECT ${RONDO_GENERATED}/param_bindings.cpp)
target_include_directories(rondo_params SYSTEM PRIVATE ${RONDO_GENERATED}/schema
                           $<TARGET_PROPERTY:flatbuffers::flatbuffers,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(rondo_params PRIVATE rondo_internal)
set_target_properties(rondo_params PROPERTIES CXX_VISIBILITY_PRESET hidden)
