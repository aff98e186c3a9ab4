/* Loads vknorm at run time, lists its layers, and runs one by name: plugin [path/to/libvknorm.so] */
#include <dlfcn.h>
#include <stdio.h>
#include <vknorm/vknorm.h>

/* Declares name_ptr, and points it at that function of the library. */
#define LOAD(name)                              \
  __typeof__(&name) name##_ptr;                 \
  *(void**)&name##_ptr = dlsym(library, #name); \
  if (!name##_ptr) return fail(dlerror())

static int fail(const char* message) {
  fprintf(stderr, "%s\n", message);
  return 1;
}

int main(int argc, char** argv) {
  void* library = dlopen(argc > 1 ? argv[1] : "libvknorm.so.0", RTLD_NOW);
  if (!library) return fail(dlerror());
  LOAD(vknorm_version);
  LOAD(vknorm_last_error);
  LOAD(vknorm_layer_type);
  LOAD(vknorm_open_device);
  LOAD(vknorm_layer_create);
  LOAD(vknorm_layer_create_pipeline);
  LOAD(vknorm_run);
  LOAD(vknorm_layer_destroy);
  LOAD(vknorm_device_destroy);

  printf("vknorm %s:", vknorm_version_ptr());
  for (size_t index = 0; vknorm_layer_type_ptr(index); ++index) printf(" %s", vknorm_layer_type_ptr(index));

  vknorm_device* device = NULL;
  vknorm_layer* layer = NULL;
  const vknorm_param params[] = {{"scale", 1}};
  const int64_t shape[] = {1, 8};
  float values[] = {1, 2, 3, 4, 5, 6, 7, 8};
  const int failed = vknorm_open_device_ptr(VKNORM_BEST_DEVICE, 0, &device) ||
                     vknorm_layer_create_ptr("fwht", params, 1, &layer) ||
                     vknorm_layer_create_pipeline_ptr(layer, device) ||
                     vknorm_run_ptr(device, layer, shape, 2, values, values);
  vknorm_layer_destroy_ptr(layer);
  vknorm_device_destroy_ptr(device);
  if (failed) return fail(vknorm_last_error_ptr());

  printf("\n");
  for (int index = 0; index < 8; ++index) printf("%g ", values[index]); /* 36 -4 -8 0 -16 0 0 0 */
  printf("\n");
  return dlclose(library);
}
