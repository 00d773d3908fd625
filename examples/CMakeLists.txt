# This folder also builds alone, against an installed Interlock.
cmake_minimum_required(VERSION 3.25)
project(interlock_examples LANGUAGES CXX)

if(PROJECT_IS_TOP_LEVEL)
  find_package(interlock REQUIRED)
endif()

foreach(example IN ITEMS worker producer extension lease)
  add_executable(example_${example} ${example}.cpp)
  target_link_libraries(example_${example} PRIVATE interlock::interlock)
endforeach()
