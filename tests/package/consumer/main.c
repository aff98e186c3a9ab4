#include <stdio.h>
#include <vknorm/vknorm.h>

#define VOLK_IMPLEMENTATION
#include <volk.h>

int main(void) {
  vknorm_device* device = NULL;
  vknorm_layer* layer = NULL;
  const int64_t shape[] = {4};
  float values[] = {1, 2, 3, 4};
  if (vknorm_open_device(VKNORM_BEST_DEVICE, 0, &device) ||
      vknorm_layer_create("layernorm", NULL, 0, &layer) || vknorm_layer_create_pipeline(layer, device) ||
      vknorm_run(device, layer, shape, 1, values, values)) {
    fprintf(stderr, "%s\n", vknorm_last_error());
    return 1;
  }
  printf("%.3f %.3f %.3f %.3f\n", values[0], values[1], values[2], values[3]);
  vknorm_layer_destroy(layer);
  vknorm_device_destroy(device);

  /* vknorm has left this program's volk as it was. */
  return vkGetInstanceProcAddr != NULL || vkGetDeviceProcAddr != NULL || volkInitialize() != VK_SUCCESS;
}
