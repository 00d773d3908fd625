set(promtool ${PROJECT_SOURCE_DIR}/scripts/promtool)
add_test(NAME Alerts.RulesAreValid
         COMMAND ${promtool} check rules --lint-fatal ${PROJECT_SOURCE_DIR}/packaging/prometheus/alerts.yml)
add_test(NAME Alerts.FireWhenTheyShould
         COMMAND ${promtool} test rules ${CMAKE_CURRENT_SOURCE_DIR}/rules_test.yml)

if(INTERLOCK_CELLS AND INTERLOCK_CLICKHOUSE)
  add_test(NAME Alerts.NameOnlyMetricsThatServersExpose
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/metrics_test.sh ${PROJECT_BINARY_DIR})
  set_tests_properties(Alerts.NameOnlyMetricsThatServersExpose PROPERTIES TIMEOUT 180)
endif()
