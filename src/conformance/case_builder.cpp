#include "conformance/case_builder.h"

#include <algorithm>
#include <array>

namespace vknorm::conformance {
namespace {

constexpr std::array kActivationNames = {"linear", "silu", "gelu", "gelu_tanh", "relu"};
constexpr std::array kDataNames = {"noise", "large_mean", "outlier", "huge", "tiny", "nan", "infinity"};
constexpr std::array kTuningNames = {"tuned", "cautious", "gpu"};

// Small teams and tiles, so that a few thousand elements already take many workgroups.
#define VKNORM_SMALL_TILES "team_threads=64,max_team_threads=64,max_loads=2,tile_threads=64,tile_loads=2"
constexpr const char* kSplit = VKNORM_SMALL_TILES;
constexpr const char* kSingleRead = VKNORM_SMALL_TILES ",single_read_tiles=64";
constexpr std::array kSingleReadEscapes = {VKNORM_SMALL_TILES ",single_read_tiles=64,single_read_polls=0",
                                           VKNORM_SMALL_TILES ",single_read_tiles=64,single_read_polls=1"};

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
  constexpr std::array kNames = {"", "_over_input", "_over_residual"};
  return kNames[static_cast<size_t>(place)];
}

std::string label(std::string tuning) {
  std::erase(tuning, '=');
  std::replace(tuning.begin(), tuning.end(), ',', '_');
  return tuning.empty() ? "" : "_" + tuning;
}

auto reach(const char* strategy, const char* tuning) {
  return [=](Case& c) {
    c.device.base_tuning = BaseTuning::cautious;
    c.device.tuning = tuning;
    c.path.strategy = strategy;
  };
}

}  // namespace

CaseBuilder::CaseBuilder(Op op, const Dims& shape) {
  case_.name = std::string(to_string(op)) + "_" + to_string(shape);
  case_.operation.op = op;
  case_.shape = shape;
  if (op != Op::fwht) case_.weight = Weights{};
  if (op != Op::fwht && op != Op::rmsnorm) case_.bias = Weights{};
}

template <typename Change>
CaseBuilder CaseBuilder::with(const std::string& label, const Change& change) const {
  CaseBuilder next = *this;
  if (!label.empty()) next.case_.name += "_" + label;
  change(next.case_);
  return next;
}

CaseBuilder CaseBuilder::eps(float value) const {
  return with("eps", [&](Case& c) { c.operation.eps = value; });
}

CaseBuilder CaseBuilder::axis(int first) const {
  return with("axis" + number(first), [&](Case& c) { c.operation.axis = first; });
}

CaseBuilder CaseBuilder::over_channels() const {
  return with("over_channels", [&](Case& c) { c.operation.over_channels = true; });
}

CaseBuilder CaseBuilder::channels_last() const {
  return with("channels_last", [&](Case& c) { c.operation.channels_last = true; });
}

CaseBuilder CaseBuilder::groups(int64_t count) const {
  return with("groups" + number(count), [&](Case& c) { c.operation.groups = count; });
}

CaseBuilder CaseBuilder::uneven_groups() const {
  return with("uneven", [&](Case& c) { c.operation.uneven_groups = true; });
}

CaseBuilder CaseBuilder::weight_offset(float value) const {
  return with("weight_offset", [&](Case& c) { c.operation.weight_offset = value; });
}

CaseBuilder CaseBuilder::activation(Activation kind) const {
  return with(kActivationNames[static_cast<size_t>(kind)], [&](Case& c) { c.operation.activation = kind; });
}

CaseBuilder CaseBuilder::rotate(int64_t block) const {
  return with("rotate" + number(block), [&](Case& c) { c.operation.rotate = block; });
}

CaseBuilder CaseBuilder::batch_invariant() const {
  return with("batch_invariant", [&](Case& c) { c.operation.batch_invariant = true; });
}

CaseBuilder CaseBuilder::scale(float value) const {
  return with("scaled", [&](Case& c) { c.operation.scale = value; });
}

CaseBuilder CaseBuilder::order(int value) const {
  return with("order" + number(value), [&](Case& c) { c.operation.order = value; });
}

CaseBuilder CaseBuilder::block(int64_t size) const {
  return with("block" + number(size), [&](Case& c) { c.operation.block = size; });
}

CaseBuilder CaseBuilder::inverse() const {
  return with("inverse", [&](Case& c) { c.operation.inverse = true; });
}

CaseBuilder CaseBuilder::data(Data kind) const {
  return with(kDataNames[static_cast<size_t>(kind)], [&](Case& c) { c.data = kind; });
}

CaseBuilder CaseBuilder::type(DType both) const {
  return types(both, both);
}

CaseBuilder CaseBuilder::types(DType input, DType output) const {
  return with(pair_label(to_string(input), to_string(output)), [&](Case& c) {
    c.input.type = input;
    c.output.type = output;
  });
}

CaseBuilder CaseBuilder::layout(const Layout& both) const {
  return layouts(both, both);
}

CaseBuilder CaseBuilder::layouts(const Layout& input, const Layout& output) const {
  return with(pair_label(label(input), label(output)), [&](Case& c) {
    c.input.layout = input;
    c.output.layout = output;
  });
}

CaseBuilder CaseBuilder::in_place(Place place) const {
  return with("output" + label(place), [&](Case& c) { c.output_place = place; });
}

CaseBuilder CaseBuilder::weights(bool weight, bool bias) const {
  return with(std::string(weight ? "weight" : "no_weight") + (bias ? "_bias" : "_no_bias"), [&](Case& c) {
    c.weight = weight ? std::optional(Weights{}) : std::nullopt;
    c.bias = bias ? std::optional(Weights{}) : std::nullopt;
  });
}

CaseBuilder CaseBuilder::runtime_weights(const Storage& weight, const Storage& bias) const {
  return with("runtime" + label(weight) + label(bias), [&](Case& c) {
    if (c.weight) c.weight = Weights{false, weight};
    if (c.bias) c.bias = Weights{false, bias};
  });
}

CaseBuilder CaseBuilder::signs() const {
  return with("signs", [&](Case& c) { c.signs = Weights{}; });
}

CaseBuilder CaseBuilder::runtime_signs(const Storage& storage) const {
  return with("signs" + label(storage), [&](Case& c) { c.signs = Weights{false, storage}; });
}

CaseBuilder CaseBuilder::residual() const {
  return with("residual", [&](Case& c) { c.residual = c.input; });
}

CaseBuilder CaseBuilder::residual(const Storage& storage) const {
  return with("residual" + label(storage), [&](Case& c) { c.residual = storage; });
}

CaseBuilder CaseBuilder::sum(Place place) const {
  return with("sum" + label(place), [&](Case& c) {
    c.sum = c.input;
    c.sum_place = place;
  });
}

CaseBuilder CaseBuilder::sum(const Storage& storage) const {
  return with("sum" + label(storage), [&](Case& c) { c.sum = storage; });
}

CaseBuilder CaseBuilder::mod_scale(const Dims& shape, const Storage& storage) const {
  return with("scale" + to_string(shape) + label(storage), [&](Case& c) {
    c.mod_scale = Modulation{shape, storage};
  });
}

CaseBuilder CaseBuilder::mod_shift(const Dims& shape, const Storage& storage) const {
  return with("shift" + to_string(shape) + label(storage), [&](Case& c) {
    c.mod_shift = Modulation{shape, storage};
  });
}

CaseBuilder CaseBuilder::mean(const Layout& layout) const {
  return with("mean_" + label(layout), [&](Case& c) { c.mean = layout; });
}

CaseBuilder CaseBuilder::rstd(const Layout& layout) const {
  return with("rstd_" + label(layout), [&](Case& c) { c.rstd = layout; });
}

CaseBuilder CaseBuilder::no_subgroups() const {
  return with("no_subgroups", [&](Case& c) { c.device.subgroups = false; });
}

CaseBuilder CaseBuilder::no_shuffle() const {
  return with("no_shuffle", [&](Case& c) { c.device.shuffle = false; });
}

CaseBuilder CaseBuilder::no_16bit_storage() const {
  return with("no_16bit", [&](Case& c) { c.device.storage_16bit = false; });
}

CaseBuilder CaseBuilder::smallest_workgroups() const {
  return with("smallest", [&](Case& c) { c.device.smallest_workgroups = true; });
}

CaseBuilder CaseBuilder::max_grid(uint32_t workgroups) const {
  return with("grid" + number(workgroups), [&](Case& c) { c.device.max_grid = workgroups; });
}

CaseBuilder CaseBuilder::max_binding_bytes(uint64_t bytes) const {
  return with("range" + std::to_string(bytes), [&](Case& c) { c.device.max_binding_bytes = bytes; });
}

CaseBuilder CaseBuilder::binding_alignment(uint32_t bytes) const {
  return with("align" + number(bytes), [&](Case& c) { c.device.binding_alignment = bytes; });
}

CaseBuilder CaseBuilder::max_bindings(uint32_t count) const {
  return with("bindings" + number(count), [&](Case& c) { c.device.max_bindings = count; });
}

CaseBuilder CaseBuilder::tuning(BaseTuning base, const char* changes) const {
  return with(kTuningNames[static_cast<size_t>(base)] + label(changes), [&](Case& c) {
    c.device.base_tuning = base;
    c.device.tuning = changes;
  });
}

CaseBuilder CaseBuilder::whole() const {
  return with("whole", reach("norm/whole", "")).expect_dispatches(1, 1);
}

CaseBuilder CaseBuilder::split() const {
  return with("split", reach("norm/apply", kSplit));
}

CaseBuilder CaseBuilder::single_read() const {
  return with("single_read", reach("norm/single-read", kSingleRead));
}

CaseBuilder CaseBuilder::single_read_escape(int polls) const {
  return with("escape" + number(polls),
              reach("norm/single-read", kSingleReadEscapes[static_cast<size_t>(polls)]));
}

CaseBuilder CaseBuilder::expect(const char* strategy) const {
  return with("", [&](Case& c) { c.path.strategy = strategy; });
}

CaseBuilder CaseBuilder::expect_module(const char* part) const {
  return with("", [&](Case& c) { c.path.module = part; });
}

CaseBuilder CaseBuilder::expect_dispatches(int least, int most) const {
  return with("", [&](Case& c) {
    c.path.min_dispatches = least;
    c.path.max_dispatches = most;
  });
}

CaseBuilder CaseBuilder::expect_grid_z() const {
  return with("", [&](Case& c) { c.path.uses_grid_z = true; });
}

CaseBuilder layernorm(const Dims& shape) {
  return {Op::layernorm, shape};
}

CaseBuilder rmsnorm(const Dims& shape) {
  return {Op::rmsnorm, shape};
}

CaseBuilder groupnorm(const Dims& shape, int64_t groups) {
  return CaseBuilder(Op::groupnorm, shape).groups(groups);
}

CaseBuilder instancenorm(const Dims& shape) {
  return {Op::instancenorm, shape};
}

CaseBuilder fwht(const Dims& shape) {
  return {Op::fwht, shape};
}

}  // namespace vknorm::conformance
