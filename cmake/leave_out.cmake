# vknorm_leave_out(<part> <cause> <its targets...>)
#
# A part that cannot be built is an error only for a project that links it. CMake would then say just that the
# target was not found, so this gives the cause, once the project has defined all its targets.
function(vknorm_leave_out part cause)
  message(STATUS "vknorm: ${part} is left out: ${cause}")
  cmake_language(EVAL CODE "cmake_language(DEFER DIRECTORY [[${CMAKE_SOURCE_DIR}]] CALL
                            vknorm_refuse_links [[${CMAKE_SOURCE_DIR}]] [[${cause}]] ${ARGN})")
endfunction()

function(vknorm_refuse_links directory cause)
  get_directory_property(targets DIRECTORY ${directory} BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_property(own TARGET ${target} PROPERTY LINK_LIBRARIES)
    get_property(passed_on TARGET ${target} PROPERTY INTERFACE_LINK_LIBRARIES)
    foreach(missing IN LISTS ARGN)
      if(missing IN_LIST own OR missing IN_LIST passed_on)
        message(FATAL_ERROR "${target} links ${missing}, which cannot be built: ${cause}.")
      endif()
    endforeach()
  endforeach()
  get_directory_property(subdirectories DIRECTORY ${directory} SUBDIRECTORIES)
  foreach(subdirectory IN LISTS subdirectories)
    vknorm_refuse_links(${subdirectory} "${cause}" ${ARGN})
  endforeach()
endfunction()
