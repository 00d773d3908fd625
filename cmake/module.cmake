# Each install component becomes a package: `runtime`, `core`, and one named after each module.
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME core)

if(NOT PROJECT_IS_TOP_LEVEL)
  # Our warnings, on a compiler that we have not seen, must not stop another project's build.
  set(CMAKE_COMPILE_WARNING_AS_ERROR OFF)
endif()

# interlock_module(NAME [NEEDS MODULE...] [FOLDERS FOLDER...] [LIBRARIES TARGET...])
#
# Defines and installs the optional library interlock::NAME from src/NAME and any further FOLDERS.
# cmake/modules/NAME.cmake finds what it links, both here and in a program that asks for
# `find_package(interlock COMPONENTS NAME)`.
function(interlock_module name)
  cmake_parse_arguments(PARSE_ARGV 1 module "" "" "NEEDS;FOLDERS;LIBRARIES")
  set(target interlock_${name})
  interlock_sources(sources ${name} ${module_FOLDERS})
  add_library(${target} STATIC ${sources})
  add_library(interlock::${name} ALIAS ${target})
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name} POSITION_INDEPENDENT_CODE ON)
  target_link_libraries(${target} PUBLIC interlock
                        PRIVATE $<BUILD_INTERFACE:interlock_private> ${module_LIBRARIES})

  set(loader "")
  foreach(needed IN LISTS module_NEEDS)
    if(NOT TARGET interlock_${needed})
      string(TOUPPER ${needed} option)
      message(FATAL_ERROR "interlock::${name} needs -DINTERLOCK_${option}=ON")
    endif()
    target_link_libraries(${target} PUBLIC interlock_${needed})
    string(APPEND loader "include(\${CMAKE_CURRENT_LIST_DIR}/${needed}.cmake)\n")
  endforeach()
  file(READ ${PROJECT_SOURCE_DIR}/cmake/modules/${name}.cmake dependencies)
  file(WRITE ${PROJECT_BINARY_DIR}/modules/${name}.cmake
       "${loader}${dependencies}include(\${CMAKE_CURRENT_LIST_DIR}/${name}-targets.cmake)\n")

  set(destination ${CMAKE_INSTALL_LIBDIR}/cmake/interlock/modules)
  install(TARGETS ${target} EXPORT ${name}-targets COMPONENT ${name})
  install(EXPORT ${name}-targets NAMESPACE interlock:: DESTINATION ${destination} COMPONENT ${name})
  install(FILES ${PROJECT_BINARY_DIR}/modules/${name}.cmake DESTINATION ${destination}
          COMPONENT ${name})
  set_property(TARGET interlock_modules APPEND PROPERTY INTERLOCK_NAMES ${name})
  set_property(TARGET ${target} PROPERTY INTERLOCK_NEEDS ${module_NEEDS})

  # The stock binary has every module that is built.
  string(TOUPPER ${name} macro)
  target_link_libraries(interlock_modules INTERFACE ${target})
  target_compile_definitions(interlock_modules INTERFACE INTERLOCK_WITH_${macro})
endfunction()
