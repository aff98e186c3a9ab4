find_path(VKNORM_VULKAN_INCLUDE_DIR vulkan/vulkan.h HINTS ENV VULKAN_SDK PATH_SUFFIXES include REQUIRED)
find_path(VKNORM_VOLK_DIR volk.c HINTS ENV VULKAN_SDK PATH_SUFFIXES include include/volk REQUIRED)

# volk defines a global for every Vulkan function. A prefix keeps ours apart from those of a host that
# links libvulkan or has a volk of its own.
file(READ ${VKNORM_VOLK_DIR}/volk.h volk_header)
string(REGEX MATCHALL "extern PFN_vk[A-Za-z0-9]+|volk[A-Z][A-Za-z]+|Volk[A-Za-z]+Table" names "${volk_header}")
list(REMOVE_DUPLICATES names)
list(TRANSFORM names REPLACE "^extern PFN_" "")
list(TRANSFORM names REPLACE "^.+$" "#define \\0 vknorm_\\0\n")
string(JOIN "" renames ${names})
set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
file(CONFIGURE OUTPUT ${generated}/private_volk.h CONTENT "#pragma once\n${renames}#include <volk.h>\n")
file(CONFIGURE OUTPUT ${generated}/private_volk.c CONTENT "#include <private_volk.h>\n#include <volk.c>\n")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${VKNORM_VOLK_DIR}/volk.h)

target_sources(vknorm PRIVATE
  allocation.cpp buffers.cpp command_buffer.cpp context.cpp device.cpp device_profile.cpp encoder.cpp
  instance.cpp loader.cpp physical_device.cpp pipelines.cpp recorders.cpp result.cpp transfer.cpp
  ${generated}/private_volk.c)
target_include_directories(vknorm SYSTEM PRIVATE ${generated} ${VKNORM_VOLK_DIR} ${VKNORM_VULKAN_INCLUDE_DIR})
target_link_libraries(vknorm PRIVATE ${CMAKE_DL_LIBS})
