include(${CMAKE_CURRENT_LIST_DIR}/dependencies.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/interlock-targets.cmake)

# A module's own dependencies are looked for only if it is asked for.
foreach(interlock_component IN LISTS interlock_FIND_COMPONENTS)
  include(${CMAKE_CURRENT_LIST_DIR}/modules/${interlock_component}.cmake OPTIONAL)
  if(TARGET interlock::${interlock_component})
    set(interlock_${interlock_component}_FOUND TRUE)
  elseif(interlock_FIND_REQUIRED_${interlock_component})
    set(interlock_FOUND FALSE)
    string(CONCAT interlock_NOT_FOUND_MESSAGE "interlock::${interlock_component} is not installed. "
           "A module has a package of its own, such as libinterlock-postgres-dev, and a build "
           "option, such as INTERLOCK_POSTGRES.")
  endif()
endforeach()
