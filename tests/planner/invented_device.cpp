#include "planner/invented_device.h"

#include <algorithm>
#include <unordered_set>

#include "conformance/placement.h"
#include "conformance/runner.h"
#include "support/null_recorder.h"
#include "support/spirv_facts.h"

namespace vknorm::testing {
namespace {

constexpr uint64_t kScratchHandle = 100;

class FakeBackend : public Backend {
 public:
  explicit FakeBackend(DeviceProfile profile) : profile_(std::move(profile)) {}

  const DeviceProfile& profile() const override { return profile_; }

  Result<PipelineHandle> pipeline(const Kernel& kernel) override { return &*kernels_.insert(kernel).first; }

  Result<std::shared_ptr<const BufferRange>> upload(const void* /*data*/, size_t bytes) override {
    uploads_.push_back({kScratchHandle + 1 + uploads_.size(), 0, bytes});
    return std::make_shared<const BufferRange>(uploads_.back());
  }

  const std::unordered_set<Kernel, KernelHash>& kernels() const { return kernels_; }
  const std::vector<BufferRange>& uploads() const { return uploads_; }

 private:
  DeviceProfile profile_;
  std::unordered_set<Kernel, KernelHash> kernels_;
  std::vector<BufferRange> uploads_;
};

void check_kernel(const DeviceProfile& profile, const Kernel& kernel) {
  SCOPED_TRACE(kernel.module->name);
  const SpirvFacts facts = spirv_facts(kernel);
  const bool lanes_are_known = profile.subgroup_size_control || profile.subgroup_size_verified;
  EXPECT_TRUE(profile.subgroups || (facts.vulkan_1_0 && !facts.subgroups));
  EXPECT_TRUE(!facts.shuffles || (profile.subgroup_shuffle && lanes_are_known && profile.subgroup_size > 0));
  EXPECT_TRUE(!facts.storage_16bit || profile.storage_16bit);
  EXPECT_FALSE(facts.other_capabilities);
  EXPECT_LE(facts.shared_bytes, profile.max_shared_bytes);
  EXPECT_EQ(facts.local_size, kernel.local_size);
  EXPECT_EQ(facts.binding_count, kernel.binding_count);
  EXPECT_EQ(kernel.local_size % std::max(profile.subgroup_size, 1U), 0U);
}

/// A binding may reach from the aligned offset before its operand to the end of its last 16 bytes.
bool lies_within(const BufferRange& bound, const std::vector<BufferRange>& ranges, uint64_t alignment) {
  alignment = std::max<uint64_t>(alignment, 16);
  return std::any_of(ranges.begin(), ranges.end(), [&](const BufferRange& range) {
    return bound.handle == range.handle && bound.offset >= range.offset / alignment * alignment &&
           bound.offset + bound.size <= (range.offset + range.size + 15) / 16 * 16;
  });
}

void check_bindings(const FakeBackend& backend, const Operands& operands,
                    const std::vector<SeenDispatch>& dispatches) {
  std::vector<BufferRange> written = {operands.output.memory, operands.scratch};
  for (const auto& tensor : {operands.sum, operands.mean, operands.rstd}) {
    if (tensor) written.push_back(tensor->memory);
  }
  std::vector<BufferRange> read = backend.uploads();
  read.insert(read.end(), written.begin(), written.end());
  for (const auto& tensor : {std::optional(operands.input), operands.residual, operands.weight, operands.bias,
                             operands.signs, operands.mod_scale, operands.mod_shift}) {
    if (tensor) read.push_back(tensor->memory);
  }
  for (const SeenDispatch& dispatch : dispatches) {
    for (const Binding& binding : dispatch.bindings) {
      ASSERT_TRUE(
          lies_within(binding.range, binding.written ? written : read, backend.profile().binding_alignment))
          << dispatch.strategy << " binds " << binding.range.size << " bytes at " << binding.range.offset
          << " as " << binding.role;
    }
  }
}

DeviceProfile tuned(DeviceProfile profile, const std::string& name) {
  profile.name = name;
  profile.tuning = default_tuning(profile);
  return profile;
}

}  // namespace

DeviceProfile minimum_device() {
  return tuned({}, "minimum");
}

DeviceProfile desktop_gpu() {
  return tuned({.kind = DeviceKind::discrete_gpu,
                .vendor_id = 0x10de,
                .max_invocations = 1024,
                .max_shared_bytes = 49152,
                .max_grid = {INT32_MAX, 65535, 65535},
                .max_binding_bytes = UINT32_MAX,
                .binding_alignment = 16,
                .max_bindings = 1 << 20,
                .storage_16bit = true,
                .subgroups = true,
                .subgroup_shuffle = true,
                .subgroup_size = 32,
                .subgroup_size_control = true,
                .max_workgroup_subgroups = 32},
               "desktop");
}

std::vector<DeviceProfile> invented_devices() {
  std::vector<DeviceProfile> devices = {minimum_device(), desktop_gpu()};
  for (const uint32_t lanes : {0, 4, 8, 16, 32, 64, 128}) {
    // Small, with a limit on invocations that is no power of two, and lanes that nobody has counted.
    devices.push_back(tuned({.kind = DeviceKind::integrated_gpu,
                             .max_invocations = 384,
                             .binding_alignment = 64,
                             .max_bindings = 16,
                             .subgroups = true,
                             .subgroup_shuffle = true,
                             .subgroup_size = lanes},
                            "phone_subgroup" + std::to_string(lanes)));
    if (lanes == 0) continue;
    // A tuning that wants more than the limit on subgroups allows.
    DeviceProfile pinned = desktop_gpu();
    pinned.subgroup_size = lanes;
    pinned.max_workgroup_subgroups = std::max(128 / lanes, 4U);
    pinned.max_shared_bytes = 32768;
    devices.push_back(tuned(pinned, "pinned_subgroup" + std::to_string(lanes)));
  }
  return devices;
}

Result<Planned> plan(const DeviceProfile& device, const Case& c, Operands operands) {
  SCOPED_TRACE(c.name);
  const auto backend = std::make_shared<FakeBackend>(*narrow(device, c.device));
  const auto ones = [&](const std::optional<Weights>& weights) {
    return weights && weights->loaded ? Values(element_count(weight_shape(c.operation, c.shape)), 1)
                                      : Values();
  };
  const Result<Layer> layer =
      ready_layer(backend, c, {.weight = ones(c.weight), .bias = ones(c.bias), .signs = ones(c.signs)});
  if (!layer.ok()) return layer.status();

  const Result<uint64_t> scratch_bytes = layer->scratch_bytes(backend->profile(), operands);
  if (scratch_bytes.ok() && *scratch_bytes > 0) operands.scratch = {kScratchHandle, 16, *scratch_bytes};
  NullRecorder recorder(*backend);
  DispatchSpy spy(recorder);
  const Status status = layer->forward(spy, operands);
  EXPECT_EQ(scratch_bytes.status().message(), status.message()) << "scratch_bytes and forward disagree";
  if (!status.ok()) {
    EXPECT_TRUE(spy.seen().empty()) << "a refused call recorded something";
    return status;
  }

  EXPECT_TRUE(none(limit_faults(backend->profile(), spy.seen())));
  for (const Kernel& kernel : backend->kernels()) check_kernel(backend->profile(), kernel);
  check_bindings(*backend, operands, spy.seen());
  return Planned{spy.seen(), *scratch_bytes};
}

Result<Planned> plan(const DeviceProfile& device, const Case& c) {
  return plan(device, c, place_operands(c));
}

Planned expect_plan(const DeviceProfile& device, const CaseBuilder& builder) {
  const Case& c = builder.get();
  const Result<Planned> planned = plan(device, c);
  EXPECT_TRUE(succeeded(planned.status())) << c.name;
  if (!planned.ok()) return {};
  EXPECT_TRUE(none(path_faults(*narrow(device, c.device), c.path, planned->dispatches)))
      << c.name << " is planned as " << to_string(planned->dispatches);
  return *planned;
}

INSTANTIATE_TEST_SUITE_P(, OnInventedDevice, ::testing::Range(size_t{0}, invented_devices().size()),
                         [](const auto& test) { return invented_devices()[test.param].name; });

}  // namespace vknorm::testing
