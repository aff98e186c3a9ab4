# An ncnn in the host's own build cannot be tried out before it is built.
get_target_property(installed ncnn IMPORTED)
set(VKNORM_NCNN_SUITS ${NCNN_VULKAN})
if(installed)
  file(CONFIGURE OUTPUT suits.cpp CONTENT [[
#include <net.h>
bool suits(ncnn::Net& net) {
  return net.register_custom_layer("name", nullptr) == 0 && net.vulkan_device() && net.opt.use_bf16_packed;
}
]])
  unset(VKNORM_NCNN_SUITS)
  set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
  try_compile(VKNORM_NCNN_SUITS ${CMAKE_CURRENT_BINARY_DIR}/suits ${CMAKE_CURRENT_BINARY_DIR}/suits.cpp
              LINK_LIBRARIES ncnn)
endif()
if(NOT VKNORM_NCNN_SUITS)
  message(STATUS "vknorm: the ncnn plugin is left out: it needs release 20260113 or later, with NCNN_VULKAN "
                 "and NCNN_STRING")
  return()
endif()

# Always static: a shared plugin would carry a second copy of a static ncnn, with devices of its own.
add_library(vknorm_ncnn STATIC
  backend.cpp blob_shape.cpp cpu_fwht.cpp fuse.cpp fused_layer.cpp fwht_layer.cpp gpu_layer.cpp norm_layer.cpp
  recorder.cpp register.cpp stock_layers.cpp weights.cpp)
add_library(vknorm::ncnn ALIAS vknorm_ncnn)
# Exceptions and RTTI are as ncnn has them, since a host may use dynamic_cast on a net's layers.
vknorm_library(vknorm_ncnn)
set_target_properties(vknorm_ncnn PROPERTIES EXPORT_NAME ncnn)
target_include_directories(vknorm_ncnn PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(vknorm_ncnn PUBLIC vknorm::vknorm ncnn)
