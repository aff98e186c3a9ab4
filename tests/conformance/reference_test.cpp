// The reference judges everything else, so it is itself held to figures that PyTorch and NumPy gave in
// float64.
#include <gtest/gtest.h>

#include <cmath>
#include <map>

#include "conformance/reference.h"

namespace vknorm::conformance {
namespace {

const Values kX = {3, -1, 4, 1, -5, 9, 2, -6, 5, 3, -5, 8};
const Values kWeight = {1, 2, -1};
const Values kBias = {0.5, 0, -0.5};

void expect_near(const Values& got, const Values& expected) {
  ASSERT_EQ(got.size(), expected.size());
  for (size_t index = 0; index < got.size(); ++index) EXPECT_NEAR(got[index], expected[index], 1e-7) << index;
}

TEST(Reference, RmsNormOverTwoAxes) {
  expect_near(reference({.op = Op::rmsnorm, .axis = -2}, {{2, 2, 3}, kX}).output,
              {0.6371929, -0.2123976, 0.8495906, 0.2123976, -1.0619882, 1.9115788, 0.3837176, -1.1511529,
               0.9592940, 0.5755764, -0.9592940, 1.5348705});
}

TEST(Reference, GroupNorm) {
  expect_near(
      reference({.op = Op::groupnorm, .groups = 2}, {{1, 4, 3}, kX, {1, 2, -1, 0.5}, {0.5, 0, -0.5, 1}})
          .output,
      {0.7690318, -0.1533629, 0.9996305, -0.3843311, -3.1515152, 3.3052476, -0.6640446, 0.9107840, -1.2546054,
       1.1804491, 0.3930348, 1.6725831});
}

TEST(Reference, UnevenGroups) {
  expect_near(reference({.op = Op::groupnorm, .groups = 2, .uneven_groups = true}, {{1, 3, 4}, kX}).output,
              {0.4652734, -0.4105353, 0.6842255, 0.0273690, -1.2863440, 1.7789864, 0.2463212, -1.5052962,
               0.4672566, 0.0519174, -1.6094395, 1.0902654});
}

TEST(Reference, ChannelsLast) {
  expect_near(
      reference({.op = Op::instancenorm, .channels_last = true}, {{2, 2, 3}, kX, kWeight, kBias}).output,
      {1.4999950, 1.9999975, 0.4999992, -0.4999950, -1.9999975, -1.4999992, -0.4999800, -1.9999600, 0.4999978,
       1.4999800, 1.9999600, -1.4999978});
}

TEST(Reference, OverChannels) {
  expect_near(reference({.over_channels = true}, {{2, 3, 2}, kX, kWeight, kBias}).output,
              {1.0793239, -0.4258199, 1.6552113, -0.9258199, 0.9069296, -1.8887298, 0.8182228, -0.8235011,
               2.0684483, 0.4603482, 0.8524470, -1.5933270});
}

TEST(Reference, Activations) {
  const auto after = [](Activation kind) {
    return reference({.activation = kind}, {{4}, {3, -1, 4, 1}}).output;
  };
  expect_near(after(Activation::silu), {0.4278152, -0.2760691, 0.8945355, -0.1576251});
  expect_near(after(Activation::gelu), {0.4832987, -0.1089252, 1.0303226, -0.1359401});
  expect_near(after(Activation::gelu_tanh), {0.4832552, -0.1091549, 1.0301158, -0.1359469});
  expect_near(after(Activation::relu), {0.6509437, 0, 1.1716986, 0});
}

TEST(Reference, FusionOrder) {
  const Outputs outputs = reference(
      {.eps = 0.5F, .weight_offset = 1, .activation = Activation::silu, .rotate = 2},
      {.shape = {2, 3, 2},
       .input = kX,
       .weight = {1, 2},
       .bias = {0.5, 0},
       .residual = {4, -2.5, 1.5, 2.5, -3, 1, 4.5, -2.5, 0.5, 2, -0.5, 1.5},
       .broadcasts = {{"mod_scale", {{2, 1, 2}, {0.5, -0.25, 0, 1}}}, {"mod_shift", {{3, 1}, {1, 0, -1}}}}});
  expect_near(outputs.output, {3.1136363, 3.5070729, 1.9952515, 2.3522079, 0.5958896, -0.7684891, 2.3714811,
                               2.4198110, 0.4604866, 0.7976434, 3.3579171, -3.6273580});
  expect_near(outputs.sum, {7, -3.5, 5.5, 3.5, -8, 10, 6.5, -8.5, 5.5, 5, -5.5, 9.5});
  expect_near(outputs.mean, {1.75, 4.5, 1, -1, 5.25, 2});
  expect_near(outputs.rstd, {0.1887717, 0.8164966, 0.1107698, 0.1327447, 1.3333333, 0.1327447});
}

TEST(Reference, HadamardMatricesTimesTheSquares) {
  const std::map<int, Values> products = {
      {12, {642, -80, 30, -28, -314, -44, -58, -116, 278, -204, 14, -268}},
      {20, {66,  204, 254, 316, 490, -62,   -352,  -22,   328,   58,
            532, 642, 532, 402, 492, -1768, -1622, -1572, -1518, -1360}},
      {28,
       {-1632, -1306, -1164, -1206, -1236, -1058, -672,  -1064, -866,  -1488, -914,  -320,  -938,  -752,
        -1206, -644,  -650,  -1084, -1554, -1612, -1062, -3622, -4012, -3598, -3360, -3102, -2628, -2974}},
      {40, {-21256, 2564, 1056, 2744, 4512, 3092, 1600,  36,    -1600, -40,   -1668, -100,  -1720, -144,
            1512,   3248, 5064, 3692, 2248, 4000, 15520, -1680, -960,  -1760, -2560, -1840, -1120, -400,
            320,    -480, 240,  -560, 160,  -640, -1440, -2240, -3040, -2320, -1600, -2400}}};
  for (const auto& [order, product] : products) {
    // The order is the slow index: with (0, square) for each square, (p, -p) comes for each product p.
    Values squares;
    Values expected;
    for (int index = 0; index < order; ++index) {
      squares.insert(squares.end(), {0, std::pow(index + 1, 2)});
      expected.insert(expected.end(), {product[index], -product[index]});
    }
    EXPECT_EQ(reference({.op = Op::fwht, .scale = 1, .order = order}, {{int64_t{2} * order}, squares}).output,
              expected);
  }
}

TEST(Reference, SignsComeFirstAndBlocksAreIndependent) {
  expect_near(reference({.op = Op::fwht, .block = 4},
                        {.shape = {8}, .input = {1, 2, 3, 4, 5, 6, 7, 8}, .signs = {1, -1, 1, 1, 1, 1, 1, 1}})
                  .output,
              {3, 1, -4, 2, 13, -1, -2, 0});
}

TEST(Reference, InverseUndoesTheTransform) {
  Inputs inputs{.shape = {40}};
  for (int index = 0; index < 40; ++index) {
    inputs.input.push_back(index * index % 11);
    inputs.signs.push_back(index % 3 == 0 ? -1 : 1);
  }
  const Values original = inputs.input;
  inputs.input = reference({.op = Op::fwht, .order = 20}, inputs).output;
  expect_near(reference({.op = Op::fwht, .order = 20, .inverse = true}, inputs).output, original);
}

TEST(Reference, InfinityChangesOnlyItsOwnRow) {
  const Inputs inputs = {{2, 2}, {INFINITY, 1, 2, -2}};
  const Values rms = reference({.op = Op::rmsnorm, .eps = 0}, inputs).output;
  EXPECT_TRUE(std::isnan(rms[0]));
  expect_near({rms[1], rms[2], rms[3]}, {0, 1, -1});
  const Values centred = reference({.eps = 0}, inputs).output;
  EXPECT_TRUE(std::isnan(centred[0]) && std::isnan(centred[1]));
  expect_near({centred[2], centred[3]}, {1, -1});
  EXPECT_EQ(reference({.op = Op::fwht, .scale = 1}, inputs).output, Values({INFINITY, INFINITY, 0, 4}));
}

}  // namespace
}  // namespace vknorm::conformance
