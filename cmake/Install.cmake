# An installed prefix can be moved: each file finds the others by a relative path.
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/pwjit)
set(pkgconfig_dir ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig)
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
file(RELATIVE_PATH pkgconfig_to_include ${pkgconfig_dir} ${CMAKE_INSTALL_FULL_INCLUDEDIR})

set_target_properties(pwjit_cli PROPERTIES INSTALL_RPATH $ORIGIN/${bin_to_lib})
install(TARGETS pwjit pwjit_static EXPORT pwjit)
install(TARGETS pwjit_cli)
if(PWJIT_LLVM)
  install(TARGETS pwjit_llvm LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
endif()
install(DIRECTORY include/pwjit TYPE INCLUDE)

install(EXPORT pwjit NAMESPACE pwjit:: FILE pwjitConfig.cmake DESTINATION ${package_dir})
write_basic_package_version_file(generated/pwjitConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/generated/pwjitConfigVersion.cmake DESTINATION ${package_dir})

list(JOIN c_libraries " -l" private_libraries)
configure_file(cmake/pwjit.pc.in generated/pwjit.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/generated/pwjit.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
