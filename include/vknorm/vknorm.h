/* The C API. It needs no Vulkan header, and its names and rules are those of <vknorm/layers.h> and
 * <vknorm/vulkan.h>.
 *
 * Zero every struct, set its `struct_size` to its sizeof, and fill in what you need: zero is each field's
 * default. Later releases only append fields. A function that fails sets the handle it would have made to
 * NULL, and the destroy functions take NULL. */
#ifndef VKNORM_VKNORM_H
#define VKNORM_VKNORM_H

#include <stddef.h>
#include <stdint.h>

#include "vknorm/export.h"

#ifdef __cplusplus
extern "C" {
#endif

#define VKNORM_VERSION "0.3.0"
#define VKNORM_MAX_RANK 8

/* The VKNORM_VERSION that the library was built with. */
VKNORM_API const char* vknorm_version(void);

typedef int32_t vknorm_status;
enum {
  VKNORM_OK = 0,
  VKNORM_INVALID_INPUT = 1, /* The call is wrong on any device. */
  VKNORM_UNSUPPORTED = 2,   /* The call makes sense, but is past a limit of this device or of the library. */
  VKNORM_DEVICE_FAILURE = 3 /* The loader, the driver or the device failed. */
};

/* The message of this thread's last failure, valid until its next one. */
VKNORM_API const char* vknorm_last_error(void);

/* Devices. Layers and recorders keep their device alive, so handles may be destroyed in any order. */

typedef struct vknorm_device vknorm_device;

#define VKNORM_NO_SUBGROUPS 1U /* Take the shared-memory path. */
#define VKNORM_NO_PROBE 2U     /* Trust subgroup operations without first checking them. */

#define VKNORM_BEST_DEVICE (-1)

/* Opens a device of the library's own, by its number in `vknorm devices`. */
VKNORM_API vknorm_status vknorm_open_device(int32_t index, uint32_t flags, vknorm_device** device);

/* What the host enabled when it created its device. None is required. */
#define VKNORM_ENABLED_STORAGE_16BIT 1U         /* storageBuffer16BitAccess */
#define VKNORM_ENABLED_SUBGROUP_SIZE_CONTROL 2U /* subgroupSizeControl */
#define VKNORM_ENABLED_FULL_SUBGROUPS 4U        /* computeFullSubgroups */

/* A host's handles. They stay the host's, and must outlive all that is made from them. */
typedef struct vknorm_host_device {
  size_t struct_size;
  void* instance;        /* VkInstance */
  void* physical_device; /* VkPhysicalDevice */
  void* device;          /* VkDevice */
  /* A VkQueue of the family that runs the host's command buffers. No other thread may use it during
   * vknorm_adopt_device, vknorm_layer_create_pipeline, a vknorm_layer_load_weights after that, or vknorm_run.
   * Without one, weights must be given as operands, and subgroup operations are used only under
   * VKNORM_NO_PROBE. */
  void* queue;
  void (*get_instance_proc_addr)(void); /* PFN_vkGetInstanceProcAddr; NULL for the system loader's */
  uint64_t pipeline_cache;              /* A VkPipelineCache that is not externally synchronized */
  uint32_t api_version;                 /* The instance's VkApplicationInfo::apiVersion */
  uint32_t queue_family;
  uint64_t enabled; /* VKNORM_ENABLED_ bits */
} vknorm_host_device;

VKNORM_API vknorm_status vknorm_adopt_device(const vknorm_host_device* host, uint32_t flags,
                                             vknorm_device** device);

/* The same device with the launch settings in a file of `vknorm tune`. Make layers and recorders from
 * `*tuned`; the two handles may be destroyed in any order. */
VKNORM_API vknorm_status vknorm_device_with_tuning_file(const vknorm_device* device, const char* path,
                                                        vknorm_device** tuned);

/* Both strings live as long as the device. The fault says why subgroups were turned off, or is "". */
VKNORM_API const char* vknorm_device_name(const vknorm_device* device);
VKNORM_API const char* vknorm_device_subgroup_fault(const vknorm_device* device);

VKNORM_API void vknorm_device_destroy(vknorm_device* device);

/* Tensors. */

enum { VKNORM_F32 = 0, VKNORM_F16 = 1, VKNORM_BF16 = 2, VKNORM_I8 = 3 };

/* Bytes of a buffer that has VK_BUFFER_USAGE_STORAGE_BUFFER_BIT. Nothing outside the range is changed. */
typedef struct vknorm_buffer_range {
  uint64_t handle; /* VkBuffer; only vknorm_layer_forward needs it */
  uint64_t offset;
  uint64_t size;
} vknorm_buffer_range;

typedef struct vknorm_tensor {
  size_t struct_size;
  const int64_t* shape;   /* `rank` sizes, slowest axis first */
  const int64_t* strides; /* In elements; NULL for no gaps */
  int32_t rank;
  int32_t type;        /* VKNORM_F32, VKNORM_F16, VKNORM_BF16 or, for an output, VKNORM_I8 */
  int32_t packed;      /* Nonzero if one axis is interleaved by four, as in ncnn's pack4 */
  int32_t packed_axis; /* That axis. Its index i adds i / 4 * stride + i % 4 */
  int64_t offset;      /* In elements */
  vknorm_buffer_range memory;
} vknorm_tensor;

/* The tensors of one call. All but `input` may be NULL. Without `output`, only `mean` and `rstd` are
 * computed. */
typedef struct vknorm_operands {
  size_t struct_size;
  const vknorm_tensor* input;
  const vknorm_tensor* output; /* May be `input` */
  const vknorm_tensor* weight; /* This and the next two: only if none were loaded */
  const vknorm_tensor* bias;
  const vknorm_tensor* signs;
  const vknorm_tensor* residual;
  const vknorm_tensor* sum; /* Receives gate * input + residual */
  const vknorm_tensor* mod_scale;
  const vknorm_tensor* mod_shift;
  const vknorm_tensor* mean; /* These two receive f32 of vknorm_layer_statistics_shape */
  const vknorm_tensor* rstd;
  vknorm_buffer_range scratch; /* At least vknorm_layer_scratch_bytes, at a multiple of 16 */
  const vknorm_tensor* gate;
  const vknorm_tensor* add_after;
  const vknorm_tensor* rope_cos;
  const vknorm_tensor* rope_sin;
  const vknorm_tensor* scale_out; /* Receives f32 of the input's shape, with the blocks as its last axis */
  const vknorm_tensor* mean_in;
  const vknorm_tensor* rstd_in;
} vknorm_operands;

/* Recorders. One thread at a time uses each. */

typedef struct vknorm_recorder vknorm_recorder;

/* Leave out the compute-to-compute barrier that ends each call. */
#define VKNORM_NO_FINAL_BARRIER 4U

VKNORM_API vknorm_status vknorm_recorder_create(vknorm_device* device, uint32_t flags,
                                                vknorm_recorder** recorder);

/* Where the following calls go: a VkCommandBuffer that is recording, outside any render pass. They change
 * its compute pipeline, descriptor set 0 and push constants. */
VKNORM_API vknorm_status vknorm_recorder_set_command_buffer(vknorm_recorder* recorder, void* command_buffer);

/* Recorded calls must not run after either of these. A reset takes back their descriptor sets. */
VKNORM_API vknorm_status vknorm_recorder_reset(vknorm_recorder* recorder);
VKNORM_API void vknorm_recorder_destroy(vknorm_recorder* recorder);

/* Layers. Any number of threads may share one in the functions that take it as const. */

typedef struct vknorm_layer vknorm_layer;

/* The names of the layer types, and of a type's parameters, from index 0 until one is NULL. */
VKNORM_API const char* vknorm_layer_type(size_t index);
VKNORM_API const char* vknorm_layer_param_name(const char* type, size_t index);

/* A switch takes 0 or 1, and "activation" and "eps_mode" one of the values below. */
typedef struct vknorm_param {
  const char* name;
  double value;
} vknorm_param;

enum {
  VKNORM_ACTIVATION_NONE = 0,
  VKNORM_ACTIVATION_SILU = 1,
  VKNORM_ACTIVATION_GELU = 2,
  VKNORM_ACTIVATION_GELU_TANH = 3,
  VKNORM_ACTIVATION_RELU = 4,
  VKNORM_ACTIVATION_LEAKY_RELU = 5
};

enum { VKNORM_EPS_INSIDE = 0, VKNORM_EPS_OUTSIDE = 1, VKNORM_EPS_FLOOR = 2 };

/* Parameters that are left out keep their defaults. One that the type does not have is an error. */
VKNORM_API vknorm_status vknorm_layer_create(const char* type, const vknorm_param* params, size_t param_count,
                                             vknorm_layer** layer);

/* Copies weights for vknorm_layer_create_pipeline to upload. Pass a count of 0 to leave one out. An fwht
 * takes its signs as `weight`. If called after vknorm_layer_create_pipeline, it uploads them at once, and
 * commands recorded with the earlier weights must have finished. */
VKNORM_API vknorm_status vknorm_layer_load_weights(vknorm_layer* layer, const float* weight,
                                                   size_t weight_count, const float* bias, size_t bias_count);

/* Checks the parameters, uploads the loaded weights, and ties the layer to the device. */
VKNORM_API vknorm_status vknorm_layer_create_pipeline(vknorm_layer* layer, vknorm_device* device);

/* Whether the device supports a call, and the scratch that it needs. It compiles nothing, and may come before
 * vknorm_layer_create_pipeline. */
VKNORM_API vknorm_status vknorm_layer_scratch_bytes(const vknorm_layer* layer, const vknorm_device* device,
                                                    const vknorm_operands* operands, uint64_t* bytes);

/* The shape of `mean` and `rstd` for this input. */
VKNORM_API vknorm_status vknorm_layer_statistics_shape(const vknorm_layer* layer, const vknorm_tensor* input,
                                                       int64_t shape[VKNORM_MAX_RANK], int32_t* rank);

/* Compiles now the pipelines that vknorm_layer_forward would compile on its first such call. To prepare a
 * call in place, give input and output the same nonzero handle, which may be made up. */
VKNORM_API vknorm_status vknorm_layer_prepare(const vknorm_layer* layer, const vknorm_operands* operands);

/* Records one call, or nothing if the operands are wrong. It never submits, waits or allocates device
 * memory. The layer must outlive the execution of what it recorded. */
VKNORM_API vknorm_status vknorm_layer_forward(const vknorm_layer* layer, vknorm_recorder* recorder,
                                              const vknorm_operands* operands);

VKNORM_API void vknorm_layer_destroy(vknorm_layer* layer);

/* For simple programs: uploads a row-major array, runs the layer, and downloads the result. `output` may be
 * `input`. */
VKNORM_API vknorm_status vknorm_run(vknorm_device* device, const vknorm_layer* layer, const int64_t* shape,
                                    int32_t rank, const float* input, float* output);

#ifdef __cplusplus
}
#endif

#endif
