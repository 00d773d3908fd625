add_test(NAME Compiling.RefusesOptionsThatWouldBeIgnored
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/options_test.sh ${CMAKE_CXX_COMPILER}
                 ${PROJECT_SOURCE_DIR}/include)
set_tests_properties(Compiling.RefusesOptionsThatWouldBeIgnored PROPERTIES TIMEOUT 180)

foreach(compiler IN ITEMS g++ clang++-22)
  add_test(NAME Compiling.NamesEachMistakeInOneError/${compiler}
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/mistakes_test.sh ${compiler} ${PROJECT_SOURCE_DIR}/include)
  set_tests_properties(Compiling.NamesEachMistakeInOneError/${compiler} PROPERTIES TIMEOUT 180)
endforeach()
