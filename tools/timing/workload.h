// One case in one type and variant: its layer, its tensors in the arena, and the check of its output.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "arena.h"
#include "program/program.h"
#include "samples.h"
#include "suite.h"

namespace vknorm::bench {

class Workload {
 public:
  /// Absent where the variant does not apply to the case.
  static std::optional<Workload> make(const SuiteCase& suite_case, DType type, Variant variant);

  /// Of each side of the arena.
  uint64_t bytes() const;

  /// Of the copy that moves as many as the call does.
  uint64_t copied_bytes() const;

  /// Gives the operands that stay the same throughout a chain a buffer of their own.
  Status upload(Device& device);

  Result<Layer> make_layer(const std::shared_ptr<Device>& device) const;

  /// For a call that reads this side; without scratch.
  Operands operands(const Arena& arena, int side) const;

  /// For max_error. The layer must have accepted the case.
  void compute_reference(const Arena& arena);

  /// The largest |y - ref| / (1 + |ref|) in a few rows or groups, after Arena::run_once.
  Result<double> max_error(const Arena& arena) const;

  SuiteCase suite_case;
  DType type = DType::f32;
  Variant variant = Variant::plain;

 private:
  struct Constant {
    std::optional<Tensor> Operands::*operand;
    Tensor tensor;
  };

  bool has(Trait trait) const { return operator_of(suite_case.op).has(trait); }
  bool by_channel() const { return has(Trait::channels) || variant >= Variant::over_channels; }
  bool is_in_place() const { return variant == Variant::pack4 || variant == Variant::image; }
  bool has_residual() const {
    return variant >= Variant::fused && variant <= Variant::int8 && has(Trait::rows);
  }
  int64_t second_offset() const;
  Operation operation() const;
  Tensor tensor(Role role, const BufferRange& memory) const;
  std::vector<float> weights(bool bias) const;
  void add_constant(std::optional<Tensor> Operands::*operand, DType its_type, const Dims& shape, float centre,
                    float reach);

  std::vector<Constant> constants_;
  std::vector<std::byte> constant_bytes_;
  std::shared_ptr<Buffer> constant_buffer_;
  std::vector<Sample> samples_;
};

}  // namespace vknorm::bench
