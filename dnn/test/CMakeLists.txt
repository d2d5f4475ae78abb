FetchContent_MakeAvailable(GTest nlohmann_json)

file(GLOB sources CONFIGURE_DEPENDS common/*.cpp naive/*.cpp cpu/*.cpp)
if(RONDO_WITH_CUDA)
    file(GLOB cuda_sources CONFIGURE_DEPENDS cuda/*.cpp)
    if(NOT TARGET rondo_cudnn)
        list(FILTER cuda_sources EXCLUDE REGEX cudnn)
    endif()
endif()

add_executable(rondo-test ${sources} ${cuda_sources})
target_include_directories(rondo-test PRIVATE . $<TARGET_PROPERTY:flatbuffers::flatbuffers,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(rondo-test PRIVATE rondo_harness $<TARGET_NAME_IF_EXISTS:rondo_cudnn> GTest::gtest_main
                                         nlohmann_json::nlohmann_json)
# The work is in the library, and the tests compile twice as fast this way.
target_compile_options(rondo-test PRIVATE -O0)

include(GoogleTest)
gtest_discover_tests(rondo-test DISCOVERY_MODE PRE_TEST)

add_test(NAME Package.ServesASeparateProject
         COMMAND ${CMAKE_COMMAND} -DBUILD=${PROJECT_BINARY_DIR} -DREADME=${PROJECT_SOURCE_DIR}/README.md
                 -DCOMPILER=${CMAKE_CXX_COMPILER} -P ${CMAKE_CURRENT_SOURCE_DIR}/package/run.cmake)
