if(NOT INTERLOCK_WEB)
  return()
endif()

add_executable(interlock_with_panels with_panels.cpp)
target_link_libraries(interlock_with_panels PRIVATE interlock::web)
target_compile_options(interlock_with_panels PRIVATE -O0)

foreach(name IN ITEMS Access Jobs Pages Browser)
  string(TOLOWER ${name} file)
  add_test(NAME Web.${name} COMMAND ruby ${CMAKE_CURRENT_SOURCE_DIR}/${file}_test.rb)
  set_tests_properties(Web.${name} PROPERTIES ENVIRONMENT INTERLOCK=$<TARGET_FILE:interlock_with_panels>
                                              TIMEOUT 300)
endforeach()

add_test(NAME Demo.Web COMMAND ${PROJECT_SOURCE_DIR}/scripts/demo web)
set_tests_properties(Demo.Web PROPERTIES ENVIRONMENT INTERLOCK=$<TARGET_FILE:interlock_binary> TIMEOUT 180)
