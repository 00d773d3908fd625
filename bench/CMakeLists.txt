add_executable(bench_interlock contenders/interlock.cpp)
target_link_libraries(bench_interlock PRIVATE interlock::interlock)

pkg_check_modules(bench_hiredis REQUIRED IMPORTED_TARGET hiredis)
add_executable(bench_bare contenders/bare.cpp)
target_link_libraries(bench_bare PRIVATE PkgConfig::bench_hiredis Threads::Threads)

add_executable(bench_delay contenders/delay.cpp)
target_link_libraries(bench_delay PRIVATE Threads::Threads)

if(TARGET forge)
  add_executable(bench_cells contenders/cells.cpp)
  target_link_libraries(bench_cells PRIVATE forge interlock_private)
endif()
