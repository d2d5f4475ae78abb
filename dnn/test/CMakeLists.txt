FetchContent_MakeAvailable(GTest nlohmann_json)

file(GLOB support CONFIGURE_DEPENDS common/*.cpp naive/*.cpp cpu/*.cpp fuzz/*.cpp)
if(RONDO_WITH_CUDA)
    file(GLOB cuda_tests CONFIGURE_DEPENDS cuda/*.cpp)
    if(NOT TARGET rondo_cudnn)
        list(FILTER cuda_tests EXCLUDE REGEX cudnn)
    endif()
endif()
set(tests ${support})
list(FILTER tests INCLUDE REGEX "_test\\.cpp$")
list(REMOVE_ITEM support ${tests} ${CMAKE_CURRENT_SOURCE_DIR}/fuzz/entry.cpp)

add_library(rondo_test_support STATIC ${support})
target_include_directories(rondo_test_support PUBLIC .)
target_link_libraries(rondo_test_support PUBLIC rondo_harness GTest::gtest)
if(RONDO_SANITIZE MATCHES fuzzer)
    # Only the library's branches should guide the search.
    target_compile_options(rondo_harness PUBLIC -fno-sanitize=fuzzer-no-link)
else()
    # The work is in the library, and the tests compile twice as fast this way.
    target_compile_options(rondo_test_support PUBLIC -O0)
endif()

add_executable(rondo-test ${tests} ${cuda_tests})
target_include_directories(rondo-test PRIVATE $<TARGET_PROPERTY:flatbuffers::flatbuffers,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(rondo-test PRIVATE rondo_test_support $<TARGET_NAME_IF_EXISTS:rondo_cudnn> GTest::gtest_main
                                         nlohmann_json::nlohmann_json)

foreach(target params recurrent layers)
    add_library(rondo_fuzz_${target} OBJECT fuzz/entry.cpp)
    target_compile_definitions(rondo_fuzz_${target} PRIVATE RONDO_FUZZ_TARGET=fuzz_${target})
    target_link_libraries(rondo_fuzz_${target} PUBLIC rondo_test_support)
    if(RONDO_SANITIZE MATCHES fuzzer)
        add_executable(rondo-fuzz-${target})
        target_link_libraries(rondo-fuzz-${target} PRIVATE rondo_fuzz_${target} -fsanitize=fuzzer)
    endif()
endforeach()

include(GoogleTest)
gtest_discover_tests(rondo-test DISCOVERY_MODE PRE_TEST)

add_test(NAME Package.ServesASeparateProject
         COMMAND ${CMAKE_COMMAND} -DBUILD=${PROJECT_BINARY_DIR} -DSOURCE=${PROJECT_SOURCE_DIR}
                 -DCOMPILER=${CMAKE_CXX_COMPILER} -P ${CMAKE_CURRENT_SOURCE_DIR}/package/run.cmake)
