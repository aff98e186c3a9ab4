// One case in one type and variant: its layer, its tensors in the arena, and the check of its output.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "arena.h"
#include "conformance/reference.h"
#include "suite.h"
#include "vknorm/layers.h"

namespace vknorm::bench {

/// The last is a fused row norm that also rotates, in the largest blocks that divide the row.
enum class Variant { plain, no_subgroups, pack4, channels_last, fused, rotated };
inline constexpr std::array kVariantNames = {"plain",         "no-subgroups", "pack4",
                                             "channels-last", "fused",        "rotated"};

class Workload {
 public:
  /// Absent where the variant does not apply to the case.
  static std::optional<Workload> make(const SuiteCase& suite_case, DType type, Variant variant);

  /// Of each side of the arena, which is also what the copy moves.
  uint64_t bytes() const;

  Result<Layer> make_layer(const std::shared_ptr<Device>& device) const;

  /// For a call that reads this side; without scratch.
  Operands operands(const Arena& arena, int side) const;

  /// For max_error. The layer must have accepted the case.
  void compute_reference();

  /// The largest |y - ref| / (1 + |ref|) in a few rows or groups, after Arena::run_once.
  Result<double> max_error(const Arena& arena) const;

  SuiteCase suite_case;
  DType type = DType::f32;
  Variant variant = Variant::plain;

 private:
  /// Expected values at some of one row's or group's addresses, which ascend.
  struct Sample {
    std::vector<int64_t> addresses;
    conformance::Values expected;
  };

  bool by_channel() const;
  bool has_residual() const;
  int64_t residual_offset() const;
  conformance::Operation operation() const;
  Tensor tensor(const BufferRange& memory) const;
  std::vector<float> weights(bool bias) const;
  void add_samples(int64_t group);

  std::vector<Sample> samples_;
};

}  // namespace vknorm::bench
