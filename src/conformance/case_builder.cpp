#include "conformance/case_builder.h"

#include <algorithm>

#include "shaders/constants.h"

namespace vknorm::conformance {
namespace {

constexpr std::array kDataNames = {"noise", "large_mean", "outlier", "huge", "tiny",
                                   "nan",   "infinity",   "masked",  "ramp"};
constexpr std::array kTuningNames = {"tuned", "cautious", "gpu", "phone"};

std::string number(int64_t value) {
  return value < 0 ? "minus" + std::to_string(-value) : std::to_string(value);
}

std::string pair_label(const std::string& input, const std::string& output) {
  return input == output ? input : input + "_to_" + output;
}

std::string label(const Layout& layout) {
  std::string text;
  if (layout.packed_axis >= 0) text += "pack" + number(layout.packed_axis);
  if (layout.fastest_axis >= 0) text += "fastest" + number(layout.fastest_axis);
  if (layout.padded_axis >= 0) text += "pad" + number(layout.padded_axis) + "by" + number(layout.padding);
  if (layout.step != 1) text += "step" + number(layout.step);
  if (layout.offset != 0) text += "offset" + number(layout.offset);
  if (layout.range_offset != 0) text += "range" + number(layout.range_offset);
  return text.empty() ? "dense" : text;
}

std::string label(const Storage& storage) {
  return std::string("_") + to_string(storage.type) + (storage.layout == kDense ? "" : label(storage.layout));
}

std::string label(Place place) {
  constexpr std::array kNames = {"", "_over_input", "_over_residual", "_over_added"};
  return kNames[static_cast<size_t>(place)];
}

std::string label(std::string tuning) {
  std::erase(tuning, '=');
  std::ranges::replace(tuning, ',', '_');
  return tuning.empty() ? "" : "_" + tuning;
}

/// A name that the table lacks is a mistake in the case, and ends the program.
template <typename Rows>
const auto& row_named(const Rows& rows, std::string_view name) {
  return rows.at(static_cast<size_t>(std::ranges::find(rows, name, &Rows::value_type::name) - rows.begin()));
}

}  // namespace

CaseBuilder::CaseBuilder(Op op, const Dims& shape) {
  case_.name = std::string(to_string(op)) + "_" + to_string(shape);
  case_.operation.op = op;
  case_.shape = shape;
  if (operator_of(op).has(Trait::norm)) case_.operands["weight"].loaded = true;
  if (operator_of(op).has(Trait::centred) || op == Op::grn) case_.operands["bias"].loaded = true;
}

CaseBuilder CaseBuilder::with_change(const std::string& label,
                                     const std::function<void(Case&)>& change) const {
  CaseBuilder next = *this;
  if (!label.empty()) next.case_.name += "_" + label;
  change(next.case_);
  return next;
}

CaseBuilder CaseBuilder::set(std::string_view parameter, double value) const {
  const auto assign = [&]<typename Field>(Field Operation::*field) {
    std::string label(parameter);
    using Value = ValueOf<Field>;
    if constexpr (std::is_enum_v<Value>) {
      label = kinds_of(Value{}).at(static_cast<size_t>(value)).name;
    } else if (std::is_integral_v<Field> && std::is_signed_v<Field>) {
      label += number(static_cast<int64_t>(value));
    }
    return with_change(label, [&](Case& c) { c.operation.*field = static_cast<Value>(value); });
  };
  return std::visit(assign, row_named(kParameters, parameter).field);
}

CaseBuilder CaseBuilder::data(Data kind) const {
  return with_change(kDataNames[static_cast<size_t>(kind)], [&](Case& c) { c.data = kind; });
}

CaseBuilder CaseBuilder::types(DType input, DType output) const {
  return with_change(pair_label(to_string(input), to_string(output)), [&](Case& c) {
    c.input.type = input;
    c.output.type = output;
  });
}

CaseBuilder CaseBuilder::layouts(const Layout& input, const Layout& output) const {
  return with_change(pair_label(label(input), label(output)), [&](Case& c) {
    c.input.layout = input;
    c.output.layout = output;
  });
}

CaseBuilder CaseBuilder::in_place(Place place) const {
  return with_change("output" + label(place), [&](Case& c) { c.output_place = place; });
}

CaseBuilder CaseBuilder::statistics_only() const {
  return with_change("alone", [](Case& c) { c.statistics_only = true; });
}

CaseBuilder CaseBuilder::quantize(int64_t block, const Layout& scales) const {
  return set("quant_block", static_cast<double>(block))
      .operand("scale_out", {{DType::f32, scales}})
      .with_change("", [](Case& c) { c.output.type = DType::i8; });
}

CaseBuilder CaseBuilder::given_statistics(const Layout& layout) const {
  const CaseBuilder next = operand("rstd_in", {{DType::f32, layout}});
  return operator_of(case_.operation.op).has(Trait::centred) ? next.operand("mean_in", {{DType::f32, layout}})
                                                             : next;
}

CaseBuilder CaseBuilder::operand(std::string_view name, const CaseOperand& how) const {
  const OperandKind& kind = row_named(kOperands, name);
  const std::string shape = how.shape.rank() > 0 ? to_string(how.shape) : "";
  return with_change(kind.name + shape + (how.loaded ? "" : label(how.storage)) + label(how.place),
                     [&](Case& c) { c.operands[kind.name] = how; });
}

CaseBuilder CaseBuilder::without(std::string_view name) const {
  const char* known = row_named(kOperands, name).name;
  return with_change(std::string("no_") + known, [&](Case& c) { c.operands.erase(known); });
}

CaseBuilder CaseBuilder::runtime_weights(const Storage& weight, const Storage& bias) const {
  const CaseBuilder next = case_.has("weight") ? operand("weight", {weight}) : *this;
  return case_.has("bias") ? next.operand("bias", {bias}) : next;
}

CaseBuilder CaseBuilder::tuning(BaseTuning base, const char* changes) const {
  return with_change(kTuningNames[static_cast<size_t>(base)] + label(changes), [&](Case& c) {
    c.device.base_tuning = base;
    c.device.tuning = changes;
  });
}

CaseBuilder CaseBuilder::single_read_escape(int polls) const {
  return force("escape" + number(polls), "norm/single-read",
               single_read_tiles() + ",single_read_polls=" + number(polls));
}

CaseBuilder CaseBuilder::looped(int lap_loads) const {
  return force("looped" + number(lap_loads), "norm/whole",
               "team_threads=64,max_team_threads=128,max_loads=1,looped_quads=64,rolled_rounds=1,lap_loads=" +
                   number(lap_loads))
      .expecting(&ExpectedPath::norm_flag, shader::kTakesLaps);
}

CaseBuilder CaseBuilder::split_in_laps() const {
  return force("split_in_laps", "norm/apply", std::string(kSmallTiles) + ",looped_quads=1,rolled_rounds=1")
      .expecting(&ExpectedPath::norm_flag, shader::kTakesLaps);
}

CaseBuilder CaseBuilder::general() const {
  return with_change("general", [](Case& c) {
    c.device.tuning += c.device.tuning.empty() ? "fitted_kernels=0" : ",fitted_kernels=0";
    c.path = {.norm_flag = shader::kGeneral};
  });
}

CaseBuilder CaseBuilder::force(const std::string& label, const char* strategy,
                               const std::string& tuning) const {
  return with_change(label, [&](Case& c) {
    c.device.base_tuning = BaseTuning::cautious;
    c.device.tuning = tuning;
    c.path.strategy = strategy;
  });
}

}  // namespace vknorm::conformance
