# This folder also builds alone, against an installed Interlock.
cmake_minimum_required(VERSION 3.25)
project(interlock_examples LANGUAGES CXX)

if(PROJECT_IS_TOP_LEVEL)
  find_package(interlock REQUIRED OPTIONAL_COMPONENTS postgres cells clickhouse)
endif()

foreach(example IN ITEMS worker producer extension lease)
  add_executable(example_${example} ${example}.cpp)
  target_link_libraries(example_${example} PRIVATE interlock::interlock)
endforeach()

if(TARGET interlock::postgres)
  add_executable(example_outbox outbox.cpp)
  target_link_libraries(example_outbox PRIVATE interlock::postgres)
endif()

if(TARGET interlock::cells)
  add_library(forge STATIC cells/forge.cpp)
  target_include_directories(forge PUBLIC cells)
  target_link_libraries(forge PUBLIC interlock::cells)
  add_executable(example_forge cells/main.cpp)
  target_link_libraries(example_forge PRIVATE forge)
endif()

if(TARGET interlock::clickhouse)
  add_executable(example_clickhouse clickhouse.cpp)
  target_link_libraries(example_clickhouse PRIVATE interlock::clickhouse)
endif()
