option(INTERLOCK_INSTALL "Be installed along with a project that includes this one" OFF)

include(cmake/prometheus.cmake)

if(NOT PROJECT_IS_TOP_LEVEL)
  # The other project's warnings are not meant for our headers.
  set_target_properties(interlock PROPERTIES SYSTEM ON)
endif()
if(NOT INTERLOCK_INSTALL AND NOT PROJECT_IS_TOP_LEVEL)
  # It then builds only the libraries that it links, and runs none of our install rules.
  set_directory_properties(PROPERTIES EXCLUDE_FROM_ALL ON)
  if(TARGET interlock_binary)
    set_target_properties(interlock_binary PROPERTIES EXCLUDE_FROM_ALL OFF)
  endif()
  return()
endif()

include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/interlock)
write_basic_package_version_file(interlock-config-version.cmake COMPATIBILITY SameMinorVersion)

if(TARGET interlock_binary)
  install(TARGETS interlock_binary COMPONENT runtime)
  install(FILES packaging/prometheus/alerts.yml DESTINATION ${CMAKE_INSTALL_DATADIR}/interlock
          COMPONENT runtime)
  install(FILES README.md CHANGELOG.md TYPE DOC COMPONENT runtime)
  install(DIRECTORY docs examples TYPE DOC COMPONENT runtime)
endif()
install(DIRECTORY include/interlock TYPE INCLUDE)
install(EXPORT interlock-targets NAMESPACE interlock:: DESTINATION ${package_dir})
install(FILES cmake/interlock-config.cmake cmake/dependencies.cmake
              ${PROJECT_BINARY_DIR}/interlock-config-version.cmake
        DESTINATION ${package_dir})

if(PROJECT_IS_TOP_LEVEL)
  include(packaging/debian/packages.cmake)
endif()
