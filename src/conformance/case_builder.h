#pragma once

#include <string>

#include "conformance/case.h"

namespace vknorm::conformance {

/// Spells a case in one line. Each step returns a changed copy, and adds itself to the name.
class [[nodiscard]] CaseBuilder {
 public:
  /// Norms start with a loaded weight and, but for RMSNorm, a loaded bias.
  CaseBuilder(Op op, const Dims& shape);

  const Case& get() const { return case_; }

  // Parameters.
  CaseBuilder eps(float value) const;
  CaseBuilder axis(int first) const;
  CaseBuilder over_channels() const;
  CaseBuilder channels_last() const;
  CaseBuilder groups(int64_t count) const;
  CaseBuilder uneven_groups() const;
  CaseBuilder weight_offset(float value) const;
  CaseBuilder activation(Activation kind) const;
  CaseBuilder rotate(int64_t block) const;
  CaseBuilder batch_invariant() const;
  CaseBuilder scale(float value) const;
  CaseBuilder order(int value) const;
  CaseBuilder block(int64_t size) const;
  CaseBuilder inverse() const;

  // Input and output.
  CaseBuilder data(Data kind) const;
  CaseBuilder type(DType both) const;
  CaseBuilder types(DType input, DType output) const;
  CaseBuilder layout(const Layout& both) const;
  CaseBuilder layouts(const Layout& input, const Layout& output) const;
  CaseBuilder in_place(Place place = Place::input) const;

  // Further operands.
  CaseBuilder weights(bool weight, bool bias) const;
  CaseBuilder runtime_weights(const Storage& weight, const Storage& bias) const;
  CaseBuilder signs() const;
  CaseBuilder runtime_signs(const Storage& storage) const;
  CaseBuilder residual() const;  ///< Stored as the input is by now, and so is sum()'s.
  CaseBuilder residual(const Storage& storage) const;
  CaseBuilder sum(Place place = Place::own) const;
  CaseBuilder sum(const Storage& storage) const;
  CaseBuilder mod_scale(const Dims& shape, const Storage& storage = {}) const;
  CaseBuilder mod_shift(const Dims& shape, const Storage& storage = {}) const;
  CaseBuilder mean(const Layout& layout = {}) const;
  CaseBuilder rstd(const Layout& layout = {}) const;

  // The device.
  CaseBuilder no_subgroups() const;
  CaseBuilder no_shuffle() const;
  CaseBuilder no_16bit_storage() const;
  CaseBuilder smallest_workgroups() const;
  CaseBuilder max_grid(uint32_t workgroups) const;
  CaseBuilder max_binding_bytes(uint64_t bytes) const;
  CaseBuilder binding_alignment(uint32_t bytes) const;
  CaseBuilder max_bindings(uint32_t count) const;
  CaseBuilder tuning(BaseTuning base, const char* changes = "") const;

  // Tunings that lead to one strategy, with the expectation of it.
  CaseBuilder whole() const;                        ///< For groups of up to 4096 elements.
  CaseBuilder split() const;                        ///< For groups of over 2048 elements,
  CaseBuilder single_read() const;                  ///< and likewise.
  CaseBuilder single_read_escape(int polls) const;  ///< 0 or 1: workgroups give up waiting for their peers.

  // The path.
  CaseBuilder expect(const char* strategy) const;
  CaseBuilder expect_module(const char* part) const;
  CaseBuilder expect_dispatches(int least, int most = INT32_MAX) const;
  CaseBuilder expect_grid_z() const;

 private:
  template <typename Change>
  CaseBuilder with(const std::string& label, const Change& change) const;

  Case case_;
};

CaseBuilder layernorm(const Dims& shape);
CaseBuilder rmsnorm(const Dims& shape);
CaseBuilder groupnorm(const Dims& shape, int64_t groups);
CaseBuilder instancenorm(const Dims& shape);
CaseBuilder fwht(const Dims& shape);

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
