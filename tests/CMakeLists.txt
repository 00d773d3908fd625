find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
include(GoogleTest)

interlock_sources(test_sources support redis http telemetry cron job flags lease store gates client
                  server admin cli testing)
add_executable(interlock_tests ${test_sources})
target_include_directories(interlock_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(interlock_tests PRIVATE INTERLOCK_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
                                                   INTERLOCK_BINARY_DIR="${PROJECT_BINARY_DIR}")
# Optimising test bodies triples their build time and finds nothing.
target_compile_options(interlock_tests PRIVATE -O0)
target_link_libraries(interlock_tests PRIVATE interlock::testing interlock_private GTest::gmock
                                              GTest::gtest_main rapidcheck)

add_executable(interlock_victim victim.cpp)
target_link_libraries(interlock_victim PRIVATE interlock::interlock interlock_private)
target_link_options(interlock_victim PRIVATE LINKER:--wrap=_ZNSt6chrono3_V212system_clock3nowEv)
add_dependencies(interlock_tests interlock_victim)

gtest_discover_tests(interlock_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
                     PROPERTIES TIMEOUT 180)
