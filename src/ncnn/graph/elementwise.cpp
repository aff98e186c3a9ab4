#include "ncnn/graph/elementwise.h"

#include <bit>
#include <cmath>
#include <numbers>

namespace vknorm::plugin {
namespace {

using namespace shader;  // NOLINT(google-build-using-namespace)

Expression clamped(const Expression& x, float least, float most) {
  return step(kMinStep, step(kMaxStep, x, least), most);
}

Expression raised(const Expression& base, const Expression& exponent) {
  if (exponent.is(1)) return base;
  if (exponent.is(2)) return base * base;
  return exponent.is(3) ? base * base * base : step(kPowerStep, base, exponent);
}

/// a less the multiple of b that `rounding` chooses.
Expression rest_of_division(uint32_t rounding, const Expression& a, const Expression& b) {
  return a - step(rounding, step(kQuotientStep, a, b)) * b;
}

Expression log_of_sum_of_exponentials(const Expression& a, const Expression& b) {
  const Expression larger = commutative_step(kMaxStep, a, b);
  return larger + step(kSoftplusStep, commutative_step(kMinStep, a, b) - larger);
}

Expression hyperbolic(const Expression& x, float sign) {
  const Expression rising = step(kExpStep, x);
  return (step(kExpStep, x * -1) * sign + rising) * 0.5F;
}

Expression area_cosine(const Expression& x) {
  const Expression below = step(kSqrtStep, x - 1);
  return step(kLogStep, step(kSqrtStep, x + 1) * below + x);
}

Expression area_tangent(const Expression& x) {
  const Expression above = x + 1;
  return step(kLogStep, above / (x * -1 + 1)) * 0.5F;
}

/// GLSL leaves atan2(0, 0) undefined, where C gives 0.
constexpr float kOffOrigin = 1e-37F;

// clang-format off
/// In the order of BinaryOp's parameter.
constexpr auto kBinaryOps = std::to_array<Expression (*)(const Expression&, const Expression&)>({
    [](const Expression& a, const Expression& b) { return a + b; },
    [](const Expression& a, const Expression& b) { return a - b; },
    [](const Expression& a, const Expression& b) { return a * b; },
    [](const Expression& a, const Expression& b) { return a / b; },
    [](const Expression& a, const Expression& b) { return commutative_step(kMaxStep, a, b); },
    [](const Expression& a, const Expression& b) { return commutative_step(kMinStep, a, b); },
    raised,
    [](const Expression& a, const Expression& b) { return b - a; },
    [](const Expression& a, const Expression& b) { return b / a; },
    [](const Expression& a, const Expression& b) { return step(kPowerStep, b, a); },
    [](const Expression& a, const Expression& b) { return step(kAtan2Step, a, b + kOffOrigin); },
    [](const Expression& a, const Expression& b) { return step(kAtan2Step, b, a + kOffOrigin); },
    [](const Expression& a, const Expression& b) { return rest_of_division(kTruncStep, a, b); },
    [](const Expression& a, const Expression& b) { return rest_of_division(kTruncStep, b, a); },
    log_of_sum_of_exponentials,
    [](const Expression& a, const Expression& b) { return step(kFloorStep, step(kQuotientStep, a, b)); },
    [](const Expression& a, const Expression& b) { return step(kFloorStep, step(kQuotientStep, b, a)); },
    [](const Expression& a, const Expression& b) { return rest_of_division(kRoundStep, a, b); },
    [](const Expression& a, const Expression& b) { return rest_of_division(kRoundStep, b, a); },
});

template <uint32_t kKind>
Expression only(const Expression& x) { return step(kKind, x); }

/// In the order of UnaryOp's parameter.
constexpr auto kUnaryOps = std::to_array<Expression (*)(const Expression&)>({
    only<kAbsStep>,
    [](const Expression& x) { return x * -1; },
    only<kFloorStep>, only<kCeilStep>,
    [](const Expression& x) { return x * x; },
    only<kSqrtStep>, only<kRsqrtStep>, only<kExpStep>, only<kLogStep>,
    only<kSinStep>, only<kCosStep>, only<kTanStep>, only<kAsinStep>, only<kAcosStep>, only<kAtanStep>,
    [](const Expression& x) { return 1 / x; },
    only<kTanhStep>,
    [](const Expression& x) { return step(kLogStep, x) * std::numbers::log10e_v<float>; },
    only<kRoundStep>, only<kTruncStep>, only<kSignStep>,
    [](const Expression& x) { return step(kExpStep, x) - 1; },
    [](const Expression& x) { return hyperbolic(x, -1); },
    [](const Expression& x) { return step(kLogStep, step(kSqrtStep, x * x + 1) + x); },
    [](const Expression& x) { return hyperbolic(x, 1); },
    area_cosine, area_tangent,
    [](const Expression& x) { return step(kLogStep, x + 1); },
});
// clang-format on

Expression eltwise(const Inputs& in) {
  enum { kProduct, kSum };
  const int op = in.given.whole(0);
  const std::span<const int> factors = in.given.list(1);
  const auto weighed = [&](size_t index) {
    return in.blobs[index] * (op == kSum && !factors.empty() ? std::bit_cast<float>(factors[index]) : 1);
  };
  Expression result = weighed(0);
  for (size_t index = 1; index < in.blobs.size(); ++index)
    result = commutative_step(op == kProduct ? kMultiplyStep : (op == kSum ? kAddStep : kMaxStep),
                              weighed(index), result);
  return result;
}

/// The argument of Exp, Log and Power.
Expression scaled_and_shifted(const Inputs& in) {
  return in.x * in.given.real(1, 1) + in.given.real(2);
}

/// Of the base of Exp and Log, where -1 stands for e.
float log_of_base(const Inputs& in) {
  return in.given.real(0, -1) == -1 ? 1 : std::log(in.given.real(0));
}

Expression hard_sigmoid(const Inputs& in) {
  return clamped(in.x * in.given.real(0, 0.2F) + in.given.real(1, 0.5F), 0, 1);
}

Expression relu(const Inputs& in) {
  return step(in.given.real(0) != 0 ? kLeakyReluStep : kPositivePartStep, in.x, in.given.real(0));
}

Expression shrink(const Inputs& in) {
  const Expression is_large = step(kExceedsStep, step(kAbsStep, in.x), in.given.real(1, 0.5F));
  return (step(kSignStep, in.x) * -in.given.real(0) + in.x) * is_large;
}

}  // namespace

const Elementwise* find_elementwise(int type_index) {
  using In = const Inputs&;
  constexpr bool kWeights = true;
  // Never destroyed, since the destructor of a static object may load a net.
  // clang-format off
  static const auto& layers = *new std::vector<Elementwise>{
      {{type::AbsVal, "AbsVal", {}}, [](In in) { return step(kAbsStep, in.x); }},
      {{type::BatchNorm, "BatchNorm", {0, 1}}, [](In in) { return in.x * in.y + in.z; }, kWeights},
      {{type::Bias, "Bias", {0}}, [](In in) { return in.x + in.y; }, kWeights},
      {{type::BinaryOp, "BinaryOp", {0, 1, 2}}, [](In in) { return kBinaryOps[in.given.whole(0)](in.x, in.y); }},
      {{type::BNLL, "BNLL", {}}, [](In in) { return step(kSoftplusStep, in.x); }},
      {{type::CELU, "CELU", {0}}, [](In in) { return step(kEluStep, in.x / in.given.real(0, 1), 1) * in.given.real(0, 1); }},
      {{type::Clip, "Clip", {0, 1}}, [](In in) { return clamped(in.x, in.given.real(0, -kLargestFloat), in.given.real(1, kLargestFloat)); }},
      {{type::Dropout, "Dropout", {0}}, [](In in) { return in.x * in.given.real(0, 1); }},
      {{type::Eltwise, "Eltwise", {0, 1}}, eltwise},
      {{type::ELU, "ELU", {0}}, [](In in) { return step(kEluStep, in.x, in.given.real(0, 0.1F)); }},
      {{type::Erf, "Erf", {}}, [](In in) { return step(kErfStep, in.x); }},
      {{type::Exp, "Exp", {0, 1, 2}}, [](In in) { return step(kExpStep, scaled_and_shifted(in) * log_of_base(in)); }},
      {{type::GELU, "GELU", {0}}, [](In in) { return step(in.given.whole(0) != 0 ? kGeluTanhStep : kGeluStep, in.x); }},
      {{type::HardSigmoid, "HardSigmoid", {0, 1}}, hard_sigmoid},
      {{type::HardSwish, "HardSwish", {0, 1}}, [](In in) { return hard_sigmoid(in) * in.x; }},
      {{type::Log, "Log", {0, 1, 2}}, [](In in) { return step(kLogStep, scaled_and_shifted(in)) / log_of_base(in); }},
      {{type::Mish, "Mish", {}}, [](In in) { return step(kTanhStep, step(kSoftplusStep, in.x)) * in.x; }},
      {{type::Power, "Power", {0, 1, 2}}, [](In in) { return raised(scaled_and_shifted(in), in.given.real(0, 1)); }},
      {{type::PReLU, "PReLU", {0}}, [](In in) { return step(kLeakyReluStep, in.x, in.y); }, kWeights},
      {{type::ReLU, "ReLU", {0}}, relu},
      {{type::Scale, "Scale", {0, 1}}, [](In in) { return in.x * in.y + in.z; }, kWeights},
      {{type::SELU, "SELU", {0, 1}}, [](In in) { return step(kEluStep, in.x, in.given.real(0, 1.67326324F)) * in.given.real(1, 1.050700987F); }},
      {{type::Shrink, "Shrink", {0, 1}}, shrink},
      {{type::Sigmoid, "Sigmoid", {}}, [](In in) { return step(kSigmoidStep, in.x); }},
      {{type::Softplus, "Softplus", {}}, [](In in) { return step(kSoftplusStep, in.x); }},
      {{type::Swish, "Swish", {}}, [](In in) { return step(kSiluStep, in.x); }},
      {{type::TanH, "TanH", {}}, [](In in) { return step(kTanhStep, in.x); }},
      {{type::Threshold, "Threshold", {0}}, [](In in) { return step(kExceedsStep, in.x, in.given.real(0)); }},
      {{type::UnaryOp, "UnaryOp", {0}}, [](In in) { return kUnaryOps[in.given.whole(0)](in.x); }},
  };
  // clang-format on
  const auto row = std::ranges::find(layers, type_index, [](const Elementwise& it) { return it.layer.type; });
  return row == layers.end() ? nullptr : &*row;
}

bool has_formula(const Node& node) {
  const Attributes& given = node.attributes;
  const auto is_among = [&](size_t count) { return static_cast<size_t>(given.whole(0)) < count; };
  switch (node.type) {
    case type::BinaryOp:
      return is_among(kBinaryOps.size());
    case type::UnaryOp:
      return is_among(kUnaryOps.size());
    case type::Eltwise:
      return is_among(3) && !given.has_whole_numbers(1) &&
             (given.list(1).empty() || given.list(1).size() >= node.layer->bottoms.size());
    case type::CELU:
      return given.real(0, 1) > 0;
    case type::Exp:
    case type::Log:
      return given.real(0, -1) == -1 || given.real(0) > 0;
    case type::Shrink:
      return given.real(1, 0.5F) >= 0;
    default:
      return find_elementwise(node.type) != nullptr;
  }
}

bool has_jumps(const Node& node) {
  // Floor, ceil, round, trunc and sign; and fmod, floor_divide and remainder, each also with swapped
  // operands.
  constexpr std::array kUnaryJumps = {2, 3, 18, 19, 20};
  constexpr std::array kBinaryJumps = {12, 13, 15, 16, 17, 18};
  if (node.type == type::UnaryOp) return std::ranges::count(kUnaryJumps, node.attributes.whole(0)) != 0;
  if (node.type == type::BinaryOp) return std::ranges::count(kBinaryJumps, node.attributes.whole(0)) != 0;
  return node.type == type::Threshold || node.type == type::Shrink;
}

HostBlobs weights_for_formula(const Node& node, HostBlobs loaded) {
  if (node.type != type::BatchNorm) return loaded;
  enum { kSlope, kMean, kVariance, kBias, kCount };
  if (loaded.size() != kCount) return {};
  HostBlobs folded = {loaded[kSlope].clone(), loaded[kBias].clone()};
  if (folded[0].empty() || folded[1].empty()) return {};
  for (size_t channel = 0; std::cmp_less(channel, folded[0].w); ++channel) {
    constexpr float kInPlaceOfZero = 1e-4F;  // As ncnn has it.
    const float deviation = std::sqrt(loaded[kVariance][channel] + node.attributes.real(1));
    folded[0][channel] /= deviation == 0 ? kInPlaceOfZero : deviation;
    folded[1][channel] -= folded[0][channel] * loaded[kMean][channel];
  }
  return folded;
}

}  // namespace vknorm::plugin
