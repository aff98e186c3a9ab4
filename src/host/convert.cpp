#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "vknorm/host.h"

namespace vknorm {
namespace {

constexpr int kF16FractionBits = 10;
constexpr int kBf16FractionBits = 7;

/// Rounds to the nearest value of a 16-bit format, ties to even. It works on the double's bits, because going
/// through float would round twice.
template <int kFractionBits>
uint16_t narrow(double value) {
  constexpr int kDoubleFractionBits = 52;
  constexpr int kDoubleBias = 1023;
  constexpr int kBias = (1 << (14 - kFractionBits)) - 1;
  constexpr uint64_t kInfinity = uint64_t{2 * kBias + 1} << kFractionBits;
  constexpr uint64_t kLeadingOne = uint64_t{1} << kDoubleFractionBits;

  const auto bits = std::bit_cast<uint64_t>(value);
  const uint64_t sign = bits >> 63 << 15;
  if (std::isnan(value)) return static_cast<uint16_t>(sign | kInfinity | 1U << (kFractionBits - 1));

  const int exponent = static_cast<int>(bits >> kDoubleFractionBits & 0x7ff) - kDoubleBias + kBias;
  const int dropped = std::min(kDoubleFractionBits - kFractionBits + std::max(1 - exponent, 0), 63);
  const uint64_t significand = (bits & (kLeadingOne - 1)) | kLeadingOne;
  const uint64_t odd = significand >> dropped & 1;
  const uint64_t rounded = (significand + (uint64_t{1} << (dropped - 1)) - 1 + odd) >> dropped;
  // `rounded` still has its leading one. Adding it, and not or-ing it, lets that bit and any carry from the
  // rounding raise the exponent.
  const uint64_t magnitude = (static_cast<uint64_t>(std::max(exponent - 1, 0)) << kFractionBits) + rounded;
  return static_cast<uint16_t>(sign | std::min(magnitude, kInfinity));
}

float widen_f16(uint16_t bits) {
  const uint32_t magnitude = bits & 0x7fffU;
  const uint32_t rebias = magnitude >= 0x7c00U ? 255 - 31 : 127 - 15;
  const float value = magnitude < 0x400U ? static_cast<float>(magnitude) * 0x1p-24F
                                         : std::bit_cast<float>((magnitude << 13) + (rebias << 23));
  return std::bit_cast<float>(std::bit_cast<uint32_t>(value) | (bits & 0x8000U) << 16);
}

template <typename Stored, typename Value, typename Convert>
std::vector<std::byte> store_each(const Value* values, size_t count, Convert convert) {
  std::vector<std::byte> elements(count * sizeof(Stored));
  for (size_t index = 0; index < count; ++index) {
    const Stored element = convert(values[index]);
    std::memcpy(&elements[index * sizeof(Stored)], &element, sizeof(Stored));
  }
  return elements;
}

template <typename Stored, typename Convert>
std::vector<float> load_each(const void* elements, size_t count, Convert convert) {
  std::vector<float> values(count);
  for (size_t index = 0; index < count; ++index) {
    Stored element;
    std::memcpy(&element, static_cast<const std::byte*>(elements) + index * sizeof(Stored), sizeof(Stored));
    values[index] = convert(element);
  }
  return values;
}

template <typename Value>
std::vector<std::byte> encode_values(DType type, const Value* values, size_t count) {
  if (type == DType::f16) return store_each<uint16_t>(values, count, narrow<kF16FractionBits>);
  const auto narrow_i8 = [](double value) {
    return static_cast<int8_t>(std::lrint(std::fmin(std::fmax(value, -128), 127)));
  };
  if (type == DType::i8) return store_each<int8_t>(values, count, narrow_i8);
  if (type == DType::bf16) return store_each<uint16_t>(values, count, narrow<kBf16FractionBits>);
  return store_each<float>(values, count, [](Value value) { return static_cast<float>(value); });
}

}  // namespace

std::vector<std::byte> encode(DType type, const float* values, size_t count) {
  return encode_values(type, values, count);
}

std::vector<std::byte> encode(DType type, const double* values, size_t count) {
  return encode_values(type, values, count);
}

std::vector<float> decode(DType type, const void* elements, size_t count) {
  if (type == DType::f16) return load_each<uint16_t>(elements, count, widen_f16);
  if (type == DType::i8) return load_each<int8_t>(elements, count, [](float value) { return value; });
  const auto widen_bf16 = [](uint32_t bits) { return std::bit_cast<float>(bits << 16); };
  if (type == DType::bf16) return load_each<uint16_t>(elements, count, widen_bf16);
  return load_each<float>(elements, count, [](float value) { return value; });
}

}  // namespace vknorm
