# cmake --install, find_package(mka), and the .deb and tarball that cpack makes.
include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/mka)
install(EXPORT mka-targets NAMESPACE mka:: DESTINATION ${package_folder})
configure_file(cmake/mka-config.cmake.in mka-config.cmake @ONLY)
write_basic_package_version_file(mka-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/mka-config.cmake ${PROJECT_BINARY_DIR}/mka-config-version.cmake
              cmake/LinkedLibraries.cmake
        DESTINATION ${package_folder})
install(DIRECTORY cmake/public DESTINATION ${package_folder})
install(DIRECTORY docs/ TYPE DOC)
if(TARGET mka)
  install(TARGETS mka)
endif()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB TGZ)
  set(CPACK_PACKAGE_CONTACT "The MKA project")
  set(CPACK_PACKAGE_VENDOR "The MKA project")
  set(CPACK_PACKAGE_DESCRIPTION "C++20 libraries, their CMake package, and the mka command.")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_SOURCE_IGNORE_FILES /build/ /[.]git/)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION devel)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "libfmt-dev, libzstd-dev")
  include(CPack)
endif()
