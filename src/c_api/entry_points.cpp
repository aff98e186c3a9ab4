#include <cstdio>

#include "c_api/arguments.h"
#include "host/device_call.h"
#include "layer/operators.h"

using namespace vknorm;         // NOLINT(google-build-using-namespace)
using namespace vknorm::c_api;  // NOLINT(google-build-using-namespace)

struct vknorm_device {
  std::shared_ptr<Device> value;
};

struct vknorm_recorder {
  std::unique_ptr<HostRecorder> value;
};

struct vknorm_layer {
  Layer value;
};

namespace {

static_assert(VKNORM_OK == static_cast<int>(StatusCode::ok) &&
              VKNORM_INVALID_INPUT == static_cast<int>(StatusCode::invalid_input) &&
              VKNORM_UNSUPPORTED == static_cast<int>(StatusCode::unsupported) &&
              VKNORM_DEVICE_FAILURE == static_cast<int>(StatusCode::device_failure));

// A std::string here would have a destructor to run in every thread, which keeps dlclose from unloading.
thread_local char last_error[1024];

struct Required {
  const char* name;
  const void* pointer;
};

/// Runs the body of an entry point unless a required pointer is null, and keeps the message of a failure.
template <typename Body>
vknorm_status enter(std::initializer_list<Required> required, Body body) {
  const auto missing = std::ranges::find(required, nullptr, &Required::pointer);
  const Status status = missing == required.end() ? body() : invalid(missing->name, " is null");
  if (!status.ok()) std::snprintf(last_error, sizeof(last_error), "%s", status.message().c_str());
  return static_cast<vknorm_status>(status.code());
}

/// The same for an entry point that makes a handle. The body returns the Result to put in it.
template <typename Handle, typename Body>
vknorm_status create(Handle** handle, std::initializer_list<Required> required, Body body) {
  if (handle != nullptr) *handle = nullptr;
  return enter(required, [&]() -> Status {
    if (handle == nullptr) return invalid("the pointer to the new handle is null");
    VKNORM_LET(made, body());
    *handle = new Handle{std::move(made)};
    return {};
  });
}

Status check_array(const char* name, const void* elements, size_t count) {
  return elements == nullptr && count != 0 ? invalid(name, " is null, but has ", count, " elements")
                                           : Status();
}

constexpr uint32_t kDeviceFlags = VKNORM_NO_SUBGROUPS | VKNORM_NO_PROBE;

}  // namespace

const char* vknorm_version(void) {
  return VKNORM_VERSION;
}

const char* vknorm_last_error(void) {
  return last_error;
}

vknorm_status vknorm_open_device(int32_t index, uint32_t flags, vknorm_device** device) {
  return create(device, {}, [&]() -> Result<std::shared_ptr<Device>> {
    VKNORM_TRY(check_flags("flags", flags, kDeviceFlags));
    return open_device({.index = index == VKNORM_BEST_DEVICE ? std::nullopt : std::optional(index),
                        .subgroups = (flags & VKNORM_NO_SUBGROUPS) == 0,
                        .probe = (flags & VKNORM_NO_PROBE) == 0});
  });
}

vknorm_status vknorm_adopt_device(const vknorm_host_device* host, uint32_t flags, vknorm_device** device) {
  return create(device, {}, [&]() -> Result<std::shared_ptr<Device>> {
    VKNORM_TRY(check_flags("flags", flags, kDeviceFlags));
    HostDevice handles{.subgroups = (flags & VKNORM_NO_SUBGROUPS) == 0,
                       .probe = (flags & VKNORM_NO_PROBE) == 0};
    VKNORM_TRY(convert(host, handles));
    return adopt_device(handles);
  });
}

vknorm_status vknorm_device_with_tuning_file(const vknorm_device* device, const char* path,
                                             vknorm_device** tuned) {
  return create(tuned, {{"device", device}, {"path", path}}, [&]() -> Result<std::shared_ptr<Device>> {
    DeviceProfile profile = device->value->profile();
    VKNORM_LET(tuning, load_tuning_file(path, profile));
    profile.tuning = tuning;
    return device->value->with_profile(profile);
  });
}

const char* vknorm_device_name(const vknorm_device* device) {
  return device == nullptr ? "" : device->value->profile().name.c_str();
}

const char* vknorm_device_subgroup_fault(const vknorm_device* device) {
  return device == nullptr ? "" : device->value->profile().subgroup_fault.c_str();
}

void vknorm_device_destroy(vknorm_device* device) {
  delete device;
}

vknorm_status vknorm_recorder_create(vknorm_device* device, uint32_t flags, vknorm_recorder** recorder) {
  return create(recorder, {{"device", device}}, [&]() -> Result<std::unique_ptr<HostRecorder>> {
    VKNORM_TRY(check_flags("flags", flags, VKNORM_NO_FINAL_BARRIER));
    return create_recorder(device->value, {.final_barrier = (flags & VKNORM_NO_FINAL_BARRIER) == 0});
  });
}

vknorm_status vknorm_recorder_set_command_buffer(vknorm_recorder* recorder, void* command_buffer) {
  return enter({{"recorder", recorder}}, [&] {
    recorder->value->set_command_buffer(static_cast<VkCommandBuffer>(command_buffer));
    return Status();
  });
}

vknorm_status vknorm_recorder_reset(vknorm_recorder* recorder) {
  return enter({{"recorder", recorder}}, [&] { return recorder->value->reset(); });
}

void vknorm_recorder_destroy(vknorm_recorder* recorder) {
  delete recorder;
}

const char* vknorm_layer_type(size_t index) {
  return index < kOperators.size() ? kOperators[index].name : nullptr;
}

const char* vknorm_layer_param_name(const char* type, size_t index) {
  return type == nullptr ? nullptr : param_name(type, index);
}

vknorm_status vknorm_layer_create(const char* type, const vknorm_param* params, size_t param_count,
                                  vknorm_layer** layer) {
  return create(layer, {{"type", type}}, [&]() -> Result<Layer> {
    VKNORM_TRY(check_array("params", params, param_count));
    return create_layer(type, {params, param_count});
  });
}

vknorm_status vknorm_layer_load_weights(vknorm_layer* layer, const float* weight, size_t weight_count,
                                        const float* bias, size_t bias_count) {
  return enter({{"layer", layer}}, [&]() -> Status {
    VKNORM_TRY(check_array("weight", weight, weight_count));
    VKNORM_TRY(check_array("bias", bias, bias_count));
    if (const uint64_t count = std::max(weight_count, bias_count); count > kMaxGroupElements) {
      return unsupported("too large: ", count, " weights, and the limit is ", kMaxGroupElements);
    }
    return layer->value.load_weights({weight, weight + weight_count}, {bias, bias + bias_count});
  });
}

vknorm_status vknorm_layer_create_pipeline(vknorm_layer* layer, vknorm_device* device) {
  return enter({{"layer", layer}, {"device", device}},
               [&] { return layer->value.create_pipeline(device->value); });
}

vknorm_status vknorm_layer_scratch_bytes(const vknorm_layer* layer, const vknorm_device* device,
                                         const vknorm_operands* operands, uint64_t* bytes) {
  return enter({{"layer", layer}, {"device", device}, {"bytes", bytes}}, [&]() -> Status {
    Operands converted;
    VKNORM_TRY(convert(operands, converted));
    const Result<uint64_t> needed = layer->value.scratch_bytes(device->value->profile(), converted);
    if (needed.ok()) *bytes = *needed;
    return needed.status();
  });
}

vknorm_status vknorm_layer_statistics_shape(const vknorm_layer* layer, const vknorm_tensor* input,
                                            int64_t shape[VKNORM_MAX_RANK], int32_t* rank) {
  return enter({{"layer", layer}, {"shape", shape}, {"rank", rank}}, [&]() -> Status {
    Tensor converted;
    VKNORM_TRY(convert("input", input, converted));
    VKNORM_LET(statistics, layer->value.statistics_shape(converted.shape));
    std::ranges::copy(statistics, shape);
    *rank = statistics.rank();
    return {};
  });
}

vknorm_status vknorm_layer_prepare(const vknorm_layer* layer, const vknorm_operands* operands) {
  return enter({{"layer", layer}}, [&] {
    Operands converted;
    VKNORM_TRY(convert(operands, converted));
    return layer->value.prepare(converted);
  });
}

vknorm_status vknorm_layer_forward(const vknorm_layer* layer, vknorm_recorder* recorder,
                                   const vknorm_operands* operands) {
  return enter({{"layer", layer}, {"recorder", recorder}}, [&] {
    Operands converted;
    VKNORM_TRY(convert(operands, converted));
    return layer->value.forward(*recorder->value, converted);
  });
}

void vknorm_layer_destroy(vknorm_layer* layer) {
  delete layer;
}

vknorm_status vknorm_run(vknorm_device* device, const vknorm_layer* layer, const int64_t* shape, int32_t rank,
                         const float* input, float* output) {
  return enter({{"device", device}, {"layer", layer}}, [&]() -> Status {
    Operands planned;
    VKNORM_TRY(convert_shape("input", shape, rank, planned.input.shape));
    // Only a shape that the layer accepts says how much of `input` there is to read.
    VKNORM_TRY(lay_out(layer->value, device->value->profile(), planned));
    const auto count = static_cast<size_t>(element_count(planned.input.shape));
    VKNORM_TRY(check_array("input", input, count));
    VKNORM_TRY(check_array("output", output, count));
    VKNORM_LET(call, DeviceCall::create(*device->value, planned));
    VKNORM_TRY(call.buffer(call.operands().input.memory).write(input, count * sizeof(float)));
    VKNORM_TRY(call.execute(*device->value, layer->value, /*warm_up=*/false).status());
    return call.buffer(call.operands().output.memory).read(output, count * sizeof(float));
  });
}
