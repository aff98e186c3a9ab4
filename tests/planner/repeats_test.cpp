// A repeated call is not planned again, and nothing else is taken for one.
#include <functional>

#include "base/errors.h"
#include "conformance/placement.h"
#include "conformance/runner.h"
#include "layer/operands.h"
#include "planner/invented_device.h"

namespace vknorm::testing {
namespace {

/// A replayed call looks up no pipeline.
struct CountingDevice : PaperDevice {
  using PaperDevice::PaperDevice;

  Result<PipelineHandle> pipeline(const Kernel& kernel) override {
    ++lookups;
    return PaperDevice::pipeline(kernel);
  }

  size_t lookups = 0;
};

using Change = std::function<void(Operands&)>;

class Repeats {
 public:
  explicit Repeats(const CaseBuilder& builder) : case_(builder.get()), operands_(place_operands(case_)) {
    operands_.scratch = {kPlannedScratchHandle, 0, uint64_t{1} << 30};
  }

  /// Whether a changed call is planned after two unchanged ones. It must do what it would without them.
  bool plans(const Change& change) const {
    Operands changed = operands_;
    change(changed);
    size_t lookups = 0;
    const std::string alone = last_of({changed}, lookups);
    EXPECT_EQ(last_of({operands_, operands_, changed}, lookups), alone) << case_.name;
    return lookups > 0 || alone.starts_with("refused");
  }

 private:
  std::string last_of(const std::vector<Operands>& calls, size_t& lookups) const {
    DeviceProfile profile = *narrow(desktop_gpu(), case_.device);
    profile.tuning.fitted_kernels = 16;  // Enough for both calls.
    const auto device = std::make_shared<CountingDevice>(profile);
    const Result<Layer> layer = ready_layer(device, case_, make_inputs(case_));
    std::string text;
    for (const Operands& call : calls) {
      device->lookups = 0;
      DispatchSpy spy(*device);
      const Status status = layer->forward(spy, call);
      text = status.ok() ? "" : "refused: " + status.message();
      for (const SeenDispatch& seen : spy.seen()) {
        text += concat(seen.strategy, KernelHash{}(seen.kernel), seen.last,
                       ::testing::PrintToString(seen.grid), ::testing::PrintToString(seen.push_constants));
        for (const auto& [range, role, written] : seen.bindings)
          text += concat(role, written, " ", range.handle, " ", range.offset, " ", range.size, "\n");
      }
    }
    lookups = device->lookups;
    return text;
  }

  Case case_;
  Operands operands_;
};

void rename_buffers(Operands& operands) {
  for (BufferRange* range : {&operands.input.memory, &operands.output.memory, &operands.scratch})
    range->handle += 1000;
  for (const OperandKind& kind : kOperands) {
    if (std::optional<Tensor>& tensor = operands.*kind.device) tensor->memory.handle += 1000;
  }
}

TEST(RepeatedCall, IsReplayedWithItsOwnBuffers) {
  for (const CaseBuilder& call :
       {layernorm({5, 768}), layernorm({5, 768}).in_place(), fwht({1, 1 << 17}),
        rmsnorm({1, 4096}).type(f16).residual().sum().rotate(4096), groupnorm({2, 6, 32, 40}, 2).split(),
        groupnorm({2, 6, 32, 40}, 2).single_read()})
    EXPECT_FALSE(Repeats(call).plans(rename_buffers)) << call.get().name;
}

TEST(RepeatedCall, OfManyDispatchesIsPlanned) {
  EXPECT_TRUE(Repeats(layernorm({100, 768}).max_binding_bytes(65536)).plans(rename_buffers));
}

TEST(RepeatedCall, WithAnyOtherChangeIsPlanned) {
  const Repeats repeats(groupnorm({2, 6, 32, 40}, 2).residual().split());
  const std::vector<Change> changes = {
      [](Operands& call) { call.input.shape[0] = call.output.shape[0] = call.residual->shape[0] = 1; },
      [](Operands& call) { call.input.strides[0] = 0; },
      [](Operands& call) { call.input.packed_axis = 2; },
      [](Operands& call) { call.output.type = f16; },
      [](Operands& call) { call.residual->offset = 4; },
      [](Operands& call) { call.residual.reset(); },
      [](Operands& call) { call.input.memory.offset += 16; },
      [](Operands& call) { call.output.memory.size -= 4; },
      [](Operands& call) { call.output.memory.handle = 0; },
      [](Operands& call) { call.output.memory.handle = call.input.memory.handle; },
      [](Operands& call) { call.scratch.handle = call.input.memory.handle; },
      [](Operands& call) { call.scratch.offset = 16; },
      [](Operands& call) { call.scratch.size = 16; }};
  for (size_t index = 0; index < changes.size(); ++index) EXPECT_TRUE(repeats.plans(changes[index])) << index;
}

TEST(RepeatedCall, ReadsWeightsThatWereLoadedSince) {
  const auto device = std::make_shared<PaperDevice>(desktop_gpu());
  LayerNorm layer(RowNormParams{});
  ASSERT_TRUE(succeeded(layer.load_weights(std::vector<float>(768, 2), std::vector<float>(768, 1))));
  ASSERT_TRUE(succeeded(layer.create_pipeline(device)));
  const Operands operands = place_operands(layernorm({5, 768}).get());
  DispatchSpy spy(*device);
  for (int call = 0; call < 4; ++call) {
    if (call == 3) {
      ASSERT_TRUE(succeeded(layer.load_weights(std::vector<float>(768, 3))));
    }
    ASSERT_TRUE(succeeded(layer.forward(spy, operands)));
  }
  EXPECT_FALSE(spy.seen()[3].kernel == spy.seen()[2].kernel);
  EXPECT_EQ(spy.seen()[3].bindings.back().range.handle, device->uploads.at(1).handle);
}

}  // namespace
}  // namespace vknorm::testing
