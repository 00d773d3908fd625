# Other projects are built as this one is, which matters under a sanitizer.
set(toolchain -G Ninja -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER}
    -DCMAKE_CXX_FLAGS=${CMAKE_CXX_FLAGS} -DCMAKE_EXE_LINKER_FLAGS=${CMAKE_EXE_LINKER_FLAGS})

function(interlock_install_test name script)
  add_test(NAME Install.${name}
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${script} ${PROJECT_BINARY_DIR} ${toolchain})
  set_tests_properties(Install.${name} PROPERTIES TIMEOUT 600 ${ARGN})
endfunction()

interlock_install_test(RunsAJobFromTheDebs debs_test.sh)
interlock_install_test(RunsAJobThroughFindPackage find_package_test.sh)
# It compiles the core again, so it starts first and has the machine to itself.
interlock_install_test(RunsAJobThroughFetchContent fetch_content_test.sh
                       COST 1000 RUN_SERIAL ON TIMEOUT 1800)
