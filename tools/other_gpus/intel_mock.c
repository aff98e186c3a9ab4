// Preloaded, this is as much of Linux's i915 driver as Mesa needs to open an Intel GPU and compile for it.
// Debian has such mocks for the other GPUs. VKNORM_INTEL_GPU is "PCI id,subslices,execution units of each".
#include <errno.h>
#include <i915_drm.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <xf86drm.h>

// The device node is a sparse file in memory, where each buffer has 4 GiB to itself.
enum { kBufferBits = 32, kFileBits = 46 };

static char node_path[32];
static struct stat node;
static uint32_t last_handle;
static uint16_t subslices, units;
static drmPciDeviceInfo identity = {.vendor_id = 0x8086, .revision_id = 8};

__attribute__((constructor)) static void plug_in(void) {
  const char* gpu = getenv("VKNORM_INTEL_GPU");
  const int file = memfd_create("intel_mock", 0);
  if (gpu == NULL || sscanf(gpu, "%hx,%hu,%hu", &identity.device_id, &subslices, &units) != 3 ||
      ftruncate(file, (off_t)1 << kFileBits) != 0 || fstat(file, &node) != 0) {
    fputs("the mock Intel GPU needs VKNORM_INTEL_GPU and a file in memory\n", stderr);
    exit(1);
  }
  snprintf(node_path, sizeof node_path, "/proc/self/fd/%d", file);
}

int drmGetDevices2(uint32_t flags, drmDevicePtr devices[], int capacity) {
  static char* paths[DRM_NODE_MAX] = {node_path, node_path, node_path};
  static drmPciBusInfo bus;
  static drmDevice device = {.nodes = paths,
                             .available_nodes = 1 << DRM_NODE_RENDER,
                             .bustype = DRM_BUS_PCI,
                             .businfo.pci = &bus,
                             .deviceinfo.pci = &identity};
  (void)flags;
  if (devices != NULL && capacity > 0) devices[0] = &device;
  return 1;
}

int drmGetDevice2(int file, uint32_t flags, drmDevicePtr* device) {
  (void)file;
  drmGetDevices2(flags, device, 1);
  return 0;
}

void drmFreeDevice(drmDevicePtr* device) {
  *device = NULL;
}

void drmFreeDevices(drmDevicePtr devices[], int count) {
  for (int index = 0; index < count; ++index) devices[index] = NULL;
}

// libdrm asks twice: for the lengths, and then for the texts.
static void answer_version(struct drm_version* version) {
  static const char name[] = "i915";
  char* const texts[] = {version->name, version->date, version->desc};
  version->version_major = 1;
  version->version_minor = 6;
  version->name_len = version->date_len = version->desc_len = strlen(name);
  for (size_t index = 0; index < 3; ++index) {
    if (texts[index] != NULL) memcpy(texts[index], name, version->name_len);
  }
}

static int parameter(int which) {
  if (which == I915_PARAM_CS_TIMESTAMP_FREQUENCY) return 19200000;
  return which == I915_PARAM_MMAP_GTT_VERSION ? 4 : 1;  // Every feature is there.
}

// Only the topology is known: bit masks of the one slice, of its subslices, and of the units of each.
static void answer_query(struct drm_i915_query_item* item) {
  if (item->query_id != DRM_I915_QUERY_TOPOLOGY_INFO && item->query_id != DRM_I915_QUERY_GEOMETRY_SUBSLICES) {
    item->length = -EINVAL;
    return;
  }
  const struct drm_i915_query_topology_info header = {.max_slices = 1,
                                                      .max_subslices = subslices,
                                                      .max_eus_per_subslice = units,
                                                      .subslice_offset = 1,
                                                      .subslice_stride = 1,
                                                      .eu_offset = 2,
                                                      .eu_stride = units / 8};
  const size_t unit_bytes = (size_t)subslices * header.eu_stride;
  if (item->length != 0) {
    struct drm_i915_query_topology_info* topology = (void*)(uintptr_t)item->data_ptr;
    *topology = header;
    topology->data[0] = 1;
    topology->data[header.subslice_offset] = (uint8_t)((1 << subslices) - 1);
    memset(topology->data + header.eu_offset, 0xff, unit_bytes);
  }
  item->length = (int)(sizeof header + header.eu_offset + unit_bytes);
}

#define AS(type) ((struct type*)argument)

// Any other request succeeds and does nothing.
static void answer(int file, uint32_t request, void* argument) {
  switch (request) {
    case DRM_IOCTL_VERSION:
      answer_version(argument);
      break;
    case DRM_IOCTL_GET_CAP:
      AS(drm_get_cap)->value = 1;
      break;
    case DRM_IOCTL_I915_GETPARAM:
      *AS(drm_i915_getparam)->value = parameter(AS(drm_i915_getparam)->param);
      break;
    case DRM_IOCTL_I915_QUERY:
      answer_query((void*)(uintptr_t)AS(drm_i915_query)->items_ptr);
      break;
    case DRM_IOCTL_I915_GEM_GET_APERTURE:
      AS(drm_i915_gem_get_aperture)->aper_size = (uint64_t)1 << 32;
      break;
    case DRM_IOCTL_I915_GEM_CONTEXT_GETPARAM:  // Asked for the size of the address space.
      AS(drm_i915_gem_context_param)->value = (uint64_t)1 << 48;
      break;
    case DRM_IOCTL_SYNCOBJ_CREATE:
      AS(drm_syncobj_create)->handle = 1;
      break;
    case DRM_IOCTL_SYNCOBJ_HANDLE_TO_FD:
      AS(drm_syncobj_handle)->fd = dup(file);
      break;
    case DRM_IOCTL_I915_GEM_CONTEXT_CREATE:
    case DRM_IOCTL_I915_GEM_CONTEXT_CREATE_EXT:
      AS(drm_i915_gem_context_create)->ctx_id = 1;
      break;
    case DRM_IOCTL_I915_GEM_CREATE:
    case DRM_IOCTL_I915_GEM_CREATE_EXT:
      AS(drm_i915_gem_create)->handle = ++last_handle;
      break;
    case DRM_IOCTL_I915_GEM_USERPTR:
      AS(drm_i915_gem_userptr)->handle = ++last_handle;
      break;
    case DRM_IOCTL_I915_GEM_MMAP_OFFSET:
      AS(drm_i915_gem_mmap_offset)->offset = (uint64_t)AS(drm_i915_gem_mmap_offset)->handle << kBufferBits;
      break;
    case DRM_IOCTL_I915_GEM_MMAP: {
      struct drm_i915_gem_mmap* map = argument;
      const off_t start = ((off_t)map->handle << kBufferBits) + (off_t)map->offset;
      map->addr_ptr = (uintptr_t)mmap(NULL, map->size, PROT_READ | PROT_WRITE, MAP_SHARED, file, start);
      break;
    }
    default:
      break;
  }
}

int ioctl(int file, unsigned long request, ...) {
  va_list rest;
  va_start(rest, request);
  void* argument = va_arg(rest, void*);
  va_end(rest);
  struct stat opened;
  if (fstat(file, &opened) != 0 || opened.st_dev != node.st_dev || opened.st_ino != node.st_ino) {
    return (int)syscall(SYS_ioctl, file, request, argument);
  }
  answer(file, (uint32_t)request, argument);
  return 0;
}
