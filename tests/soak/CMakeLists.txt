if(NOT INTERLOCK_CELLS OR NOT INTERLOCK_CLICKHOUSE)
  return()
endif()

interlock_sources(common_sources records checks)
list(FILTER common_sources EXCLUDE REGEX "_test\\.cpp$")
add_library(interlock_soak_common STATIC ${common_sources} application.cpp)
target_include_directories(interlock_soak_common PUBLIC ..)
target_link_libraries(interlock_soak_common PUBLIC interlock::clickhouse forge interlock_private)

interlock_sources(load_sources load)
add_executable(interlock_soak_server ${load_sources})
target_link_libraries(interlock_soak_server PRIVATE interlock_soak_common)
target_link_options(interlock_soak_server PRIVATE
                    LINKER:--wrap=_ZNSt6chrono3_V212system_clock3nowEv,--wrap=redisConnectWithTimeout)

interlock_sources(rig_sources rig)
add_executable(interlock_soak main.cpp ${rig_sources})
target_link_libraries(interlock_soak PRIVATE interlock_soak_common interlock_test_postgres)
add_dependencies(interlock_soak interlock_soak_server)

add_executable(interlock_soak_tests checks/checks_test.cpp)
target_link_libraries(interlock_soak_tests PRIVATE interlock_soak_common interlock_test_support
                                                   GTest::gtest_main)
gtest_discover_tests(interlock_soak_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)

add_test(NAME Soak.Short COMMAND interlock_soak --jobs 0)
set_tests_properties(Soak.Short PROPERTIES TIMEOUT 400)
