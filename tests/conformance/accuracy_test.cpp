// The comparison accepts what the accuracy promise allows, and no more.
#include <gtest/gtest.h>

#include <cmath>

#include "conformance/accuracy.h"

namespace vknorm::conformance {
namespace {

bool norm_accepts(DType type, double got, double expected) {
  return compare_output(Op::layernorm, {1}, type, {got}, {expected}).ok();
}

TEST(Accuracy, NormBound) {
  EXPECT_TRUE(norm_accepts(DType::f32, 0.99e-5, 0));
  EXPECT_FALSE(norm_accepts(DType::f32, 1.01e-5, 0));
  EXPECT_TRUE(norm_accepts(DType::f32, -3 - 3.99e-5, -3));
  EXPECT_FALSE(norm_accepts(DType::f32, -3 - 4.01e-5, -3));
}

TEST(Accuracy, SixteenBitsAddOneUnitInTheLastPlace) {
  EXPECT_TRUE(norm_accepts(DType::f16, 3 + 1.0 / 512 + 3.99e-5, 3));
  EXPECT_FALSE(norm_accepts(DType::f16, 3 + 1.0 / 512 + 4.01e-5, 3));
  EXPECT_TRUE(norm_accepts(DType::bf16, 3 + 1.0 / 64 + 3.99e-5, 3));
  EXPECT_FALSE(norm_accepts(DType::bf16, 3 + 1.0 / 64 + 4.01e-5, 3));
  EXPECT_FALSE(norm_accepts(DType::f16, 1.01e-5, 0));
}

TEST(Accuracy, FwhtBoundFollowsEachRowsRmsAndLargestValue) {
  const Values expected = {200, 0, 0, 0, 2, 0, 0, 0};
  const auto compare = [&](const Values& got) {
    return compare_output(Op::fwht, {2, 4}, DType::f32, got, expected);
  };
  EXPECT_TRUE(compare({200, 1.019e-3, 0, 0, 2, 1.019e-5, 0, 0}).ok());
  const Comparison wrong = compare({200, 1.021e-3, 0, 0, 2, 2.04e-5, 0, 0});
  EXPECT_EQ(wrong.wrong, 2U);
  EXPECT_EQ(wrong.worst_index, 5U);
  EXPECT_NEAR(wrong.worst, 2, 1e-9);
}

TEST(Accuracy, ValuesThatAreMissingOrNotFiniteAreWrong) {
  EXPECT_FALSE(norm_accepts(DType::f32, NAN, 1));
  EXPECT_FALSE(norm_accepts(DType::f16, INFINITY, 65000));
  EXPECT_TRUE(norm_accepts(DType::f16, INFINITY, 80000));
  EXPECT_FALSE(compare_statistics({}, {1}).ok());
}

TEST(Accuracy, ValuesThatShouldNotBeFiniteAreChecked) {
  EXPECT_TRUE(norm_accepts(DType::f32, NAN, NAN));
  EXPECT_FALSE(norm_accepts(DType::f32, 0, NAN));
  EXPECT_FALSE(norm_accepts(DType::f16, INFINITY, NAN));
  EXPECT_TRUE(norm_accepts(DType::f32, -INFINITY, -INFINITY));
  EXPECT_FALSE(norm_accepts(DType::f32, INFINITY, -INFINITY));
  EXPECT_FALSE(norm_accepts(DType::f32, 3e38, INFINITY));
  EXPECT_FALSE(compare_output(Op::fwht, {2}, DType::f32, {INFINITY, 0}, {INFINITY, INFINITY}).ok());
  EXPECT_FALSE(compare_statistics({1}, {NAN}, {NAN}).ok());
  EXPECT_FALSE(compare_sum(DType::f32, {1}, {NAN}).ok());
}

TEST(Accuracy, StatisticsAreHeldToARelativeError) {
  const auto accepts = [](const char* name, double got) {
    const Outputs expected = {.mean = {1e-6}, .rstd = {1e-6}, .spread = {3e-6}};
    return compare_result(Op::layernorm, name, {}, {got}, expected).ok();
  };
  EXPECT_FALSE(accepts("rstd", 0));
  EXPECT_TRUE(accepts("rstd", 1e-6 + 0.99e-11));
  EXPECT_FALSE(accepts("rstd", 1e-6 + 1.01e-11));
  EXPECT_FALSE(accepts("mean", 0));
  EXPECT_TRUE(accepts("mean", 1e-6 + 3.99e-11));
  EXPECT_FALSE(accepts("mean", 1e-6 + 4.01e-11));
}

TEST(Accuracy, SumInF32IsExact) {
  EXPECT_TRUE(compare_sum(DType::f32, {1}, {1}).ok());
  EXPECT_FALSE(compare_sum(DType::f32, {std::nextafter(1.0F, 2.0F)}, {1}).ok());
}

}  // namespace
}  // namespace vknorm::conformance
