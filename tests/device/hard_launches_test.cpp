// Hard inputs: shapes and devices that strain the launch, and the Hadamard transform's exchanges.
#include <algorithm>
#include <cmath>

#include "device/hard_input.h"
#include "support/spirv_facts.h"

namespace vknorm::testing {
namespace {

CaseBuilder unscaled_fwht(const Dims& shape) {
  return fwht(shape).scale(1);
}

/// Row r is r + alt(-1, 1).
Pattern rising_rows(size_t width) {
  return [width](size_t index) {
    const size_t row = index / width;
    return static_cast<double>(row) + (index % 2 == 0 ? -1 : 1);
  };
}

const Pattern kNormalizedRisingRows = cycle({-0.999995, 0.999995});

TEST_P(HardInput, Over65535Workgroups) {
  expect(layernorm({1024, 128, 4}).max_grid(65535), rising_rows(4), kNormalizedRisingRows);
  expect(groupnorm({65537, 1, 1, 3}, 1).max_grid(65535), cycle({1, 2, 3}), cycle({-1.224736, 0, 1.224736}));
}

// Eight million elements, so in one arrangement. Narrowed grids in the table cover the others.
TEST(HardLaunch, Over65535WorkgroupsOfOneRowEach) {
  // A quad for each thread of the smallest workgroup leaves no room for a second row.
  const int64_t width = 4 * std::max<int64_t>(test_device()->profile().subgroup_size, 32);
  const CaseBuilder norm =
      layernorm({513, 128, width})
          .max_grid(65535)
          .tuning(BaseTuning::cautious, "workgroup_threads=1,team_threads=1,row_quads=1");
  const Report report = expect_passes(norm.get(), make_inputs(norm.get()), 1);
  ASSERT_EQ(report.dispatches.size(), 1U);
  const auto [x, y, z] = report.dispatches[0].grid;
  EXPECT_GE(x * y * z, 513U * 128);
}

TEST_P(HardInput, SmallBindingRange) {
  for (const int64_t groups : {32, 4, 1}) {
    const CaseBuilder norm = groupnorm({1, 32, 32, 32}, groups).max_binding_bytes(65536).expect_dispatches(2);
    run(norm, make_inputs(norm.get()));
  }
}

TEST_P(HardInput, EmptyTensors) {
  for (const CaseBuilder& layer :
       {layernorm({0, 8}), rmsnorm({0, 8}), groupnorm({0, 8}, 2), instancenorm({0, 8}), fwht({0, 8})}) {
    const Report report = run(layer, inputs_of(layer, cycle({0})));
    EXPECT_TRUE(report.dispatches.empty()) << layer.get().name;
    EXPECT_EQ(report.scratch_bytes, 0U) << layer.get().name;
  }
}

TEST_P(HardInput, MinimumDevice) {
  expect(unscaled_fwht({1, 8192}).smallest_workgroups(), first(1, 1, 0), cycle({1}));
}

TEST_P(HardInput, SubgroupsAreUsedUnlessTurnedOff) {
  const bool expected = subgroups() && test_device()->profile().subgroups;
  for (const CaseBuilder& norm :
       {layernorm({4, 4096}).tuning(BaseTuning::cautious), instancenorm({1, 4, 50, 50}).split()}) {
    const Report report = run(norm, make_inputs(norm.get()));
    EXPECT_EQ(
        std::any_of(report.dispatches.begin(), report.dispatches.end(),
                    [](const SeenDispatch& dispatch) { return spirv_facts(dispatch.kernel).subgroups; }),
        expected)
        << to_string(report.dispatches);
  }
}

TEST_P(HardInput, SharedMemoryIsNotReusedTooSoon) {
  // A software driver runs a workgroup's threads in a fixed order, so more runs would show nothing new.
  const int runs = test_device()->profile().kind == DeviceKind::software ? 2 : 200;
  const CaseBuilder norm = layernorm({512, 4096});
  expect(norm, inputs_of(norm, rising_rows(4096)), kNormalizedRisingRows, runs);
}

TEST_P(HardInput, IdleThreadsStay) {
  for (const int64_t rows : {1, 2, 3, 5})
    expect(layernorm({rows, 384}), rising_rows(384), kNormalizedRisingRows);
  for (int64_t rows = 1; rows <= 9; ++rows) {
    expect(unscaled_fwht({rows, 64}), rising_rows(64), [](size_t index) {
      const size_t row = index / 64;
      return index % 64 == 0 ? 64 * static_cast<double>(row) : index % 64 == 1 ? -64.0 : 0.0;
    });
  }
}

TEST_P(HardInput, RowDoesNotDependOnTheBatch) {
  const auto check = [](int64_t width, std::initializer_list<int64_t> batches) {
    const auto norm = [&](int64_t rows) {
      return layernorm({rows, width}).batch_invariant().tuning(BaseTuning::gpu);
    };
    const Inputs alone = make_inputs(norm(1).get());
    const Values bits = run(norm(1), alone, 1).outputs.output;
    for (const int64_t rows : batches) {
      Inputs batch = alone;
      batch.shape = {rows, width};
      batch.input = make_inputs(norm(rows).get()).input;
      std::copy(alone.input.begin(), alone.input.end(), batch.input.end() - width);
      const Values output = run(norm(rows), batch, 1).outputs.output;
      EXPECT_TRUE(same_bits({output.end() - width, output.end()}, bits)) << rows << " rows of " << width;
    }
  };
  check(4096, {2, 255, 1024});
  check(99, {2, 255});  // The last row begins at another alignment.
  check(70001, {2, 7});
}

TEST_P(HardInput, ShufflesStayWithinLiveLanes) {
  for (size_t bit = 1; bit < 128; bit *= 2) {
    expect(
        unscaled_fwht({1, 128}), [bit](size_t index) { return index == bit ? 1 : 0; },
        [bit](size_t index) { return (index & bit) != 0 ? -1 : 1; });
  }
}

TEST_P(HardInput, SmallestTransformsInPlace) {
  expect(unscaled_fwht({1, 1}).in_place(), cycle({5}), cycle({5}));
  expect(unscaled_fwht({1, 2}).in_place(), cycle({3, 1}), cycle({4, 2}));
  expect(unscaled_fwht({1, 8}).in_place(), cycle({1, 2, 3, 4, 5, 6, 7, 8}),
         cycle({36, -4, -8, 0, -16, 0, 0, 0}));
}

TEST_P(HardInput, MatricesAreOrthogonal) {
  for (const int order : {12, 20, 28, 40}) {
    SCOPED_TRACE(order);
    const auto size = static_cast<size_t>(order);
    const CaseBuilder layer = unscaled_fwht({order, order}).order(order);
    const Values h =
        run(layer, inputs_of(layer, [=](size_t index) { return index % (size + 1) == 0 ? 1 : 0; }))
            .outputs.output;
    bool symmetric = true;
    for (size_t row = 0; row < size; ++row) {
      for (size_t other = 0; other < size; ++other) {
        double dot = 0;
        for (size_t column = 0; column < size; ++column)
          dot += h[row * size + column] * h[other * size + column];
        ASSERT_EQ(std::abs(h[row * size + other]), 1);
        ASSERT_EQ(dot, row == other ? order : 0);
        symmetric &= h[row * size + other] == h[other * size + row];
      }
    }
    EXPECT_EQ(symmetric, order == 12);
  }
}

}  // namespace
}  // namespace vknorm::testing
