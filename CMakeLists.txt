cmake_minimum_required(VERSION 3.25)
project(interlock VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "Background jobs in C++ on Sidekiq's Redis format")

option(INTERLOCK_BINARY "Build the stock interlock binary" ${PROJECT_IS_TOP_LEVEL})
option(INTERLOCK_POSTGRES "Build interlock::postgres, which needs libpq" ${INTERLOCK_BINARY})
option(INTERLOCK_CELLS "Build interlock::cells, which needs gRPC" ${INTERLOCK_BINARY})
option(INTERLOCK_CLICKHOUSE "Build interlock::clickhouse, which needs libcurl and libpq"
       ${INTERLOCK_POSTGRES})
option(INTERLOCK_WEB "Build interlock::web, the dashboard" ${INTERLOCK_BINARY})
option(INTERLOCK_EXAMPLES "Build the examples" OFF)
option(INTERLOCK_TESTS "Build the tests" OFF)
option(INTERLOCK_BENCHMARKS "Build the benchmarks" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)

include(GNUInstallDirs)
include(cmake/dependencies.cmake)
include(cmake/embed_files.cmake)
include(cmake/embed_lua.cmake)
include(cmake/module.cmake)

# Private: only the command line needs CLI11, and it is header-only.
find_package(CLI11 REQUIRED)

add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-sign-conversion)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  add_compile_options(-Wno-restrict) # GCC bug 105329: false alarms inside std::string
endif()

# Every .cpp file in the given folders of the current directory.
function(interlock_sources variable)
  list(TRANSFORM ARGN APPEND "/*.cpp" OUTPUT_VARIABLE patterns)
  file(GLOB sources CONFIGURE_DEPENDS ${patterns})
  set(${variable} ${sources} PARENT_SCOPE)
endfunction()

if(INTERLOCK_POSTGRES)
  include(cmake/modules/postgres.cmake)
endif()
if(INTERLOCK_CELLS)
  include(cmake/modules/cells.cmake)
endif()
if(INTERLOCK_CLICKHOUSE)
  include(cmake/modules/clickhouse.cmake)
endif()
if(INTERLOCK_WEB)
  # Header-only too, and private to the module.
  find_path(INTERLOCK_MUSTACHE_DIR kainjow/mustache.hpp)
  if(NOT INTERLOCK_MUSTACHE_DIR)
    message(FATAL_ERROR "The dashboard needs libkainjow-mustache-dev; or use -DINTERLOCK_WEB=OFF")
  endif()
endif()

add_subdirectory(src)
include(cmake/install.cmake)

if(INTERLOCK_EXAMPLES OR INTERLOCK_TESTS)
  add_subdirectory(examples)
endif()
if(INTERLOCK_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(INTERLOCK_BENCHMARKS)
  add_subdirectory(bench)
endif()
