# Each dependency is the installed package if there is one, and otherwise a pinned release.
include(FetchContent)

macro(rondo_declare name repository tag)
    FetchContent_Declare(${name} GIT_REPOSITORY ${repository} GIT_TAG ${tag} GIT_SHALLOW ON SYSTEM ${ARGN})
endmacro()

rondo_declare(FlatBuffers https://github.com/google/flatbuffers.git v25.12.19
              FIND_PACKAGE_ARGS NAMES FlatBuffers flatbuffers Flatbuffers GLOBAL)
rondo_declare(Eigen3 https://gitlab.com/libeigen/eigen.git 5.0.1 SOURCE_SUBDIR headers-only FIND_PACKAGE_ARGS NO_MODULE GLOBAL)
rondo_declare(GTest https://github.com/google/googletest.git v1.18.0 FIND_PACKAGE_ARGS NO_MODULE GLOBAL)
rondo_declare(CLI11 https://github.com/CLIUtils/CLI11.git v2.7.2 FIND_PACKAGE_ARGS GLOBAL)
rondo_declare(nlohmann_json https://github.com/nlohmann/json.git v3.12.0 FIND_PACKAGE_ARGS GLOBAL)

set(FLATBUFFERS_BUILD_TESTS OFF CACHE BOOL "")
set(FLATBUFFERS_INSTALL OFF CACHE BOOL "")
set(INSTALL_GTEST OFF CACHE BOOL "")

FetchContent_MakeAvailable(FlatBuffers Eigen3)

# Fetched sources lack the names that the installed packages export.
if(NOT TARGET Eigen3::Eigen)
    add_library(Eigen3::Eigen INTERFACE IMPORTED GLOBAL)
    target_include_directories(Eigen3::Eigen INTERFACE ${eigen3_SOURCE_DIR})
endif()
if(TARGET flatc)
    add_executable(flatbuffers::flatc ALIAS flatc)
    if(NOT TARGET flatbuffers::flatbuffers)
        add_library(flatbuffers::flatbuffers ALIAS flatbuffers)
    endif()
endif()
