# What the libraries link. The installed package includes this file too, because users of a
# static library must find the same targets.
find_package(Threads REQUIRED)
find_package(OpenSSL 3 REQUIRED)
find_package(ZLIB REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(simdjson REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(interlock_libraries REQUIRED IMPORTED_TARGET GLOBAL
                  hiredis liburiparser libmicrohttpd yaml-cpp)
find_library(INTERLOCK_CCTZ cctz REQUIRED)
