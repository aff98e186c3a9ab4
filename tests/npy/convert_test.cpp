#include <gtest/gtest.h>

#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>

#include "vknorm/host.h"

namespace vknorm::testing {
namespace {

template <typename Value>
uint16_t bits_of(DType type, Value value) {
  uint16_t bits = 0;
  std::memcpy(&bits, encode(type, &value, 1).data(), sizeof(bits));
  return bits;
}

float value_of(DType type, uint16_t bits) {
  return decode(type, &bits, 1)[0];
}

constexpr double kInfinity = std::numeric_limits<double>::infinity();

TEST(Convert, DecodesKnownValues) {
  EXPECT_EQ(value_of(DType::f16, 0x3c00), 1);
  EXPECT_EQ(value_of(DType::f16, 0xc100), -2.5);
  EXPECT_EQ(value_of(DType::f16, 0x7bff), 65504);
  EXPECT_EQ(value_of(DType::f16, 0x0001), 0x1p-24);
  EXPECT_EQ(value_of(DType::f16, 0x0400), 0x1p-14);
  EXPECT_EQ(value_of(DType::f16, 0xfc00), -kInfinity);
  EXPECT_TRUE(std::signbit(value_of(DType::f16, 0x8000)));
  EXPECT_EQ(value_of(DType::bf16, 0x3fc0), 1.5);
  EXPECT_EQ(value_of(DType::bf16, 0x0001), 0x1p-133);
}

// Just beside a tie is also where a double rounded by way of float would go wrong.
TEST(Convert, RoundsEveryValueAndTieToNearestEven) {
  for (const DType type : {DType::f16, DType::bf16}) {
    const uint16_t infinity = bits_of(type, kInfinity);
    ASSERT_EQ(infinity, type == DType::f16 ? 0x7c00 : 0x7f80);
    for (uint16_t bits = 0; bits < infinity; ++bits) {
      const double value = value_of(type, bits);
      const double step =
          bits + 1 < infinity ? value_of(type, bits + 1) - value : value - value_of(type, bits - 1);
      const double tie = value + step / 2;
      ASSERT_EQ(bits_of(type, value), bits);
      ASSERT_EQ(bits_of(type, static_cast<float>(-value)), bits | 0x8000);
      ASSERT_EQ(bits_of(type, tie), bits + bits % 2);
      ASSERT_EQ(bits_of(type, std::nextafter(tie, 0.0)), bits);
      ASSERT_EQ(bits_of(type, std::nextafter(tie, kInfinity)), bits + 1);
    }
  }
}

TEST(Convert, KeepsNanAndSaturatesToInfinityAndZero) {
  for (const DType type : {DType::f16, DType::bf16}) {
    EXPECT_TRUE(std::isnan(value_of(type, bits_of(type, std::nan("")))));
    EXPECT_EQ(value_of(type, bits_of(type, -1e300)), -kInfinity);
    EXPECT_EQ(bits_of(type, 1e-300), 0);
    EXPECT_EQ(bits_of(type, -std::numeric_limits<double>::denorm_min()), 0x8000);
  }
}

}  // namespace
}  // namespace vknorm::testing
