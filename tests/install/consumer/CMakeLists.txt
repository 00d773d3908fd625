# Somebody else's project, which wants only the core.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)
enable_testing()

if(INTERLOCK_URL)
  include(FetchContent)
  FetchContent_Declare(interlock GIT_REPOSITORY ${INTERLOCK_URL} GIT_TAG main)
  FetchContent_MakeAvailable(interlock)

  # Only to shorten the test: reading these again for each file is most of an unoptimised build.
  target_precompile_headers(interlock PRIVATE <algorithm> <chrono> <condition_variable> <filesystem>
                            <functional> <map> <memory> <mutex> <ranges> <set> <stop_token> <string>
                            <thread> <unordered_map> <variant> <vector> <fmt/format.h>)
else()
  find_package(interlock REQUIRED)
endif()

add_executable(app worker.cpp)
target_link_libraries(app PRIVATE interlock::interlock)
install(TARGETS app)
