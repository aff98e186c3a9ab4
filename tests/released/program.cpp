// Never edit this program. It uses the whole C++ API of the first release, in the ways that a change could
// break: structs are filled by position and by name, functions are taken by address, and interfaces
// implemented.
#include <vknorm/backend.h>
#include <vknorm/device.h>
#include <vknorm/host.h>
#include <vknorm/layers.h>
#include <vknorm/profile.h>
#include <vknorm/status.h>
#include <vknorm/tensor.h>
#include <vknorm/vulkan.h>

#include "host.h"

namespace {

using vknorm::Activation;
using vknorm::BufferRange;
using vknorm::DeviceProfile;
using vknorm::Dims;
using vknorm::DType;
using vknorm::Layer;
using vknorm::Result;
using vknorm::Status;
using vknorm::StatusCode;
using vknorm::Tensor;
using Floats = std::vector<float>;
using SharedDevice = std::shared_ptr<vknorm::Device>;

#define OK(call) expect_ok(call, __LINE__)

void expect_ok(const Status& status, int line) {
  expect(status.ok() ? 1 : 0, status.message().c_str(), line);
}

template <typename T>
T value_of(Result<T> result) {
  OK(result.status());
  return *std::move(result);
}

// `auto` cannot take the address of a function that has gained an overload.
template <typename... Functions>
void take_addresses(Functions... /*functions*/) {}

void check_addresses() {
  take_addresses(&vknorm::element_bytes, &vknorm::dense_tensor, &vknorm::packed_tensor,
                 &vknorm::element_count, &vknorm::default_tuning, &vknorm::parse_tuning, &vknorm::best_device,
                 &vknorm::adopt_device, &vknorm::buffer_range, &vknorm::create_recorder, &Layer::name,
                 &Layer::load_weights, &Layer::create_pipeline, &Layer::scratch_bytes,
                 &Layer::statistics_shape, &Layer::prepare);
  // Nor does a typed pointer take one that has gained a default argument.
  take_addresses<Tensor (*)(DType, const Dims&, const BufferRange&),
                 Tensor (*)(DType, const Dims&, int, const BufferRange&),
                 Result<SharedDevice> (*)(const vknorm::DeviceOptions&),
                 Result<SharedDevice> (*)(const vknorm::HostDevice&),
                 Result<vknorm::HostResults> (*)(vknorm::Device&, const Layer&, const vknorm::HostCall&),
                 Status (Layer::*)(Floats, Floats), Status (Layer::*)(std::shared_ptr<vknorm::Backend>),
                 Status (Layer::*)(vknorm::Recorder&, const vknorm::Operands&) const>(
      &vknorm::dense_tensor, &vknorm::packed_tensor, &vknorm::open_device, &vknorm::adopt_device,
      &vknorm::run, &Layer::load_weights, &Layer::create_pipeline, &Layer::forward);
}

void check_values() {
  static_assert(vknorm::kMaxRank >= 8 && vknorm::kMaxElements >= int64_t{1} << 40 &&
                vknorm::kMaxGroupElements >= INT32_MAX && vknorm::kMaxHadamardSize >= 1 << 24);
  static_assert(vknorm::element_bytes(DType::f32) == 4 && vknorm::element_bytes(DType::bf16) == 2);
  const Result<int> failed = Status(StatusCode::device_failure, "why");
  EXPECT(!failed.ok() && failed.status().code() == StatusCode::device_failure &&
         failed.status().message() == "why");
  EXPECT(Status().code() == StatusCode::ok);

  const int64_t sizes[] = {8, 2};
  Dims shape(sizes, 2);
  shape.push_back(4);
  shape[2] = 3;
  EXPECT(shape == Dims({8, 2, 3}) && shape != Dims() && shape.rank() == 3 &&
         shape.end() - shape.begin() == 3);
  EXPECT(vknorm::element_count(shape) == 48 && to_string(shape) == "8x2x3");
  EXPECT(std::string(to_string(DType::f16)) == "f16");
  EXPECT(vknorm::dense_tensor(DType::f32, shape).strides == Dims({6, 3, 1}));
  EXPECT(vknorm::packed_tensor(DType::f32, shape, 0).strides == Dims({24, 12, 4}));
  const Tensor tensor{DType::f16, {4}, {2}, 0, 5, {6, 7, 8}};
  EXPECT(tensor.type == DType::f16 && tensor.shape[0] == 4 && tensor.strides[0] == 2 &&
         tensor.packed_axis == 0);
  EXPECT(tensor.offset == 5 && tensor.memory.handle == 6 && tensor.memory.offset == 7 &&
         tensor.memory.size == 8);

  const double third = 1.0 / 3;
  EXPECT(vknorm::decode(DType::bf16, vknorm::encode(DType::bf16, &third, 1).data(), 1) == Floats{0x1.56p-2F});
}

void check_profiles() {
  const vknorm::Tuning t{1, 2, 3, 4, 5, 6, 7, 8, 9, 10};
  uint32_t position = 0;
  for (const uint32_t field :
       {t.workgroup_threads, t.team_threads, t.max_team_threads, t.row_quads, t.max_loads, t.paired_access,
        t.tile_threads, t.tile_loads, t.single_read_tiles, t.single_read_polls}) {
    EXPECT(field == ++position);
  }
  const DeviceProfile p{"name",    "driver", vknorm::DeviceKind::integrated_gpu,
                        1,         2,        3,
                        4,         5,        6,
                        {7, 8, 9}, 10,       11,
                        12,        true,     false,
                        true,      13,       false,
                        true,      14,       "fault",
                        t};
  position = 0;
  for (const uint32_t field :
       {p.vendor_id, p.device_id, p.driver_id, p.driver_version, p.max_invocations, p.max_shared_bytes,
        p.max_grid[0], p.max_grid[1], p.max_grid[2], static_cast<uint32_t>(p.max_binding_bytes),
        p.binding_alignment, p.max_bindings, p.subgroup_size, p.max_workgroup_subgroups}) {
    EXPECT(field == ++position);
  }
  EXPECT(p.name == "name" && p.driver == "driver" && p.subgroup_fault == "fault" && p.tuning.row_quads == 4);
  EXPECT(p.storage_16bit && !p.subgroups && p.subgroup_shuffle && !p.subgroup_size_control &&
         p.subgroup_size_verified);

  const vknorm::Tuning changed =
      value_of(vknorm::parse_tuning("row_quads=4,tile_threads=256", default_tuning(p)));
  EXPECT(value_of(vknorm::parse_tuning(to_string(changed), {})).tile_threads == 256);
  std::vector<DeviceProfile> devices;
  for (const auto kind :
       {vknorm::DeviceKind::software, vknorm::DeviceKind::other, vknorm::DeviceKind::discrete_gpu}) {
    devices.emplace_back().kind = kind;
  }
  EXPECT(vknorm::best_device(devices) == 2);
}

void check_params() {
  const vknorm::NormParams norm{0.5F, 2, Activation::gelu_tanh, true};
  EXPECT(norm.eps == 0.5F && norm.weight_offset == 2 && norm.activation == Activation::gelu_tanh &&
         norm.batch_invariant);
  const vknorm::RowNormParams rows{norm, 1, true, 8};
  EXPECT(rows.axis == 1 && rows.over_channels && rows.rotate == 8);
  const vknorm::GroupNormParams groups{{{1e-5F, 0, Activation::silu}, true}, 3, false};
  EXPECT(groups.channels_last && groups.groups == 3 && !groups.uneven_groups);
  const vknorm::FwhtParams fwht{2, 12, 24, true};
  EXPECT(fwht.scale == 2.0F && fwht.order == 12 && fwht.block == 24 && fwht.inverse);
  EXPECT(vknorm::NormParams{}.activation == Activation::none && Activation::gelu != Activation::relu);
}

vknorm::HostTensor host_tensor(const Dims& shape, const Floats& values) {
  return {DType::f32, shape, vknorm::encode(DType::f32, values.data(), values.size())};
}

void check_host_arrays(const SharedDevice& device) {
  const auto gives = [&](Layer layer, const char* name, const Floats& expected) {
    EXPECT(std::string(layer.name()) == name);
    OK(layer.create_pipeline(device));
    const Floats got = value_of(vknorm::run(*device, layer, {1, 2, 2}, {1, 7, 7, 1}));
    EXPECT(are_near(got.data(), expected[0], expected[1], expected[2], expected[3]));
  };
  vknorm::LayerNorm weighted;
  OK(weighted.load_weights({1, 2}, {10, 20}));
  gives(std::move(weighted), "layernorm", {9, 22, 11, 18});
  gives(vknorm::RMSNorm(), "rmsnorm", {0.2F, 1.4F, 1.4F, 0.2F});
  gives(vknorm::GroupNorm({{{0, 1, Activation::relu}}, 2}), "groupnorm", {0, 2, 2, 0});
  gives(vknorm::InstanceNorm(), "instancenorm", {-1, 1, 1, -1});
  Layer transform = vknorm::FWHT();
  transform = vknorm::FWHT({1});
  OK(transform.load_weights({1, -1}));
  gives(std::move(transform), "fwht", {-6, 8, 6, 8});

  vknorm::LayerNorm norm(vknorm::RowNormParams{{0}});
  OK(norm.create_pipeline(device));
  const vknorm::HostCall call{host_tensor({1, 4}, {0, 1, 2, 3}),
                              host_tensor({4}, {1, 2, 3, 4}),
                              host_tensor({4}, Floats(4, 10)),
                              std::nullopt,
                              host_tensor({1, 4}, {1, 4, -1, 2}),
                              host_tensor({1}, {2}),
                              host_tensor({1}, {100}),
                              DType::f16,
                              DType::bf16,
                              true,
                              true,
                              false};
  EXPECT(call.input.shape.rank() == 2 && call.weight && call.bias && !call.signs && call.residual &&
         call.mod_scale && call.mod_shift && call.output_type == DType::f16 && call.sum_type && call.mean &&
         call.rstd && !call.warm_up);
  const vknorm::HostResults results = value_of(vknorm::run(*device, norm, call));
  EXPECT(results.output.type == DType::f16 && results.output.elements.size() == 8);
  EXPECT(are_near(decode(results.output).data(), 127, 136, 121, 142));
  EXPECT(results.sum->type == DType::bf16 && decode(*results.sum) == Floats({1, 5, 1, 5}));
  EXPECT(is_near(decode(*results.mean)[0], 3) && is_near(decode(*results.rstd)[0], 0.5F));
  const vknorm::HostResults own{results.output, std::nullopt, results.mean, std::nullopt, 1.5};
  EXPECT(!own.sum && own.mean && !own.rstd && own.microseconds == 1.5);
  EXPECT(vknorm::run(*device, norm, {2, 2}, {1}).status().code() == StatusCode::invalid_input);
  EXPECT(vknorm::run(*device, norm, {int64_t{1} << 50}, {}).status().code() == StatusCode::unsupported);
}

/// A backend and a recorder of the program's own, which pass everything on.
class Counter final : public vknorm::Backend, public vknorm::Recorder {
 public:
  explicit Counter(vknorm::Recorder& target) : target_(target) {}

  const DeviceProfile& profile() const override { return target_.backend().profile(); }
  Result<vknorm::PipelineHandle> pipeline(const vknorm::Kernel& kernel) override {
    return target_.backend().pipeline(kernel);
  }
  Result<std::shared_ptr<const BufferRange>> upload(const void* data, size_t bytes) override {
    return target_.backend().upload(data, bytes);
  }
  void distrust_subgroups(const std::string& reason) override {
    target_.backend().distrust_subgroups(reason);
  }
  Backend& backend() override { return *this; }
  Status record(vknorm::PipelineHandle handle, const vknorm::Dispatch& dispatch) override {
    ++dispatches;
    return target_.record(handle, dispatch);
  }

  int dispatches = 0;

 private:
  vknorm::Recorder& target_;
};

void check_command_list(const SharedDevice& whole) {
  DeviceProfile narrowed = whole->profile();
  narrowed.subgroups = false;
  const SharedDevice device = value_of(whole->with_profile(narrowed));
  const std::unique_ptr<vknorm::Buffer> buffer = value_of(device->create_buffer(16));
  const std::unique_ptr<vknorm::CommandList> commands = value_of(device->create_command_list());
  const auto counter = std::make_shared<Counter>(*commands);
  vknorm::FWHT layer;
  OK(layer.load_weights({1, 1, 1, -1}));
  OK(layer.create_pipeline(counter));
  float values[] = {0, 1, 2, 3};
  OK(buffer->write(values, sizeof(values)));
  const Tensor tensor = vknorm::dense_tensor(DType::f32, {4}, buffer->range());
  OK(layer.forward(*counter, tensor, tensor));
  OK(commands->submit());
  OK(buffer->read(values, sizeof(values), 0));
  EXPECT(are_near(values, 0, 2, 1, -3) && counter->dispatches > 0 && device->pipeline_count() > 0);
  const Result<double> time = commands->elapsed_microseconds();
  EXPECT(time.ok() ? *time >= 0 : time.status().code() == StatusCode::unsupported);
  OK(commands->reset());
}

void check_recording(const Host& host) {
  std::mutex mutex;
  const vknorm::HostDevice handles{host.instance,
                                   VK_API_VERSION_1_1,
                                   host.physical_device,
                                   host.device,
                                   vknorm::EnabledFeatures{false, false, false},
                                   host.queue,
                                   host.queue_family,
                                   &mutex,
                                   vkGetInstanceProcAddr,
                                   VK_NULL_HANDLE,
                                   true,
                                   false};
  EXPECT(handles.instance == host.instance && handles.api_version == VK_API_VERSION_1_1 &&
         handles.device == host.device && handles.physical_device == host.physical_device &&
         handles.queue == host.queue && handles.queue_family == host.queue_family &&
         handles.queue_mutex == &mutex && handles.get_instance_proc_addr != nullptr &&
         handles.pipeline_cache == VK_NULL_HANDLE && handles.subgroups && !handles.probe &&
         !handles.enabled.storage_16bit);
  const vknorm::EnabledFeatures features{false, true, false};
  EXPECT(!features.storage_16bit && features.subgroup_size_control && !features.full_subgroups);
  const SharedDevice device = value_of(vknorm::adopt_device(handles));
  EXPECT(!vknorm::RecorderOptions{false}.final_barrier &&
         vknorm::create_recorder(device, {false}) != nullptr);
  const std::unique_ptr<vknorm::HostRecorder> recorder = vknorm::create_recorder(device);
  OK(recorder->reset());
  recorder->set_command_buffer(host.commands);

  const auto part = [&](uint64_t index, const Dims& shape) {
    return vknorm::dense_tensor(DType::f32, shape,
                                vknorm::buffer_range(host.buffer, index * kPartBytes, kPartBytes));
  };
  vknorm::LayerNorm norm(vknorm::RowNormParams{{0}});
  OK(norm.create_pipeline(device));
  const Dims shape = {1, 4};
  const Dims statistics = value_of(norm.statistics_shape(shape));
  const vknorm::Operands all{
      part(kInput, shape),    part(kOutput, shape),    part(kWeight, {4}),      part(kBias, {4}),
      std::nullopt,           part(kResidual, shape),  part(kSum, shape),       part(kModScale, shape),
      part(kModShift, shape), part(kMean, statistics), part(kRstd, statistics), part(kParts - 1, {}).memory};
  EXPECT(all.weight && all.bias && all.residual && all.sum && all.mod_scale && all.mod_shift && all.mean &&
         all.rstd);
  EXPECT(value_of(norm.scratch_bytes(device->profile(), all)) <= all.scratch.size);
  OK(norm.prepare(all));
  OK(norm.forward(*recorder, all));

  vknorm::FWHT transform;
  OK(transform.create_pipeline(device));
  vknorm::Operands few;
  few.input = all.input;
  few.output = part(kTransformed, shape);
  few.signs = part(kSigns, {4});
  OK(transform.forward(*recorder, few));
  fill_operands(&host);
  submit_and_wait(&host);
  check_results(&host);
}

}  // namespace

int main() {
  check_addresses();
  check_values();
  check_profiles();
  check_params();

  const std::vector<DeviceProfile> devices = value_of(vknorm::list_devices());
  EXPECT(value_of(vknorm::list_devices(vkGetInstanceProcAddr)).size() == devices.size());
  const size_t best = vknorm::best_device(devices);
  const vknorm::DeviceOptions options{static_cast<int>(best), false, true, nullptr};
  EXPECT(options.index && !options.subgroups && options.probe && !options.on_validation_error);
  EXPECT(value_of(vknorm::open_device(options, vkGetInstanceProcAddr))->profile().name == devices[best].name);
  EXPECT(vknorm::open_device({}).ok());
  const SharedDevice device = value_of(vknorm::open_device());
  check_host_arrays(device);
  check_command_list(device);

  Host host;
  open_host(&host);
  check_recording(host);
  close_host(&host);
}
