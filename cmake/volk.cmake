# vknorm_add_volk(<target>) compiles volk into <target>, whose sources may then include <private_volk.h>.

find_path(VKNORM_VULKAN_INCLUDE_DIR vulkan/vulkan.h HINTS ENV VULKAN_SDK PATH_SUFFIXES include
          PATHS /usr CMAKE_FIND_ROOT_PATH_BOTH)
find_path(VKNORM_VOLK_DIR volk.c HINTS ENV VULKAN_SDK PATH_SUFFIXES include include/volk
          PATHS /usr CMAKE_FIND_ROOT_PATH_BOTH)
set(VKNORM_HAS_VOLK OFF)
if(VKNORM_VOLK_DIR AND VKNORM_VULKAN_INCLUDE_DIR)
  set(VKNORM_HAS_VOLK ON)
endif()

function(vknorm_add_volk target)
  # The headers serve any platform, but their folder may be /usr/include, which a cross compiler must not see.
  set(staged ${PROJECT_BINARY_DIR}/volk)
  file(GLOB headers RELATIVE ${VKNORM_VULKAN_INCLUDE_DIR}
       ${VKNORM_VULKAN_INCLUDE_DIR}/vulkan/*.h ${VKNORM_VULKAN_INCLUDE_DIR}/vk_video/*.h)
  foreach(header IN LISTS headers)
    configure_file(${VKNORM_VULKAN_INCLUDE_DIR}/${header} ${staged}/${header} COPYONLY)
  endforeach()
  configure_file(${VKNORM_VOLK_DIR}/volk.h ${staged}/volk.h COPYONLY)
  configure_file(${VKNORM_VOLK_DIR}/volk.c ${staged}/volk.c COPYONLY)

  # volk defines a global for every Vulkan function. A prefix keeps ours apart from those of a host that
  # links libvulkan or has a volk of its own.
  file(READ ${staged}/volk.h text)
  string(REGEX MATCHALL "extern PFN_vk[A-Za-z0-9]+|volk[A-Z][A-Za-z]+|Volk[A-Za-z]+Table" names "${text}")
  list(REMOVE_DUPLICATES names)
  list(TRANSFORM names REPLACE "^extern PFN_" "")
  list(TRANSFORM names REPLACE "^.+$" "#define \\0 vknorm_\\0\n")
  string(JOIN "" renames ${names})
  file(CONFIGURE OUTPUT ${staged}/private_volk.h CONTENT "#pragma once\n${renames}#include <volk.h>\n")
  file(CONFIGURE OUTPUT ${staged}/private_volk.c CONTENT "#include <private_volk.h>\n#include <volk.c>\n")

  target_sources(${target} PRIVATE ${staged}/private_volk.c)
  target_include_directories(${target} SYSTEM PRIVATE ${staged})
  target_link_libraries(${target} PRIVATE ${CMAKE_DL_LIBS})
endfunction()
