# What `cmake --install` gives: the library, its headers and the package behind find_package(rondo).
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/rondo)
install(TARGETS rondo EXPORT rondo INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY dnn/include/ ${RONDO_GENERATED}/include/ TYPE INCLUDE)
install(EXPORT rondo NAMESPACE rondo:: FILE rondo-config.cmake DESTINATION ${package_dir})
write_basic_package_version_file(rondo-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/rondo-config-version.cmake DESTINATION ${package_dir})
