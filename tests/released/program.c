/* Never edit this program. It is compiled against the first release's header, and calls each of its functions
 * in today's shared library. */
#include "include/vknorm/vknorm.h"

#include "host.h"

#define OK(call) expect_ok(call, __LINE__)
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

#if UINTPTR_MAX == UINT64_MAX
_Static_assert(sizeof(vknorm_host_device) == 72, "");
_Static_assert(sizeof(vknorm_buffer_range) == 24, "");
_Static_assert(sizeof(vknorm_tensor) == 72, "");
_Static_assert(sizeof(vknorm_operands) == 120, "");
_Static_assert(sizeof(vknorm_param) == 16, "");
#endif

static void expect_ok(vknorm_status status, int line) {
  expect(status == VKNORM_OK, vknorm_last_error(), line);
}

static void check_listing(void) {
  static const char* const kTypes[][8] = {
      {"layernorm", "eps", "weight_offset", "activation", "batch_invariant", "axis", "over_channels",
       "rotate"},
      {"rmsnorm", "eps", "weight_offset", "activation", "batch_invariant", "axis", "over_channels", "rotate"},
      {"groupnorm", "eps", "weight_offset", "activation", "batch_invariant", "channels_last", "groups",
       "uneven_groups"},
      {"instancenorm", "eps", "weight_offset", "activation", "batch_invariant", "channels_last"},
      {"fwht", "scale", "order", "block", "inverse"}};
  for (size_t type = 0; type < COUNT(kTypes); ++type) {
    const char* const* names = kTypes[type];
    EXPECT(strcmp(vknorm_layer_type(type), names[0]) == 0);
    for (size_t wanted = 1; wanted < COUNT(kTypes[0]) && names[wanted] != NULL; ++wanted) {
      size_t index = 0;
      const char* name = NULL;
      do {
        name = vknorm_layer_param_name(names[0], index++);
        EXPECT(name != NULL);
      } while (strcmp(name, names[wanted]) != 0);
    }
  }
  EXPECT(vknorm_layer_type(1000) == NULL);
}

static void check_run(vknorm_device* device) {
  /* Of -1 and 1, which is what RMSNorm makes of -2 and 2. */
  static const float kActivated[][2] = {[VKNORM_ACTIVATION_NONE] = {-1, 1},
                                        [VKNORM_ACTIVATION_SILU] = {-0.268941F, 0.731059F},
                                        [VKNORM_ACTIVATION_GELU] = {-0.158655F, 0.841345F},
                                        [VKNORM_ACTIVATION_GELU_TANH] = {-0.158808F, 0.841192F},
                                        [VKNORM_ACTIVATION_RELU] = {0, 1}};
  const int64_t shape[] = {1, 2, 2};
  vknorm_layer* layer = NULL;
  for (size_t activation = 0; activation < COUNT(kActivated); ++activation) {
    const vknorm_param params[] = {{"activation", (double)activation}};
    const float* expected = kActivated[activation];
    float values[] = {-2, 2, 2, -2};
    OK(vknorm_layer_create("rmsnorm", params, 1, &layer));
    OK(vknorm_layer_create_pipeline(layer, device));
    OK(vknorm_run(device, layer, shape, 3, values, values));
    EXPECT(are_near(values, expected[0], expected[1], expected[1], expected[0]));
    vknorm_layer_destroy(layer);
  }

  const vknorm_param params[] = {{"groups", 2}, {"weight_offset", 1}};
  const float input[] = {1, 5, 9, 3};
  const float weight[] = {1, 2};
  const float bias[] = {10, 20};
  float output[4];
  OK(vknorm_layer_create("groupnorm", params, 2, &layer));
  OK(vknorm_layer_load_weights(layer, weight, 2, bias, 2));
  OK(vknorm_layer_create_pipeline(layer, device));
  OK(vknorm_run(device, layer, shape, 3, input, output));
  EXPECT(are_near(output, 8, 12, 23, 17));
  const int64_t huge[] = {INT64_C(1) << 41, 2, 2};
  EXPECT(vknorm_run(device, layer, huge, 3, input, output) == VKNORM_UNSUPPORTED);
  vknorm_layer_destroy(layer);
  EXPECT(vknorm_layer_create("no such type", NULL, 0, &layer) == VKNORM_INVALID_INPUT && layer == NULL);
  EXPECT(strstr(vknorm_last_error(), "no such type") != NULL);
}

static vknorm_layer* create_layer(vknorm_device* device, const char* type, const char* name, double value) {
  const vknorm_param param = {name, value};
  vknorm_layer* layer = NULL;
  OK(vknorm_layer_create(type, &param, 1, &layer));
  OK(vknorm_layer_create_pipeline(layer, device));
  return layer;
}

static void check_recording(const Host* host, vknorm_device* device) {
  /* What follows a struct is not the library's to read, however much its own struct has grown. */
  struct {
    vknorm_tensor tensor;
    char beyond[256];
  } parts[kParts];
  struct {
    vknorm_operands operands;
    char beyond[256];
  } call;
  memset(parts, 0xa5, sizeof(parts));
  memset(&call, 0xa5, sizeof(call));
  const int64_t shape[] = {1, 4};
  const int64_t strides[] = {4, 1};
  for (size_t part = 0; part < kParts; ++part) {
    const vknorm_buffer_range memory = {(uint64_t)host->buffer, part * kPartBytes, kPartBytes};
    parts[part].tensor =
        (vknorm_tensor){sizeof(vknorm_tensor), shape + 1, NULL, 1, VKNORM_F32, 0, 0, 0, memory};
    vknorm_tensor* tensor = &parts[part].tensor;
    if (part == kMean || part == kRstd) {
      tensor->shape = shape;
    } else if (part != kWeight && part != kBias && part != kSigns) {
      tensor->shape = shape;
      tensor->strides = strides;
      tensor->rank = 2;
    }
  }
  parts[kOutput].tensor.packed = 1;
  parts[kOutput].tensor.packed_axis = 1;
  parts[kOutput].tensor.strides = NULL;
  parts[kSum].tensor.memory.offset -= 16;
  parts[kSum].tensor.offset = 4;

  vknorm_layer* norm = create_layer(device, "layernorm", "eps", 0);
  vknorm_layer* transform = create_layer(device, "fwht", "block", 4);
  int64_t statistics[VKNORM_MAX_RANK];
  int32_t rank = 0;
  OK(vknorm_layer_statistics_shape(norm, &parts[kInput].tensor, statistics, &rank));
  EXPECT(rank == 1 && statistics[0] == 1);

  vknorm_recorder* recorder = NULL;
  OK(vknorm_recorder_create(device, VKNORM_NO_FINAL_BARRIER, &recorder));
  OK(vknorm_recorder_reset(recorder));
  OK(vknorm_recorder_set_command_buffer(recorder, host->commands));
  call.operands =
      (vknorm_operands){sizeof(vknorm_operands),        &parts[kInput].tensor, &parts[kOutput].tensor,
                        &parts[kWeight].tensor,         &parts[kBias].tensor,  NULL,
                        &parts[kResidual].tensor,       &parts[kSum].tensor,   &parts[kModScale].tensor,
                        &parts[kModShift].tensor,       &parts[kMean].tensor,  &parts[kRstd].tensor,
                        parts[kParts - 1].tensor.memory};
  uint64_t scratch_bytes = UINT64_MAX;
  OK(vknorm_layer_scratch_bytes(norm, device, &call.operands, &scratch_bytes));
  EXPECT(scratch_bytes <= kPartBytes);
  OK(vknorm_layer_prepare(norm, &call.operands));
  OK(vknorm_layer_forward(norm, recorder, &call.operands));

  call.operands = (vknorm_operands){.struct_size = sizeof(vknorm_operands),
                                    .input = &parts[kInput].tensor,
                                    .output = &parts[kTransformed].tensor,
                                    .signs = &parts[kSigns].tensor};
  OK(vknorm_layer_forward(transform, recorder, &call.operands));
  call.operands.signs = NULL;
  call.operands.output = &parts[kParts - 2].tensor;
  parts[kParts - 2].tensor.type = VKNORM_F16;
  OK(vknorm_layer_forward(transform, recorder, &call.operands));
  call.operands.output = &parts[kParts - 3].tensor;
  parts[kParts - 3].tensor.type = VKNORM_BF16;
  OK(vknorm_layer_forward(transform, recorder, &call.operands));

  fill_operands(host);
  submit_and_wait(host);
  check_results(host);
  const uint16_t three_in_f16 = 0x4200;
  const uint16_t three_in_bf16 = 0x4040;
  EXPECT(memcmp(part_of(host, kParts - 2), &three_in_f16, 2) == 0);
  EXPECT(memcmp(part_of(host, kParts - 3), &three_in_bf16, 2) == 0);
  vknorm_recorder_destroy(recorder);
  vknorm_layer_destroy(norm);
  vknorm_layer_destroy(transform);
}

int main(void) {
  EXPECT(strchr(vknorm_version(), '.') != NULL);
  check_listing();

  vknorm_device* device = NULL;
  OK(vknorm_open_device(VKNORM_BEST_DEVICE, VKNORM_NO_SUBGROUPS | VKNORM_NO_PROBE, &device));
  EXPECT(*vknorm_device_name(device) != '\0' && vknorm_device_subgroup_fault(device) != NULL);
  check_run(device);
  vknorm_device_destroy(device);

  Host host;
  open_host(&host);
  struct {
    vknorm_host_device handles;
    char beyond[256];
  } own;
  memset(&own, 0xa5, sizeof(own));
  own.handles = (vknorm_host_device){sizeof(vknorm_host_device),
                                     host.instance,
                                     host.physical_device,
                                     host.device,
                                     host.queue,
                                     (void (*)(void))vkGetInstanceProcAddr,
                                     0,
                                     VK_API_VERSION_1_1,
                                     host.queue_family,
                                     0};
  OK(vknorm_adopt_device(&own.handles, 0, &device));
  check_recording(&host, device);
  vknorm_device_destroy(device);
  close_host(&host);
  return 0;
}
