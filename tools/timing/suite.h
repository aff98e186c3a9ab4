// Benchmark cases, from a CSV file with the columns name, op, shape, groups and perhaps variant.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "conformance/reference.h"
#include "vknorm/status.h"
#include "vknorm/tensor.h"

namespace vknorm::bench {

/// docs/performance.md describes them. Those up to `fused` are the usual ones. From `over_channels` on, a row
/// norm or softmax is over the channels of an image, and the rest are the layouts that ncnn gives images.
enum class Variant {
  plain,
  no_subgroups,
  pack4,
  channels_last,
  fused,
  rotated,
  gated,
  int8,
  rope,
  given,
  over_channels,
  image,
  hwc,
  to_hwc,
  from_hwc,
  to_tokens,
  hwc_to_tokens
};
inline constexpr std::array kVariantNames = {
    "plain", "no-subgroups", "pack4",    "channels-last", "fused",         "rotated",
    "gated", "int8",         "rope",     "given",         "over-channels", "image",
    "hwc",   "to-hwc",       "from-hwc", "to-tokens",     "hwc-to-tokens"};

struct SuiteCase {
  std::string name;
  conformance::Op op = conformance::Op::layernorm;
  Dims shape;
  int64_t groups = 1;                             ///< Of a GroupNorm.
  std::optional<Variant> variant = std::nullopt;  ///< The only one that it is meant for.
};

/// Other columns are ignored. Takes quoted fields, CRLF and a byte order mark, as spreadsheets save them.
Result<std::vector<SuiteCase>> read_suite(const std::string& path);

/// The cases of benchmark/suite.csv, and of benchmark/operators.csv.
std::vector<SuiteCase> standard_suite();
std::vector<SuiteCase> operator_suite();

/// The case with its batch, then its other free axes, halved until it has about `max_elements`.
SuiteCase shrunk(SuiteCase suite_case, int64_t max_elements);

}  // namespace vknorm::bench
