set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
foreach(folder IN ITEMS flags lease store)
  interlock_embed_lua(${CMAKE_CURRENT_SOURCE_DIR}/${folder}/lua interlock::${folder}::scripts
                      ${generated}/${folder}/scripts.hpp)
endforeach()

# What the project's own code needs to include private headers.
add_library(interlock_private INTERFACE)
target_include_directories(interlock_private INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(interlock_private SYSTEM INTERFACE ${generated})
target_link_libraries(interlock_private INTERFACE fmt::fmt)

interlock_sources(core_sources support redis http telemetry cron job flags lease store store/enqueue
                  store/inflight store/inspect store/parking gates client
                  server server/admit server/execute server/fetch server/maintenance server/observe
                  admin config cli cli/commands)
add_library(interlock STATIC ${core_sources})
add_library(interlock::interlock ALIAS interlock)
set_target_properties(interlock PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_compile_features(interlock PUBLIC cxx_std_20)
target_compile_definitions(interlock PRIVATE INTERLOCK_VERSION="${PROJECT_VERSION}")
target_compile_options(interlock PRIVATE -fno-semantic-interposition)
target_include_directories(interlock PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                            $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(interlock
  PUBLIC nlohmann_json::nlohmann_json Threads::Threads
  PRIVATE $<BUILD_INTERFACE:interlock_private> $<BUILD_INTERFACE:CLI11::CLI11> fmt::fmt
          OpenSSL::SSL ZLIB::ZLIB simdjson::simdjson PkgConfig::interlock_libraries
          ${INTERLOCK_CCTZ} backtrace ${CMAKE_DL_LIBS})
# libbacktrace comes with GCC. Its folder has GCC's own headers too, which another compiler must not see.
find_file(INTERLOCK_BACKTRACE_HEADER backtrace.h REQUIRED HINTS ${CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES}
          PATH_SUFFIXES include)
set_source_files_properties(support/stack_trace.cpp PROPERTIES COMPILE_DEFINITIONS
                            INTERLOCK_BACKTRACE_HEADER="${INTERLOCK_BACKTRACE_HEADER}")
add_subdirectory(support/subreaper)
install(TARGETS interlock EXPORT interlock-targets)

interlock_sources(testing_sources testing)
add_library(interlock_testing STATIC ${testing_sources})
add_library(interlock::testing ALIAS interlock_testing)
set_target_properties(interlock_testing PROPERTIES EXPORT_NAME testing POSITION_INDEPENDENT_CODE ON)
target_link_libraries(interlock_testing PUBLIC interlock PRIVATE $<BUILD_INTERFACE:interlock_private>)
install(TARGETS interlock_testing EXPORT interlock-targets)

add_library(interlock_modules INTERFACE)
if(INTERLOCK_POSTGRES)
  interlock_module(postgres LIBRARIES PostgreSQL::PostgreSQL)
endif()
if(INTERLOCK_CELLS)
  add_subdirectory(cells/proto)
  interlock_module(cells NEEDS postgres FOLDERS cells/grpc cells/service
                   LIBRARIES $<BUILD_INTERFACE:interlock_topology_protocol> gRPC::grpc++_reflection
                             gRPC::grpc++ protobuf::libprotobuf)
endif()
if(INTERLOCK_CLICKHOUSE)
  interlock_embed_lua(${CMAKE_CURRENT_SOURCE_DIR}/clickhouse/lua interlock::clickhouse::scripts
                      ${generated}/clickhouse/scripts.hpp)
  interlock_module(clickhouse NEEDS postgres
                   FOLDERS clickhouse/client clickhouse/migrate clickhouse/mirror clickhouse/rebuild
                           clickhouse/sync clickhouse/values
                   LIBRARIES CURL::libcurl PostgreSQL::PostgreSQL ZLIB::ZLIB)
endif()
if(INTERLOCK_WEB)
  interlock_module(web FOLDERS web/pages LIBRARIES OpenSSL::Crypto ZLIB::ZLIB)
  target_include_directories(interlock_web SYSTEM PRIVATE ${INTERLOCK_MUSTACHE_DIR})
  interlock_embed_files(interlock_web ${generated}/web/files.inc web/assets web/views)
endif()

if(INTERLOCK_BINARY OR INTERLOCK_TESTS)
  add_executable(interlock_binary main/main.cpp)
  set_target_properties(interlock_binary PROPERTIES OUTPUT_NAME interlock
                                                    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  target_link_libraries(interlock_binary PRIVATE interlock::interlock interlock_modules)
endif()
