#pragma once

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <vector>

#include <paramdict.h>

#include "base/errors.h"

namespace vknorm::plugin {

/// Ids from here on are not a layer's own: they are its shape hints and its feature mask.
constexpr int kOwnParamIds = 30;

/// Why a layer must be left to ncnn if it has a parameter that is not `known`, or else an empty string. ncnn
/// keeps adding parameters that change what a layer does.
inline std::string unknown_parameter(const ncnn::ParamDict& dictionary, const std::vector<int>& known) {
  for (int id = 0; id < kOwnParamIds; ++id) {
    if (dictionary.type(id) != 0 && std::ranges::count(known, id) == 0)
      return concat("it has the parameter ", id, ", which vknorm does not know");
  }
  return {};
}

/// A layer's parameters as the numbers that were meant. Given the other type than it is asked for,
/// ParamDict::get returns the default or the raw bits, depending on the release.
class Params {
 public:
  explicit Params(const ncnn::ParamDict& dictionary) : typed_(dictionary) {}

  int whole(int id, int absent) {
    // Bits from 2^29 on are no size that a blob can have, and are all floats of ordinary size.
    const double value = read(id, 1 << 29).value_or(absent);
    const bool fits = value == std::trunc(value) && std::abs(value) <= INT32_MAX;
    if (!fits) status_ = invalid("parameter ", id, " must be a whole number, but is ", value);
    typed_.set(id, fits ? static_cast<int>(value) : absent);
    return typed_.get(id, absent);
  }

  /// For a float of ncnn's own layers, to which the bits in a binary file are a float's, however small.
  float real(int id, float absent) {
    typed_.set(id, static_cast<float>(read(id, 0).value_or(absent)));
    return typed_.get(id, absent);
  }

  /// For a float that is never subnormal. The bits of small integers are those, or NaNs.
  std::optional<float> number(int id) { return std::optional<float>(read(id, 1 << 22)); }

  /// An error if anything read so far was not such a number.
  const Status& status() const { return status_; }

  /// With what `whole` and `real` have returned, in their types.
  const ncnn::ParamDict& typed() const { return typed_; }

 private:
  /// A binary file does not say which type its bits have. They are an integer if that is under `limit` in
  /// size.
  std::optional<double> read(int id, int limit) {
    enum Type { kAbsent, kUntyped, kInteger, kFloat };
    const int type = typed_.type(id);
    if (type == kAbsent) return std::nullopt;
    const int integer = typed_.get(id, 0);
    if (type == kInteger || (type == kUntyped && std::llabs(integer) < limit)) return integer;
    if (type <= kFloat && std::isfinite(typed_.get(id, 0.0F))) return typed_.get(id, 0.0F);
    status_ = invalid("parameter ", id, " must be one finite number");
    return std::nullopt;
  }

  ncnn::ParamDict typed_;
  Status status_;
};

}  // namespace vknorm::plugin
