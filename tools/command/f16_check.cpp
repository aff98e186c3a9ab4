#include "command/f16_check.h"

#include <algorithm>
#include <cmath>
#include <sstream>
#include <utility>

#include "base/errors.h"
#include "vknorm/host.h"

namespace vknorm::command {
namespace {

using Floats = std::vector<float>;

constexpr float kLeastSubnormal = 0x1p-24F;
constexpr float kLeastNormal = 0x1p-14F;
constexpr float kGreatest = 65504;

/// At both ends of every binade: an f16, the tie above it, and the floats on either side of that.
Floats hard_values() {
  Floats values;
  for (int exponent = 0; exponent < 31; ++exponent) {
    const float step = std::ldexp(kLeastSubnormal, std::max(exponent - 1, 0));
    for (const int fraction : {0, 1, 1022, 1023}) {
      const float exact = step * static_cast<float>(fraction + (exponent > 0 ? 1024 : 0));
      const float tie = exact + step / 2;
      values.insert(values.end(), {exact, std::nextafter(tie, 0.0F), tie, std::nextafter(tie, 2 * tie)});
    }
  }
  for (int exponent = 16; exponent < 32; ++exponent) values.push_back(std::ldexp(1.0F, exponent));
  for (const float value : Floats(values)) values.push_back(-value);
  return values;
}

HostTensor row_of(DType type, const Floats& values) {
  return {type, {std::ssize(values)}, encode(type, values.data(), values.size())};
}

/// Adds a fault unless `got` is `given` in f16, apart from flushed subnormals. Returns whether there are any.
bool compare(const std::string& what, const Floats& given, const Floats& got,
             std::vector<std::string>& faults) {
  const auto flushed = [&](size_t at) { return got[at] == 0 && std::abs(given[at]) < kLeastNormal; };
  bool flushes = false;
  for (size_t at = 0; at < given.size(); ++at)
    flushes |= flushed(at) && std::abs(given[at]) >= kLeastSubnormal;

  const Floats right = decode(row_of(DType::f16, given));
  std::vector<size_t> wrong;
  for (size_t at = 0; at < given.size(); ++at) {
    if (got[at] != right[at] && !(flushes && flushed(at))) wrong.push_back(at);
  }
  if (wrong.empty()) return flushes;
  std::ostringstream text;
  text.precision(9);
  text << wrong.size() << " of the " << given.size() << " " << what << " are wrong";
  for (const size_t at : {wrong.front(), wrong.back()}) {
    text << "; " << given[at] << " became " << got[at] << " instead of " << right[at];
  }
  faults.push_back(text.str());
  return flushes;
}

}  // namespace

Status judge_f16(const std::string& route, const Conversion& convert, F16Findings& findings) {
  const Floats values = hard_values();
  const Result<Floats> written = convert(DType::f32, DType::f16, values);
  VKNORM_TRY(written.status());
  findings.flushes_results |= compare("f16 results of " + route, values, *written, findings.faults);

  Floats halves = decode(row_of(DType::f16, values));
  for (float& half : halves) half = std::clamp(half, -kGreatest, kGreatest);
  const Result<Floats> read = convert(DType::f16, DType::f32, halves);
  VKNORM_TRY(read.status());
  findings.flushes_inputs |= compare("f16 inputs of " + route, halves, *read, findings.faults);
  return {};
}

Result<F16Findings> check_f16(const std::shared_ptr<Device>& device) {
  using Call = HostCall (*)(const HostTensor& values, const HostTensor& zeros, DType to);
  struct Route {
    const char* name;
    Layer layer;
    Call call;
  };
  Route routes[] = {
      {"a norm", LayerNorm(),
       [](const HostTensor& values, const HostTensor& zeros, DType to) {
         return HostCall{.input = zeros, .bias = values, .output_type = to};
       }},
      {"a stored sum", RMSNorm(),
       [](const HostTensor& values, const HostTensor& zeros, DType to) {
         return HostCall{.input = zeros, .residual = values, .sum_type = to};
       }},
      {"an FWHT", FWHT({.block = 1}),
       [](const HostTensor& values, const HostTensor& /*zeros*/, DType to) {
         return HostCall{.input = values, .output_type = to};
       }},
  };
  F16Findings findings;
  for (Route& route : routes) {
    VKNORM_TRY(route.layer.create_pipeline(device));
    const auto convert = [&](DType from, DType to, const Floats& values) -> Result<Floats> {
      const HostCall call = route.call(row_of(from, values), row_of(from, Floats(values.size())), to);
      const Result<HostResults> results = run(*device, route.layer, call);
      VKNORM_TRY(results.status());
      return decode(results->sum.value_or(results->output));
    };
    VKNORM_TRY(judge_f16(route.name, convert, findings));
  }
  return findings;
}

Result<conformance::Report> run_as_promised(Device& device, conformance::Case c, const F16Findings& f16) {
  conformance::Inputs inputs = make_inputs(c);
  const auto flush = [&](std::string_view name, DType type, const Dims& shape) {
    if (!f16.flushes_inputs || type != DType::f16) return;
    conformance::Values values = inputs.get(name);
    std::ranges::replace_if(
        values, [](double value) { return std::abs(value) < kLeastNormal; }, 0);
    inputs.set(name, shape, std::move(values));
  };
  flush("input", c.input.type, c.shape);
  for (const OperandKind& kind : kOperands) {
    if (kind.given != nullptr && c.has(kind.name)) {
      flush(kind.name, c.operands.at(kind.name).storage.type, c.shape_of(kind));
    }
  }
  c.flushed_results = f16.flushes_results;
  return run_case(device, c, inputs);
}

}  // namespace vknorm::command
