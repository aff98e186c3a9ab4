include(CMakeFindDependencyMacro)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/vknormTargets.cmake)

# A package of shared libraries has no static one beside them.
get_target_property(vknorm_type vknorm::vknorm TYPE)
if(vknorm_type STREQUAL "SHARED_LIBRARY" AND NOT TARGET vknorm::shared)
  add_library(vknorm::shared ALIAS vknorm::vknorm)
endif()
unset(vknorm_type)

if(EXISTS ${CMAKE_CURRENT_LIST_DIR}/vknormNcnnTargets.cmake)
  if(NOT TARGET ncnn)
    find_package(ncnn QUIET)
  endif()
  if(TARGET ncnn)
    include(${CMAKE_CURRENT_LIST_DIR}/vknormNcnnTargets.cmake)
  endif()
endif()

foreach(vknorm_component IN LISTS vknorm_FIND_COMPONENTS)
  if(vknorm_FIND_REQUIRED_${vknorm_component} AND NOT TARGET vknorm::${vknorm_component})
    set(vknorm_FOUND FALSE)
    set(vknorm_NOT_FOUND_MESSAGE "There is no vknorm::${vknorm_component}. "
        "For vknorm::ncnn, CMake must find ncnn both when vknorm is built and here.")
  endif()
endforeach()
