find_package(GTest REQUIRED)
include(GoogleTest)

interlock_sources(support_sources support)
list(FILTER support_sources EXCLUDE REGEX "_test\\.cpp$")
add_library(interlock_test_support STATIC ${support_sources})
target_include_directories(interlock_test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(interlock_test_support PUBLIC INTERLOCK_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
                                                         INTERLOCK_BINARY_DIR="${PROJECT_BINARY_DIR}")
# Optimising test bodies triples their build time and finds nothing.
target_compile_options(interlock_test_support PUBLIC -O0)
target_link_libraries(interlock_test_support PUBLIC interlock::testing interlock_private GTest::gmock)

# interlock_test_program(NAME FOLDERS FOLDER... [LIBRARIES TARGET...]
#                        [ON_CLUSTER PATTERN... [EXCEPT PATTERN...]])
# Takes every file in the folders that is not part of a shared fixture. The tests that match run a
# second time, with a Redis Cluster in place of the single Redis.
function(interlock_test_program name)
  cmake_parse_arguments(PARSE_ARGV 1 tests "" "" "FOLDERS;LIBRARIES;ON_CLUSTER;EXCEPT")
  interlock_sources(sources ${tests_FOLDERS})
  list(REMOVE_ITEM sources ${support_sources})
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE ${tests_LIBRARIES} interlock_test_support GTest::gtest_main)
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 PROPERTIES TIMEOUT 180)
  if(tests_ON_CLUSTER)
    list(JOIN tests_ON_CLUSTER ":" wanted)
    list(JOIN tests_EXCEPT ":" unwanted)
    gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 TEST_PREFIX OnCluster.
                         TEST_FILTER ${wanted}-${unwanted}
                         PROPERTIES TIMEOUT 180 ENVIRONMENT INTERLOCK_TEST_CLUSTER=1)
  endif()
endfunction()

interlock_test_program(
  interlock_tests
  FOLDERS support redis http telemetry cron job flags lease store gates client server server/simulation
          admin cli testing
  ON_CLUSTER Activity.* Backtraces.* Blame.* Cancelling.* Clocks.* Crashes.* Cron.* DataLoss.* Deleting.* Duplicates.* Enqueueing.*
             Faults.* FeatureFlags.* Importing.* */JobStates.*
             LargeSets.* LeaseCommands.* Limits.* Operating.* Releasing.* Resuming.* RunCommand.*
             Running.* Stopping.* Switches.*
  # Ruby cannot share a Cluster, and there a retry_queue is refused.
  EXCEPT *AgreeWithFlipper *ReadsSidekiq8 *RetriesOnTheRetryQueue*)

# Its backtraces name files and lines.
set_source_files_properties(server/backtraces_test.cpp PROPERTIES COMPILE_OPTIONS -g1)

add_executable(interlock_victim victim.cpp)
target_link_libraries(interlock_victim PRIVATE interlock::interlock interlock_private)
target_link_options(interlock_victim PRIVATE LINKER:--wrap=_ZNSt6chrono3_V212system_clock3nowEv)
add_library(clock_shift MODULE clock_shift.cpp)
# It is loaded into Redis, which has no sanitizer's runtime.
target_compile_options(clock_shift PRIVATE -fno-sanitize=all)
target_link_options(clock_shift PRIVATE -fno-sanitize=all)
add_dependencies(interlock_tests interlock_victim clock_shift)

if(INTERLOCK_POSTGRES)
  set(postgres_fixture ${CMAKE_CURRENT_SOURCE_DIR}/postgres/postgres_server.cpp)
  list(APPEND support_sources ${postgres_fixture})
  add_library(interlock_test_postgres STATIC ${postgres_fixture})
  target_link_libraries(interlock_test_postgres PUBLIC interlock::postgres interlock_test_support)
  interlock_test_program(interlock_postgres_tests FOLDERS postgres LIBRARIES interlock_test_postgres
                         ON_CLUSTER Outbox.*)
  add_dependencies(interlock_postgres_tests interlock_binary example_outbox)
endif()
if(INTERLOCK_CELLS)
  interlock_test_program(interlock_cells_tests FOLDERS cells
                         LIBRARIES forge interlock_test_postgres gRPC::grpc++)
  add_dependencies(interlock_cells_tests interlock_binary example_forge)
  add_test(NAME Demo.Cells COMMAND ${PROJECT_SOURCE_DIR}/scripts/demo cells)
  set_tests_properties(Demo.Cells PROPERTIES ENVIRONMENT INTERLOCK=$<TARGET_FILE:interlock_binary>
                                             TIMEOUT 180)
endif()
if(INTERLOCK_CLICKHOUSE)
  interlock_test_program(interlock_clickhouse_tests FOLDERS clickhouse
                         LIBRARIES interlock::clickhouse interlock_test_postgres
                         ON_CLUSTER Migrations.* Sync.AMigrationWaits*)
  add_dependencies(interlock_clickhouse_tests interlock_binary example_clickhouse)
  add_test(NAME Demo.ClickHouse COMMAND ${PROJECT_SOURCE_DIR}/scripts/demo clickhouse)
  set_tests_properties(Demo.ClickHouse PROPERTIES ENVIRONMENT INTERLOCK=$<TARGET_FILE:interlock_binary>
                                                  TIMEOUT 180)
endif()

# The command line's tests run these.
add_dependencies(interlock_tests interlock_binary example_worker example_producer example_extension
                 example_lease)

add_test(NAME Layers.IncludesPointDownward COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/layers_test.sh)

# Suites with programs of their own.
file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite IN LISTS suites)
  cmake_path(GET suite PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
