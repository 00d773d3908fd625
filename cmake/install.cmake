include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/interlock)
write_basic_package_version_file(interlock-config-version.cmake COMPATIBILITY SameMinorVersion)

if(TARGET interlock_binary)
  install(TARGETS interlock_binary)
endif()
install(DIRECTORY include/interlock TYPE INCLUDE)
install(EXPORT interlock-targets NAMESPACE interlock:: DESTINATION ${package_dir})
install(FILES cmake/interlock-config.cmake cmake/dependencies.cmake
              ${PROJECT_BINARY_DIR}/interlock-config-version.cmake
        DESTINATION ${package_dir})
