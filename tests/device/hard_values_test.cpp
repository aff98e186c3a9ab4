// Hard inputs: values that strain the arithmetic, and sizes that strain the reduction.
#include <bit>
#include <cmath>

#include "device/hard_input.h"

namespace vknorm::testing {
namespace {

CaseBuilder rms(const Dims& shape) {
  return rmsnorm(shape).eps(1e-6F);
}

TEST_P(HardInput, SquaresOverflowFp16) {
  expect(layernorm({1, 768}).type(f16), first(1, 800, 0), first(1, 27.6948, -0.036108));
}

TEST_P(HardInput, SumsOutgrowFp16) {
  expect(rms({1, 256}).type(f16), cycle({20}), cycle({1}));
  expect(instancenorm({1, 1, 256, 256}).type(f16), cycle({1, 3}), cycle({-0.999995, 0.999995}));
}

TEST_P(HardInput, ReciprocalOfTheCountIsBelowFp16) {
  expect(groupnorm({1, 64, 64, 64}, 4).type(f16), cycle({0.5, 1.5}), cycle({-0.99998, 0.99998}));
}

TEST_P(HardInput, ResidualSumLeavesFp16Range) {
  const CaseBuilder norm = rms({1, 64}).type(f16).residual();
  Inputs inputs = inputs_of(norm, cycle({40000}));
  inputs.residual = inputs.input;
  expect(norm, inputs, cycle({1}));
  const Values sum = expect(norm.sum({f32}), inputs, cycle({1})).outputs.sum;
  ASSERT_FALSE(sum.empty());
  EXPECT_EQ(sum, Values(sum.size(), 80000));
}

// The promise allows a whole last place, and so would let truncation pass.
TEST_P(HardInput, Bf16IsRoundedToNearestEven) {
  Values input;
  Values nearest;
  for (const uint32_t high : {0x3f80U, 0x3f81U, 0x3fffU, 0xc2feU, 0xc2ffU, 0x1001U, 0x7f7dU, 0xff7eU}) {
    for (const uint32_t low : {0U, 1U, 0x7f80U, 0x7fffU, 0x8000U, 0x8001U, 0x8080U, 0xffffU}) {
      const bool up = low > 0x8000 || (low == 0x8000 && high % 2 == 1);
      input.push_back(std::bit_cast<float>(high << 16 | low));
      nearest.push_back(std::bit_cast<float>((high + (up ? 1 : 0)) << 16));
    }
  }
  const CaseBuilder identity = fwht({4, 16}).block(1).types(f32, bf16);
  EXPECT_EQ(run(identity, inputs_of(identity, cycle(input))).outputs.output, nearest);
}

TEST_P(HardInput, Bf16OfANormIsTheNearest) {
  const CaseBuilder norm = rms({4, 4}).types(f32, bf16);
  Inputs inputs = inputs_of(norm, cycle({0}));
  inputs.bias = {0x1.00fffep0, 0x1.010002p0, -0x1.02fffep5, -0x1.ff0002p5};
  const Values got = run(norm.with_bias(), inputs).outputs.output;
  EXPECT_EQ(Values(got.begin(), got.begin() + 4), Values({1, 0x1.02p0, -0x1.02p5, -64}));
}

TEST_P(HardInput, LargeValues) {
  expect(rms({1, 128}), first(64, 7e9, 0), first(64, 1.414214, 0));
}

TEST_P(HardInput, LargeMeanWithSmallSpread) {
  expect(layernorm({1, 4}), cycle({40000, 40001, 40002, 40003}),
         cycle({-1.341635, -0.447212, 0.447212, 1.341635}));
}

TEST_P(HardInput, OutlierThatMakesABadShift) {
  const CaseBuilder norm = layernorm({1, 1 << 20}).without_weights().data(Data::outlier);
  const Inputs inputs = make_inputs(norm.get());
  ASSERT_EQ(inputs.input[0], 33000);
  run(norm, inputs);
}

TEST_P(HardInput, ConstantRows) {
  for (const size_t width : {1, 3, 7, 96, 1000, 5000}) {
    const CaseBuilder rows = layernorm({4, static_cast<int64_t>(width)}).eps(1e-12F);
    const CaseBuilder norm = width > 1000 ? rows.split() : rows;
    const Pattern constants = cycle({0.1, 1234, 1e7, 10000.1});
    Inputs inputs = inputs_of(norm, [&](size_t index) { return constants(index / width); });
    inputs.bias.assign(width, 0.25);
    expect(norm, inputs, cycle({0.25}));
  }
}

TEST_P(HardInput, EpsIsNeitherLostNorBakedIn) {
  const Pattern input = cycle({std::ldexp(1.0, -10)});
  expect(rmsnorm({1, 8}).eps(1e-6F), input, cycle({0.698673}));
  expect(rmsnorm({1, 8}).eps(1e-5F), input, cycle({0.295067}));
  expect(rmsnorm({1, 8}).eps(0), input, cycle({1}));
}

TEST_P(HardInput, PartialLastSubgroup) {
  expect(rms({1, 33}), first(32, 1, 10), first(32, 0.5, 5));
  for (size_t width = 1; width <= 300 && !HasFailure(); ++width) {
    const double root = std::sqrt((static_cast<double>(width) + 99) / static_cast<double>(width));
    const CaseBuilder norm = rms({1, static_cast<int64_t>(width)});
    expect(norm, inputs_of(norm, first(width - 1, 1, 10)), first(width - 1, 1 / root, 10 / root), 1);
  }
}

TEST_P(HardInput, GroupsEndWhereTheyShould) {
  const Pattern input = [](size_t index) {
    const size_t group = index / 90;
    return 100 * static_cast<double>(group) + (index % 2 == 0 ? -1 : 1);
  };
  expect(groupnorm({1, 64, 5, 9}, 32), input, cycle({-0.999995, 0.999995}));
}

TEST_P(HardInput, GroupsSplitAPackOfFour) {
  const Pattern channel = [](size_t index) { return std::floor(static_cast<double>(index) / 4); };
  const Pattern by_channel = cycle({-1.224736, 0, 1.224736});
  expect(groupnorm({1, 12, 2, 2}, 4), channel, [&](size_t index) { return by_channel(index / 4); });
}

TEST_P(HardInput, PaddingIsNotCounted) {
  expect(groupnorm({1, 4, 1, 3}, 2).layout(padded(1, 1)), cycle({1, 2, 3}), cycle({-1.224736, 0, 1.224736}));
}

TEST_P(HardInput, WeightAndBiasAreEachOptional) {
  const auto check = [](const Values& weight, const Values& bias, const Values& expected) {
    CaseBuilder norm = layernorm({1, 4});
    if (weight.empty()) norm = norm.without("weight");
    if (bias.empty()) norm = norm.without("bias");
    expect(norm, Inputs{{1, 4}, {1, 3, 1, 3}, weight, bias}, cycle(expected));
  };
  check({}, {}, {-0.999995, 0.999995, -0.999995, 0.999995});
  check({1, 2, 3, 4}, {}, {-0.999995, 1.99999, -2.999985, 3.99998});
  check({}, {4, 3, 2, 1}, {3.000005, 3.999995, 1.000005, 1.999995});
  check({1, 2, 3, 4}, {4, 3, 2, 1}, {3.000005, 4.99999, -0.999985, 4.99998});
}

TEST_P(HardInput, MisalignedViews) {
  const Values of_eight = {-1.527524, -1.091088, -0.654653, -0.218218,
                           0.218218,  0.654653,  1.091088,  1.527524};
  const Values of_seven = {-1.499998, -0.999999, -0.499999, 0, 0.499999, 0.999999, 1.499998};
  for (const Values& expected : {of_eight, of_seven}) {
    const auto width = static_cast<int64_t>(expected.size());
    for (const int shift : {1, 2, 3}) {
      const CaseBuilder norm = layernorm({3, width})
                                   .layouts(shifted(shift), range_shifted(shift % 3 + 1))
                                   .runtime_weights({f32, shifted(4 - shift)}, {f32, range_shifted(shift)});
      expect(
          norm, [](size_t index) { return static_cast<double>(index); }, cycle(expected));
    }
  }
}

TEST_P(HardInput, StridedRows) {
  expect(rms({3, 512}).layout(padded(0, 576 - 512)), cycle({3, 4}), cycle({0.848528, 1.131371}));
}

}  // namespace
}  // namespace vknorm::testing
