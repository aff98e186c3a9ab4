# The library targets; the folders of src/ add their sources.
#   vknorm::vknorm   static, or shared under BUILD_SHARED_LIBS
#   vknorm::shared   always shared; on Windows it exists only under BUILD_SHARED_LIBS

find_package(Threads REQUIRED)

# What a C program must add to link C++ code, such as stdc++ and m.
set(VKNORM_CXX_RUNTIME ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
list(FILTER VKNORM_CXX_RUNTIME INCLUDE REGEX "c\\+\\+|^m$")

add_library(vknorm)
add_library(vknorm::vknorm ALIAS vknorm)
vknorm_library(vknorm)
if(MSVC)
  target_compile_options(vknorm PRIVATE $<$<COMPILE_LANGUAGE:CXX>:/GR- /EHs-c->)
else()
  target_compile_options(vknorm PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-fno-exceptions -fno-rtti>)
endif()
target_include_directories(vknorm PRIVATE ${PROJECT_SOURCE_DIR}/src)
set(VKNORM_LIBRARIES vknorm)

if(BUILD_SHARED_LIBS)
  set(shared vknorm)
  target_compile_definitions(vknorm PUBLIC VKNORM_SHARED)
else()
  foreach(library IN LISTS VKNORM_CXX_RUNTIME)
    target_link_libraries(vknorm INTERFACE $<$<LINK_LANGUAGE:C>:${library}>)
  endforeach()
  # A DLL needs objects of its own; elsewhere those of the static library serve.
  if(NOT WIN32)
    set(shared vknorm_shared)
    add_library(vknorm_shared SHARED $<TARGET_OBJECTS:vknorm>)
    target_link_libraries(vknorm_shared PRIVATE ${CMAKE_DL_LIBS})
    set_target_properties(vknorm_shared PROPERTIES OUTPUT_NAME vknorm EXPORT_NAME shared LINKER_LANGUAGE CXX
                          EXCLUDE_FROM_ALL $<NOT:$<BOOL:${VKNORM_INSTALL}>>)
    list(APPEND VKNORM_LIBRARIES vknorm_shared)
  endif()
endif()

foreach(library IN LISTS VKNORM_LIBRARIES)
  target_include_directories(${library} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_compile_features(${library} PUBLIC cxx_std_17)
  target_link_libraries(${library} PRIVATE Threads::Threads)
endforeach()

if(BUILD_SHARED_LIBS OR NOT WIN32)
  add_library(vknorm::shared ALIAS ${shared})
  set_target_properties(${shared} PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
                        DEFINE_SYMBOL VKNORM_BUILDING)
  if(CMAKE_EXECUTABLE_FORMAT STREQUAL "ELF")
    target_link_options(${shared} PRIVATE LINKER:--version-script=${CMAKE_CURRENT_LIST_DIR}/exports.map)
    set_target_properties(${shared} PROPERTIES LINK_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/exports.map)
  endif()
endif()
