option(INTERLOCK_FUZZER "Build interlock_fuzzer, which needs Clang; scripts/fuzz sets this" OFF)

interlock_sources(targets targets)
list(APPEND targets target.cpp)

if(INTERLOCK_FUZZER)
  set(parsers support/*.cpp job/*.cpp cron/*.cpp redis/address.cpp redis/reply.cpp
              server/workers.cpp admin/jobs.cpp admin/transfer_import.cpp cli/yaml.cpp cli/*setting*.cpp
              cli/configuration.cpp cli/server_options.cpp cli/command_worker.cpp
              clickhouse/client/sql.cpp clickhouse/client/catalog.cpp
              clickhouse/rebuild/view_query.cpp)
  list(TRANSFORM parsers PREPEND ${PROJECT_SOURCE_DIR}/src/)
  file(GLOB parsers CONFIGURE_DEPENDS ${parsers})
  set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=undefined)

  add_library(interlock_parsers OBJECT ${parsers})
  target_include_directories(interlock_parsers PUBLIC ${PROJECT_SOURCE_DIR}/include ..)
  target_compile_definitions(interlock_parsers PUBLIC _GLIBCXX_ASSERTIONS)
  target_compile_options(interlock_parsers PUBLIC ${sanitizers} -O1 -g1 -ffunction-sections)
  target_link_libraries(interlock_parsers PUBLIC interlock_private nlohmann_json::nlohmann_json
                        OpenSSL::SSL simdjson::simdjson PkgConfig::interlock_libraries
                        ${INTERLOCK_CCTZ})

  add_executable(interlock_fuzzer fuzzer.cpp ${targets})
  target_link_libraries(interlock_fuzzer PRIVATE interlock_parsers)
  target_compile_options(interlock_fuzzer PRIVATE -O0)
  # What no target reaches is dropped, and with it the need for the rest of the library.
  target_link_options(interlock_fuzzer PRIVATE ${sanitizers} LINKER:--gc-sections,-z,start-stop-gc)
  return()
endif()

add_executable(interlock_greedy_client greedy_client.cpp)
target_link_libraries(interlock_greedy_client PRIVATE interlock::interlock)

add_executable(interlock_fuzz_tests replay_test.cpp findings_test.cpp limits_test.cpp)
target_link_libraries(interlock_fuzz_tests PRIVATE interlock_test_support GTest::gtest_main)
if(INTERLOCK_CLICKHOUSE)
  target_sources(interlock_fuzz_tests PRIVATE sql_findings_test.cpp)
  target_link_libraries(interlock_fuzz_tests PRIVATE interlock::clickhouse)
else()
  list(FILTER targets EXCLUDE REGEX "/sql\\.cpp$")
endif()
target_sources(interlock_fuzz_tests PRIVATE ${targets})
add_dependencies(interlock_fuzz_tests interlock_binary interlock_greedy_client)
gtest_discover_tests(interlock_fuzz_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
                     PROPERTIES TIMEOUT 180)

# Only a Clang build can link it, but this one compiles it, for its warnings and for clang-tidy.
add_library(interlock_fuzzer_entry OBJECT fuzzer.cpp)
target_include_directories(interlock_fuzzer_entry PRIVATE ..)
