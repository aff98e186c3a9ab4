# The library targets; the folders of src/ add their sources.
#   vknorm_core      the layers, the planner and the shaders: all that the plugin needs
#   vknorm::vknorm   the core and the standalone Vulkan back end; static, or shared under BUILD_SHARED_LIBS
#   vknorm::shared   the same, always shared; on Windows it exists only under BUILD_SHARED_LIBS
# VKNORM_LIBRARIES lists those that are installed. The plugin links the first.

find_package(Threads REQUIRED)

# What a C program must add to link C++ code, such as stdc++ and m.
set(VKNORM_CXX_RUNTIME ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
list(FILTER VKNORM_CXX_RUNTIME INCLUDE REGEX "c\\+\\+|^m$")

function(vknorm_add_library_part target)
  add_library(${target} ${ARGN})
  vknorm_library(${target})
  if(MSVC)
    target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:/GR- /EHs-c->)
  else()
    target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-fno-exceptions -fno-rtti>)
  endif()
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(${target} PRIVATE Threads::Threads)
  if(BUILD_SHARED_LIBS)
    target_compile_definitions(${target} PRIVATE VKNORM_SHARED VKNORM_BUILDING)
  endif()
  get_target_property(type ${target} TYPE)
  if(type STREQUAL "STATIC_LIBRARY")
    foreach(library IN LISTS VKNORM_CXX_RUNTIME)
      target_link_libraries(${target} INTERFACE $<$<LINK_LANGUAGE:C>:${library}>)
    endforeach()
  endif()
endfunction()

vknorm_add_library_part(vknorm_core STATIC)
vknorm_use_shaders(vknorm_core)
set_target_properties(vknorm_core PROPERTIES EXPORT_NAME core)
set(VKNORM_LIBRARIES vknorm_core)
if(NOT VKNORM_HAS_VOLK)
  vknorm_leave_out("the standalone library" "it needs volk and the Vulkan headers, which CMake did not find"
                   vknorm::vknorm vknorm::shared vknorm)
  return()
endif()

vknorm_add_library_part(vknorm $<TARGET_OBJECTS:vknorm_core>)
add_library(vknorm::vknorm ALIAS vknorm)
set(libraries vknorm)
if(BUILD_SHARED_LIBS)
  set(shared vknorm)
  target_compile_definitions(vknorm INTERFACE VKNORM_SHARED)
elseif(NOT WIN32)
  # A DLL needs objects of its own; elsewhere those of the static library serve.
  set(shared vknorm_shared)
  add_library(vknorm_shared SHARED $<TARGET_OBJECTS:vknorm_core> $<TARGET_OBJECTS:vknorm>)
  target_link_libraries(vknorm_shared PRIVATE ${CMAKE_DL_LIBS} Threads::Threads)
  set_target_properties(vknorm_shared PROPERTIES OUTPUT_NAME vknorm EXPORT_NAME shared LINKER_LANGUAGE CXX)
  if(NOT VKNORM_INSTALL)
    set_target_properties(vknorm_shared PROPERTIES EXCLUDE_FROM_ALL ON)
  endif()
  list(APPEND libraries vknorm_shared)
endif()

foreach(library IN LISTS libraries)
  target_include_directories(${library} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_compile_features(${library} PUBLIC cxx_std_17)
endforeach()

if(BUILD_SHARED_LIBS OR NOT WIN32)
  add_library(vknorm::shared ALIAS ${shared})
  set_target_properties(${shared} PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
  if(CMAKE_EXECUTABLE_FORMAT STREQUAL "ELF")
    target_link_options(${shared} PRIVATE LINKER:--version-script=${CMAKE_CURRENT_LIST_DIR}/exports.map)
    set_target_properties(${shared} PROPERTIES LINK_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/exports.map)
  endif()
endif()

if(NOT VKNORM_ON_DEMAND)
  set(VKNORM_LIBRARIES ${libraries})
endif()
