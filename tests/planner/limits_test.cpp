// Every plan stays within its device's limits, which `plan` checks, whatever the size.
#include <algorithm>

#include "conformance/placement.h"
#include "planner/invented_device.h"

namespace vknorm::testing {
namespace {

constexpr int64_t kTwoTo31 = int64_t{1} << 31;

/// Whether the bindings written in the output's buffer leave none of its bytes out.
bool covers_output(const Case& c, const Planned& planned) {
  const BufferRange output = place_operands(c).output.memory;
  std::vector<std::pair<uint64_t, uint64_t>> spans;
  for (const SeenDispatch& dispatch : planned.dispatches) {
    for (const Binding& binding : dispatch.bindings) {
      const BufferRange& range = binding.range;
      if (binding.written && range.handle == output.handle) spans.emplace_back(range.offset, range.size);
    }
  }
  std::sort(spans.begin(), spans.end());
  uint64_t reached = output.offset;
  for (const auto& [offset, size] : spans) {
    if (offset <= reached) reached = std::max(reached, offset + size);
  }
  // The range may end with the unused half of a word.
  return reached + 2 >= output.offset + output.size;
}

void expect_covering_plan(const DeviceProfile& device, const CaseBuilder& builder) {
  EXPECT_TRUE(covers_output(builder.get(), expect_plan(device, builder))) << builder.get().name;
}

// An expected path that a device cannot take would make `vknorm check` fail a sound driver.
TEST_P(OnInventedDevice, EveryCaseIsPlannedOnItsExpectedPath) {
  for (const Case& c : all_cases()) {
    const Result<Planned> planned = plan(device_, c);
    if (planned.ok()) {
      EXPECT_TRUE(none(path_faults(*narrow(device_, c.device), c.path, planned->dispatches))) << c.name;
      continue;
    }
    const Status& status = planned.status();
    // A device with few bindings may refuse a call with many operands, or with weights too long to share one.
    const auto is_further = [](const auto& entry) {
      return entry.first != "weight" && entry.first != "bias" && entry.first != "signs";
    };
    const bool many = std::ranges::any_of(c.operands, is_further) ||
                      (c.has("bias") && (!c.loads("bias") || c.device.max_binding_bytes != 0));
    EXPECT_TRUE(many && device_.max_bindings < kMaxBindings) << c.name << ": " << status.message();
    EXPECT_TRUE(refused(status, StatusCode::unsupported, {"buffers"})) << c.name;
  }
}

TEST_P(OnInventedDevice, EveryWidthIsPlanned) {
  for (int64_t width = 1; width < 3000000 && !HasFailure(); width += 1 + width / 5) {
    for (const DType type : {f32, f16}) {
      expect_covering_plan(device_, layernorm({3, width}).without_weights().type(type));
      expect_covering_plan(device_, groupnorm({2, 12, width}, 4).layout(pack4(1)).type(type).in_place());
    }
  }
}

TEST_P(OnInventedDevice, EveryHadamardSizeIsPlanned) {
  for (const int order : {1, 12, 20, 28, 40}) {
    for (int64_t size = order; size <= kMaxHadamardSize && !HasFailure(); size *= 2) {
      for (const DType type : {f32, f16})
        expect_covering_plan(device_, fwht({3, size}).order(order).type(type));
    }
  }
}

TEST_P(OnInventedDevice, RotationOf4096Fits) {
  for (const DType type : {f32, f16}) {
    for (const Layout& layout : {kDense, pack4(0), fastest(0), shifted(1)}) {
      expect_covering_plan(device_, rmsnorm({4, 4096}).type(type).layout(layout).rotate(4096));
      expect_covering_plan(device_, rmsnorm({8, 16384}).type(type).layout(layout).rotate(4096));
    }
  }
}

TEST_P(OnInventedDevice, HugeTensorsAreSplitOverBindings) {
  for (const CaseBuilder& layer :
       {layernorm({524289, 4096}), rmsnorm({kTwoTo31 - 1, 3}).type(f16), fwht({524289, 4096}).in_place(),
        groupnorm({9, 128, 2048, 2048}, 32).layout(pack4(1)), instancenorm({1, 3, 16384, 32768}),
        layernorm({1, kMaxGroupElements}).without_weights()}) {
    expect_covering_plan(device_, layer.expect_dispatches(2));
  }
}

TEST_P(OnInventedDevice, OneSampleLargerThanABindingIsSplitOverItsChannels) {
  for (const Dims& shape :
       {Dims{1, 96, 768, 768}, {2, 3, 4096, 4096}, {1, 4096, 128, 128}, {1, 2, 8192, 6144}}) {
    const CaseBuilder norm =
        layernorm(shape).over_channels().max_binding_bytes(1 << 27).expect_dispatches(2, 200);
    expect_covering_plan(device_, norm);
    if (shape[1] % 4 == 0) expect_covering_plan(device_, norm.layout(pack4(1)).in_place());
  }
}

TEST_P(OnInventedDevice, RowStrideOfTwoTo31DoesNotWrap) {
  const Case c = layernorm({3, 4}).in_place().get();
  Operands operands = place_operands(c);
  operands.input.strides[0] = kTwoTo31;
  operands.input.memory.size = (2 * kTwoTo31 + 4) * sizeof(float);
  operands.output = operands.input;
  const Result<Planned> planned = plan(device_, c, operands);
  ASSERT_TRUE(succeeded(planned.status()));
  ASSERT_EQ(planned->dispatches.size(), 3U);
  for (uint64_t row = 0; row < 3; ++row) {
    const std::vector<Binding>& bindings = planned->dispatches[row].bindings;
    const auto output = std::find_if(bindings.begin(), bindings.end(),
                                     [](const Binding& binding) { return binding.written; });
    ASSERT_NE(output, bindings.end());
    EXPECT_EQ(output->range.offset, kGuardBytes + row * kTwoTo31 * sizeof(float));
  }
}

TEST_P(OnInventedDevice, ManyRowsUseTheWholeGrid) {
  expect_plan(device_, layernorm({300, 2048}).max_grid(7).expect_grid_z());
  expect_covering_plan(device_, layernorm({100000, 2048}).max_grid(7).expect_dispatches(2));
  expect_covering_plan(device_, fwht({100000, 2048}).max_grid(7).expect_dispatches(2));
}

TEST_P(OnInventedDevice, AnyTuningIsClamped) {
  for (const char* tuning :
       {"workgroup_threads=4096,team_threads=4096,max_team_threads=4096,tile_threads=4096,"
        "cached_kib=4294967295,single_read_tiles=4096,hadamard_max_quads=64,"
        "hadamard_shuffles=32",
        "workgroup_threads=1,team_threads=1,max_team_threads=1,row_quads=1,max_loads=1,tile_threads=1,"
        "tile_loads=1,hadamard_max_quads=1,hadamard_shuffles=0",
        "workgroup_threads=100,team_threads=77,max_team_threads=300,row_quads=3,max_loads=5,tile_threads=90,"
        "tile_loads=3,hadamard_max_quads=7"}) {
    for (const CaseBuilder& layer :
         {layernorm({9, 33}), layernorm({9, 20000}).type(f16), groupnorm({1, 8, 256, 256}, 2), fwht({9, 64}),
          fwht({2, 65536}), fwht({2, 14336}).order(28)}) {
      expect_covering_plan(device_, layer.tuning(BaseTuning::cautious, tuning));
    }
  }
}

TEST(StatedLimits, AreRefusedByName) {
  const auto refusal = [](const CaseBuilder& builder) {
    return plan(desktop_gpu(), builder.without_weights().get()).status();
  };
  constexpr StatusCode kCode = StatusCode::unsupported;
  EXPECT_TRUE(refused(refusal(layernorm({kMaxElements / 4 + 1, 4})), kCode, {"too large"}));
  EXPECT_TRUE(refused(refusal(layernorm({1, kMaxGroupElements + 1})), kCode, {"too large"}));
  EXPECT_TRUE(refused(refusal(groupnorm({1, 4, kTwoTo31 / 2}, 2)), kCode, {"too large"}));
  EXPECT_TRUE(refused(refusal(fwht({1, 2 * kMaxHadamardSize})), kCode, {"too large"}));
}

// In either order, a few neighbouring rows span a binding of the input or of the output.
TEST(StatedLimits, EndlessDispatchesAreRefused) {
  const Case c = layernorm({1 << 15, 1 << 15, 4}).get();
  Operands operands = place_operands(c);
  operands.output.strides = {4, 1 << 17, 1};
  EXPECT_TRUE(refused(plan(minimum_device(), c, operands).status(), StatusCode::unsupported,
                      {"too large", "dispatches"}));
}

TEST(StatedLimits, SizeArithmeticDoesNotOverflow) {
  const Case c = layernorm({4, 4}).without_weights().get();
  const auto refusal = [&](const auto& change) {
    Operands operands = place_operands(c);
    for (Tensor* tensor : {&operands.input, &operands.output}) change(*tensor);
    return plan(desktop_gpu(), c, operands).status();
  };
  constexpr StatusCode kCode = StatusCode::unsupported;
  EXPECT_TRUE(refused(refusal([](Tensor& tensor) {
                        tensor.shape = {int64_t{1} << 62, 4};
                      }),
                      kCode, {"too large"}));
  EXPECT_TRUE(
      refused(refusal([](Tensor& tensor) { tensor.strides[0] = INT64_MAX / 2; }), kCode, {"too large"}));
  EXPECT_TRUE(refused(refusal([](Tensor& tensor) { tensor.offset = INT64_MAX; }), kCode, {"too large"}));
}

}  // namespace
}  // namespace vknorm::testing
