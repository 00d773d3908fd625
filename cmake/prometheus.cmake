# Links prometheus-cpp. Debian's development package for it brings libcurl and a web server along, so
# the installed library names the shared object itself, and its users need only that.
pkg_check_modules(interlock_prometheus REQUIRED IMPORTED_TARGET GLOBAL prometheus-cpp-core)

string(REGEX MATCH "^[0-9]+\\.[0-9]+" prometheus_abi ${interlock_prometheus_VERSION})
list(GET interlock_prometheus_LINK_LIBRARIES 0 prometheus_library)
if(EXISTS ${prometheus_library}.${prometheus_abi})
  string(APPEND prometheus_library .${prometheus_abi})
endif()
target_link_libraries(interlock PRIVATE $<BUILD_INTERFACE:PkgConfig::interlock_prometheus>
                                        $<INSTALL_INTERFACE:${prometheus_library}>)
