# interlock_embed_files(TARGET OUTPUT FOLDER...)
#
# As TARGET is built, writes a C++ initialiser {"NAME", "TEXT"} to OUTPUT for each file in the
# folders. The build does that by running this file as a script.
if(CMAKE_SCRIPT_MODE_FILE)
  set(text "")
  foreach(file IN LISTS files)
    cmake_path(GET file FILENAME name)
    file(READ ${file} contents)
    string(APPEND text "{\"${name}\", R\"embedded(${contents})embedded\"},\n")
  endforeach()
  file(WRITE ${output} "${text}")
  return()
endif()

function(interlock_embed_files target output)
  list(TRANSFORM ARGN APPEND "/*" OUTPUT_VARIABLE patterns)
  file(GLOB files CONFIGURE_DEPENDS ${patterns})
  add_custom_command(OUTPUT ${output} DEPENDS ${files} ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
                     COMMAND ${CMAKE_COMMAND} "-Dfiles=${files}" -Doutput=${output}
                             -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
                     VERBATIM)
  target_sources(${target} PRIVATE ${output})
endfunction()
