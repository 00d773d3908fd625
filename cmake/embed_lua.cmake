# Writes `header`, which holds a redis::Script named after each .lua file in `folder`.
# A line "-- include NAME" is replaced by the file shared/NAME.lua of that folder, where it first
# occurs in a script. The assembled scripts are also written beside the header, for the linter.
function(interlock_embed_lua folder namespace header)
  file(GLOB scripts CONFIGURE_DEPENDS ${folder}/*.lua)
  file(GLOB fragments CONFIGURE_DEPENDS ${folder}/shared/*.lua)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${scripts} ${fragments})

  set(text "#pragma once\n\n#include \"redis/command.hpp\"\n\nnamespace ${namespace} {\n\n")
  foreach(script IN LISTS scripts)
    cmake_path(GET script STEM name)
    file(READ ${script} source)
    set(included -)
    while(source MATCHES "-- include ([a-z_]+)\n")
      file(READ ${folder}/shared/${CMAKE_MATCH_1}.lua fragment)
      string(FIND "${source}" "${CMAKE_MATCH_0}" start)
      string(SUBSTRING "${source}" 0 ${start} before)
      string(SUBSTRING "${source}" ${start} -1 after)
      string(APPEND included "|${CMAKE_MATCH_1}")
      string(REGEX REPLACE "-- include (${included})\n" "" after "${fragment}${after}")
      set(source "${before}${after}")
    endwhile()
    cmake_path(REPLACE_FILENAME header ${name}.lua OUTPUT_VARIABLE assembled)
    file(WRITE ${assembled} "${source}")
    string(SHA1 digest "${source}")
    string(APPEND text
           "inline constexpr redis::Script ${name}{\"${name}\", \"${digest}\", R\"lua(${source})lua\"};\n\n")
  endforeach()
  string(APPEND text "}\n")

  file(WRITE ${header}.new "${text}")
  file(COPY_FILE ${header}.new ${header} ONLY_IF_DIFFERENT)
endfunction()
