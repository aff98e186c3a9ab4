#pragma once

#include "conformance/case.h"

namespace vknorm::conformance {

/// Builds a case in one expression, such as `rmsnorm({5, 512}).type(f16).residual().split()`. Each method
/// returns a changed copy, and adds a word to the case's name.
class [[nodiscard]] CaseBuilder {
 public:
  /// Norms start with a loaded weight. All except RMSNorm and L2Norm also have a loaded bias.
  CaseBuilder(Op op, const Dims& shape);

  const Case& get() const { return case_; }

  /// Sets any of kParameters. The methods after it are shorthands for the common ones.
  CaseBuilder set(std::string_view parameter, double value = 1) const;
  CaseBuilder eps(float value) const { return set("eps", value); }
  CaseBuilder eps_mode(EpsMode mode) const { return set("eps_mode", static_cast<int>(mode)); }
  CaseBuilder axis(int first) const { return set("axis", first); }
  CaseBuilder over_channels() const { return set("over_channels"); }
  CaseBuilder channels_last() const { return set("channels_last"); }
  CaseBuilder groups(int64_t count) const { return set("groups", static_cast<double>(count)); }
  CaseBuilder uneven_groups() const { return set("uneven_groups"); }
  CaseBuilder weight_offset(float value) const { return set("weight_offset", value); }
  CaseBuilder activation(Activation kind) const { return set("activation", static_cast<int>(kind)); }
  CaseBuilder rotate(int64_t block) const { return set("rotate", static_cast<double>(block)); }
  CaseBuilder batch_invariant() const { return set("batch_invariant"); }
  CaseBuilder scale(float value) const { return set("scale", value); }
  CaseBuilder order(int value) const { return set("order", value); }
  CaseBuilder block(int64_t size) const { return set("block", static_cast<double>(size)); }
  CaseBuilder inverse() const { return set("inverse"); }

  // Input and output.
  CaseBuilder data(Data kind) const;
  CaseBuilder type(DType both) const { return types(both, both); }
  CaseBuilder types(DType input, DType output) const;
  CaseBuilder layout(const Layout& both) const { return layouts(both, both); }
  CaseBuilder layouts(const Layout& input, const Layout& output) const;
  CaseBuilder in_place(Place place = Place::input) const;
  CaseBuilder statistics_only() const;
  CaseBuilder quantize(int64_t block = 0, const Layout& scales = {}) const;  ///< Call it after `type`.

  /// Adds any of kOperands, and `without` removes one. The other methods are shorthands.
  CaseBuilder operand(std::string_view name, const CaseOperand& how) const;
  CaseBuilder without(std::string_view name) const;
  CaseBuilder without_weights() const { return without("weight").without("bias"); }
  CaseBuilder with_bias() const { return operand("bias", {.loaded = true}); }
  CaseBuilder runtime_weights(const Storage& weight, const Storage& bias) const;
  CaseBuilder signs() const { return operand("signs", {.loaded = true}); }
  CaseBuilder runtime_signs(const Storage& storage) const { return operand("signs", {storage}); }
  CaseBuilder residual() const { return residual(case_.input); }
  CaseBuilder residual(const Storage& storage) const { return operand("residual", {storage}); }
  CaseBuilder sum(Place place = Place::own) const { return operand("sum", {case_.input, {}, place}); }
  CaseBuilder sum(const Storage& storage) const { return operand("sum", {storage}); }
  CaseBuilder mod_scale(const Dims& shape, const Storage& as = {}) const {
    return operand("mod_scale", {as, shape});
  }
  CaseBuilder mod_shift(const Dims& shape, const Storage& as = {}) const {
    return operand("mod_shift", {as, shape});
  }
  CaseBuilder broadcast(std::string_view name, const Dims& shape, const Storage& as = {}) const {
    return operand(name, {as, shape});
  }
  CaseBuilder rope(const Dims& shape, const Storage& as = {}) const {
    return broadcast("rope_cos", shape, as).broadcast("rope_sin", shape, as);
  }
  CaseBuilder given_statistics(const Layout& layout = {}) const;
  CaseBuilder mean(const Layout& layout = {}) const { return operand("mean", {{DType::f32, layout}}); }
  CaseBuilder rstd(const Layout& layout = {}) const { return operand("rstd", {{DType::f32, layout}}); }

  // The device.
  CaseBuilder no_subgroups() const { return narrowed("no_subgroups", &Narrowing::subgroups, false); }
  CaseBuilder no_shuffle() const { return narrowed("no_shuffle", &Narrowing::shuffle, false); }
  CaseBuilder no_16bit_storage() const { return narrowed("no_16bit", &Narrowing::storage_16bit, false); }
  CaseBuilder smallest_workgroups() const {
    return narrowed("smallest", &Narrowing::smallest_workgroups, true);
  }
  CaseBuilder max_grid(uint32_t workgroups) const {
    return narrowed("grid", &Narrowing::max_grid, workgroups);
  }
  CaseBuilder max_binding_bytes(uint64_t bytes) const {
    return narrowed("range", &Narrowing::max_binding_bytes, bytes);
  }
  CaseBuilder binding_alignment(uint32_t bytes) const {
    return narrowed("align", &Narrowing::binding_alignment, bytes);
  }
  CaseBuilder max_bindings(uint32_t count) const {
    return narrowed("bindings", &Narrowing::max_bindings, count);
  }
  CaseBuilder tuning(BaseTuning base, const char* changes = "") const;

  // Each of these picks a tuning that leads the planner to one strategy, and expects that strategy. `whole`,
  // one workgroup for a row or group, works up to 4096 elements. The others need more than 2048.
  CaseBuilder whole() const { return force("whole", "norm/whole", "").expect_dispatches(1, 1); }
  CaseBuilder split() const { return force("split", "norm/apply", kSmallTiles); }
  CaseBuilder single_read() const { return force("single_read", "norm/single-read", single_read_tiles()); }
  CaseBuilder single_read_escape(int polls) const;  ///< With 0 or 1 polls, tiles give up waiting.
  CaseBuilder looped(int lap_loads = 1) const;      ///< One workgroup loops over the row.
  CaseBuilder split_in_laps() const;
  CaseBuilder general() const;  ///< Expects a general kernel instead. Call it after any of the above.

  // What the dispatches must show.
  CaseBuilder expect(const char* strategy) const { return expecting(&ExpectedPath::strategy, strategy); }
  CaseBuilder expect_module(const char* part) const { return expecting(&ExpectedPath::module, part); }
  CaseBuilder expect_grid_z() const { return expecting(&ExpectedPath::uses_grid_z, true); }
  CaseBuilder expect_dispatches(int least, int most = INT32_MAX) const {
    return expecting(&ExpectedPath::min_dispatches, least).expecting(&ExpectedPath::max_dispatches, most);
  }

 private:
  // Tiles so small that a few thousand elements already take many workgroups.
  static constexpr auto kSmallTiles =
      "team_threads=64,max_team_threads=64,max_loads=2,tile_threads=64,tile_loads=2,looped_quads=0,lap_loads="
      "1";
  static std::string single_read_tiles() { return std::string(kSmallTiles) + ",single_read_tiles=64"; }

  CaseBuilder with_change(const std::string& label, const std::function<void(Case&)>& change) const;
  /// Sets a tuning that leads to `strategy`, and expects that.
  CaseBuilder force(const std::string& label, const char* strategy, const std::string& tuning) const;

  template <typename T>
  CaseBuilder narrowed(std::string label, T Narrowing::*field, T value) const {
    if (!std::is_same_v<T, bool>) label += std::to_string(value);
    return with_change(label, [&](Case& c) { c.device.*field = value; });
  }

  template <typename T>
  CaseBuilder expecting(T ExpectedPath::*field, T value) const {
    return with_change("", [&](Case& c) { c.path.*field = value; });
  }

  Case case_;
};

inline CaseBuilder layernorm(const Dims& shape) {
  return {Op::layernorm, shape};
}

inline CaseBuilder rmsnorm(const Dims& shape) {
  return {Op::rmsnorm, shape};
}

inline CaseBuilder groupnorm(const Dims& shape, int64_t groups) {
  return CaseBuilder(Op::groupnorm, shape).groups(groups);
}

inline CaseBuilder instancenorm(const Dims& shape) {
  return {Op::instancenorm, shape};
}

inline CaseBuilder l2norm(const Dims& shape) {
  return {Op::l2norm, shape};
}

inline CaseBuilder softmax(const Dims& shape) {
  return {Op::softmax, shape};
}

inline CaseBuilder logsoftmax(const Dims& shape) {
  return {Op::logsoftmax, shape};
}

inline CaseBuilder grn(const Dims& shape) {
  return {Op::grn, shape};
}

inline CaseBuilder fwht(const Dims& shape) {
  return {Op::fwht, shape};
}

constexpr Layout kDense;

constexpr Layout pack4(int axis) {
  return {.packed_axis = axis};
}

constexpr Layout padded(int axis, int padding) {
  return {.padded_axis = axis, .padding = padding};
}

constexpr Layout padded_pack4(int axis, int padding) {
  return {.packed_axis = axis, .padded_axis = axis, .padding = padding};
}

constexpr Layout fastest(int axis) {
  return {.fastest_axis = axis};
}

constexpr Layout stepped(int step) {
  return {.step = step};
}

constexpr Layout shifted(int offset) {
  return {.offset = offset};
}

constexpr Layout range_shifted(int offset) {
  return {.range_offset = offset};
}

}  // namespace vknorm::conformance
