#include "named_parameters.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <span>
#include <sstream>

#include <gtest/gtest.h>

namespace vknorm::test {
namespace {

struct Row {
  std::string_view key;
  const char* words;
};

// clang-format off
/// Each layer's parameters in the order of their ids. A list ends in [], and _ skips an id.
constexpr auto kParameters = std::to_array<Row>({
    {"BatchNorm", "channels eps"},
    {"Bias", "channels"},
    {"BinaryOp", "op with_scalar scalar"},
    {"Cast", "from to"},
    {"CELU", "alpha"},
    {"Clip", "min max"},
    {"Concat", "axis"},
    {"Crop", "_ _ _ _ _ _ _ _ _ starts[] ends[] axes[]"},
    {"Dropout", "scale"},
    {"Eltwise", "op factors[]"},
    {"ELU", "alpha"},
    {"Exp", "base scale shift"},
    {"ExpandDims", "_ _ _ axes[]"},
    {"FWHT", "scale block order inverse signs"},
    {"GELU", "fast"},
    {"GLU", "axis"},
    {"GroupNorm", "groups channels eps affine"},
    {"HardSigmoid", "alpha beta"},
    {"HardSwish", "alpha beta"},
    {"InstanceNorm", "channels eps affine"},
    {"LayerNorm", "size eps affine"},
    {"Log", "base scale shift"},
    {"MatMul", "transposes_second"},
    {"MemoryData", "w h c _ _ _ _ _ _ _ _ d"},
    {"MVN", "variance across_channels eps"},
    {"Normalize", "across_pixels shared_scale eps scales across_channels _ _ _ _ eps_mode"},
    {"Padding", "top bottom left right fill value channel_values front behind"},
    {"Permute", "order"},
    {"Pooling", "op kernel _ _ global"},
    {"Power", "exponent scale shift"},
    {"PReLU", "slopes"},
    {"Quantize", "scales"},
    {"Reduction", "op all factor axes[] keep_axes new_axes"},
    {"ReLU", "slope"},
    {"Reshape", "w h c _ _ _ sizes _ _ _ _ d"},
    {"RMSNorm", "size eps affine"},
    {"RotaryEmbed", "interleaved"},
    {"Scale", "channels bias"},
    {"SDPA", "_ _ _ _ _ has_mask _ kv_cache"},
    {"Shrink", "bias threshold"},
    {"Slice", "lengths[] axis cuts[]"},
    {"Softmax", "axis new_axes"},
    {"Squeeze", "w h c axes[]"},
    {"Threshold", "threshold"},
    {"Tile", "axis copies repeats[]"},
    {"UnaryOp", "op"},
});

/// The values that have names, in the order of their numbers.
constexpr auto kValues = std::to_array<Row>({
    {"BinaryOp op", "add sub mul div max min pow rsub rdiv rpow atan2 ratan2 fmod rfmod logaddexp floor_divide"},
    {"Cast from", "_ f32 f16"},
    {"Cast to", "_ f32 f16"},
    {"Eltwise op", "product sum max"},
    {"Padding fill", "constant replicate reflect"},
    {"Pooling op", "max mean"},
    {"Reduction op", "sum _ sumsq mean max _ _ _ l2"},
    {"UnaryOp op", "abs neg floor ceil square sqrt rsqrt exp log sin cos tan asin acos atan recip"},
});
// clang-format on

/// Where `word` is among the words of that row of the table, or -1.
int position_in(std::span<const Row> table, const std::string& key, const std::string& word) {
  const auto row = std::ranges::find(table, key, &Row::key);
  std::istringstream words(row != table.end() ? row->words : "");
  int position = 0;
  for (std::string each; words >> each; ++position) {
    if (each == word) return position;
  }
  return -1;
}

std::string with_id(const std::string& type, const std::string& name, const std::string& value) {
  constexpr int kShapeHints = 30;
  constexpr int kFeatureMask = 31;
  constexpr int kFirstListId = -23300;
  const int list = name == "hints" ? kShapeHints : position_in(kParameters, type, name + "[]");
  if (list >= 0)
    return std::to_string(kFirstListId - list) + "=" + std::to_string(std::ranges::count(value, ',') + 1) +
           "," + value;
  const int id = name == "feature_mask" ? kFeatureMask : position_in(kParameters, type, name);
  EXPECT_GE(id, 0) << type << " has no parameter " << name;
  const int number = position_in(kValues, type + " " + name, value);
  return std::to_string(id) + "=" + (number >= 0 ? std::to_string(number) : value);
}

}  // namespace

std::string with_ids(const std::string& line) {
  std::istringstream words(line);
  std::string type;
  words >> type;
  std::string result = type;
  for (std::string word; words >> word;) {
    const size_t equals = word.find('=');
    const bool is_named = equals != std::string::npos && std::isalpha(word[0]) != 0;
    result += " " + (is_named ? with_id(type, word.substr(0, equals), word.substr(equals + 1)) : word);
  }
  return result;
}

}  // namespace vknorm::test
