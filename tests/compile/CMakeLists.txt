add_test(NAME Compiling.RefusesOptionsThatWouldBeIgnored
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/options_test.sh ${CMAKE_CXX_COMPILER}
                 ${PROJECT_SOURCE_DIR}/include)
set_tests_properties(Compiling.RefusesOptionsThatWouldBeIgnored PROPERTIES TIMEOUT 180)
