# The manual describes every module.
if(NOT (INTERLOCK_CELLS AND INTERLOCK_CLICKHOUSE AND INTERLOCK_WEB))
  return()
endif()

function(interlock_manual_test name script)
  add_test(NAME Manual.${name}
           COMMAND ruby ${CMAKE_CURRENT_SOURCE_DIR}/${script} ${PROJECT_BINARY_DIR} ${ARGN})
  set_tests_properties(Manual.${name} PROPERTIES ENVIRONMENT CXX=${CMAKE_CXX_COMPILER} TIMEOUT 300)
endfunction()

file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/docs/*.md)
foreach(page IN LISTS pages ITEMS ${PROJECT_SOURCE_DIR}/README.md)
  cmake_path(GET page STEM name)
  interlock_manual_test(${name} check.rb ${page})
endforeach()
interlock_manual_test(MistakesAreFound mistakes_test.rb)
