# What `cpack` builds: interlock, libinterlock-dev, and libinterlock-NAME-dev for each module.

# What a program needs in order to link each library. Modules that need nothing are not listed.
set(core_needs libcctz-dev libfmt-dev libhiredis-dev libmicrohttpd-dev
    libprometheus-cpp-core${prometheus_abi} libsimdjson-dev libssl-dev liburiparser-dev
    libyaml-cpp-dev nlohmann-json3-dev pkg-config tzdata zlib1g-dev)
set(postgres_needs libpq-dev)
set(clickhouse_needs "libcurl4-openssl-dev | libcurl-dev")
# gRPC's CMake package refuses to load without its compiler plugin.
set(cells_needs libgrpc++-dev libprotobuf-dev protobuf-compiler-grpc)

# interlock_deb(COMPONENT NAME SECTION SUMMARY DETAIL [DEPENDENCY]...)
function(interlock_deb component name section summary detail)
  string(TOUPPER CPACK_DEBIAN_${component} prefix)
  list(JOIN ARGN ", " depends)
  set(${prefix}_PACKAGE_NAME ${name} PARENT_SCOPE)
  set(${prefix}_PACKAGE_SECTION ${section} PARENT_SCOPE)
  set(${prefix}_PACKAGE_DEPENDS "${depends}" PARENT_SCOPE)
  set(${prefix}_DESCRIPTION "${summary}
Interlock runs background jobs on Sidekiq's Redis format, and keeps them safe
through crashes, incidents and migrations.

${detail}" PARENT_SCOPE)
endfunction()

interlock_deb(runtime interlock admin "background job server on Sidekiq's Redis format"
              "This package has the command, systemd services, alert rules and the manual."
              "init-system-helpers (>= 1.52)" tzdata)
set(CPACK_DEBIAN_RUNTIME_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_RUNTIME_PACKAGE_RECOMMENDS ca-certificates)
# Only suggested, because installing it starts a daemon.
set(CPACK_DEBIAN_RUNTIME_PACKAGE_SUGGESTS "redis-server | valkey-server")
file(GLOB CPACK_DEBIAN_RUNTIME_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_LIST_DIR}/control/*)

interlock_deb(core libinterlock-dev libdevel "background jobs in C++ - core library"
              "This package has the headers, interlock::interlock and interlock::testing."
              ${core_needs})

get_property(modules TARGET interlock_modules PROPERTY INTERLOCK_NAMES)
foreach(module IN LISTS modules)
  get_property(ours TARGET interlock_${module} PROPERTY INTERLOCK_NEEDS)
  list(TRANSFORM ours REPLACE ".+" "libinterlock-\\0-dev")
  list(PREPEND ours libinterlock-dev)
  list(TRANSFORM ours APPEND " (= ${PROJECT_VERSION})")
  interlock_deb(${module} libinterlock-${module}-dev libdevel
                "background jobs in C++ - ${module} module"
                "This package has the static library interlock::${module}." ${ours} ${${module}_needs})
endforeach()

set(CPACK_GENERATOR DEB)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_PACKAGE_CONTACT "Interlock maintainers <maintainers@interlock.invalid>"
    CACHE STRING "The packages' Maintainer field")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "")
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/stage.cmake)
set(CPACK_SOURCE_IGNORE_FILES "/\\.git/" "^${PROJECT_SOURCE_DIR}/build")
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
include(CPack)
