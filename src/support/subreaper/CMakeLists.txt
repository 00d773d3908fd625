# The library carries this program inside it, so that users have one file to deploy.
add_executable(interlock_subreaper main.cpp descendants.cpp)
target_include_directories(interlock_subreaper PRIVATE ${PROJECT_SOURCE_DIR}/src)
# In every kind of build it needs only the C library, and so starts as quickly as a shell.
target_compile_options(interlock_subreaper PRIVATE -O2 -fno-exceptions -fno-sanitize=all
                                                   -U_GLIBCXX_ASSERTIONS)
target_link_options(interlock_subreaper PRIVATE -s -fno-sanitize=all LINKER:--as-needed)
set(program ${CMAKE_CURRENT_BINARY_DIR}/interlock_subreaper)
# The generator expression keeps a folder for each configuration from being added.
set_target_properties(interlock_subreaper PROPERTIES RUNTIME_OUTPUT_DIRECTORY
                                                     $<1:${CMAKE_CURRENT_BINARY_DIR}>)

target_sources(interlock PRIVATE handle.cpp image.cpp)
add_dependencies(interlock interlock_subreaper)
set_source_files_properties(image.cpp TARGET_DIRECTORY interlock PROPERTIES
                            OBJECT_DEPENDS ${program}
                            COMPILE_DEFINITIONS INTERLOCK_SUBREAPER="${program}")
