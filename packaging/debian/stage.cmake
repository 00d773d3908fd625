# Run by cpack between installing and packing. Adds what only a Debian package should have, so that
# `cmake --install` writes nothing outside its prefix.
if(NOT CPACK_GENERATOR STREQUAL "DEB")
  return()
endif()

# Compressed as Debian wants it.
function(write_compressed file text)
  file(WRITE ${file} "${text}")
  execute_process(COMMAND gzip -9n ${file} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

function(output_of variable)
  execute_process(COMMAND ${ARGN} OUTPUT_VARIABLE output COMMAND_ERROR_IS_FATAL ANY)
  set(${variable} "${output}" PARENT_SCOPE)
endfunction()

function(add_changelog root package)
  output_of(now date -R)
  write_compressed(${root}/usr/share/doc/${package}/changelog "\
${package} (${CPACK_PACKAGE_VERSION}) unstable; urgency=medium

  * See CHANGELOG.md in /usr/share/doc/interlock.

 -- ${CPACK_PACKAGE_CONTACT}  ${now}")
endfunction()

function(add_manual_page root)
  output_of(help ${root}/usr/bin/interlock --help)
  string(REPLACE "-" "\\-" help "${help}")
  file(READ ${CMAKE_CURRENT_LIST_DIR}/interlock.1.in page)
  string(CONFIGURE "${page}" page @ONLY)
  write_compressed(${root}/usr/share/man/man1/interlock.1 "${page}")
endfunction()

function(add_completion root shell file)
  output_of(script ${root}/usr/bin/interlock completion ${shell})
  file(WRITE ${root}/usr/share/${file} "${script}")
endfunction()

function(add_unit root name)
  file(READ ${CMAKE_CURRENT_LIST_DIR}/units/${name}.service unit)
  file(READ ${CMAKE_CURRENT_LIST_DIR}/units/sandbox.conf sandbox)
  file(WRITE ${root}/lib/systemd/system/${name}.service "${unit}${sandbox}")
endfunction()

foreach(component IN LISTS CPACK_COMPONENTS_ALL)
  set(root ${CPACK_TEMPORARY_DIRECTORY}/${component})
  string(TOUPPER CPACK_DEBIAN_${component}_PACKAGE_NAME package)
  add_changelog(${root} ${${package}})
  if(component STREQUAL "runtime")
    file(COPY ${CMAKE_CURRENT_LIST_DIR}/root/ DESTINATION ${root})
    add_unit(${root} interlock)
    if(DEFINED CPACK_DEBIAN_WEB_PACKAGE_NAME)
      add_unit(${root} interlock-web)
    endif()
    add_manual_page(${root})
    add_completion(${root} bash bash-completion/completions/interlock)
    add_completion(${root} zsh zsh/vendor-completions/_interlock)
    add_completion(${root} fish fish/vendor_completions.d/interlock.fish)
  endif()
endforeach()

# Whatever the umask was, only the file of secrets is private.
execute_process(COMMAND chmod -R u=rwX,go=rX ${CPACK_TEMPORARY_DIRECTORY} COMMAND_ERROR_IS_FATAL ANY)
file(GLOB secrets ${CPACK_TEMPORARY_DIRECTORY}/runtime/etc/interlock/environment)
if(secrets)
  file(CHMOD ${secrets} PERMISSIONS OWNER_READ OWNER_WRITE)
endif()
