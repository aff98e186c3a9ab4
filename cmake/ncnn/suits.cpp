// Compiles with an ncnn that has what the plugin needs: NCNN_STRING, NCNN_VULKAN and release 20260113's API.
#include <net.h>

bool suits(ncnn::Net& net) {
  return net.register_custom_layer("name", nullptr) == 0 && net.vulkan_device() && net.opt.use_bf16_packed;
}
