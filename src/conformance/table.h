// The conformance cases: one table for the tests, the ncnn plugin's tests and the command.
#pragma once

#include "conformance/case_builder.h"

namespace vknorm::conformance {

/// Every case. A name begins with its topic, such as "widths_" or "modulation_".
const std::vector<Case>& all_cases();

/// A few cheap cases of the table. On this device they still cover every operator in every type, every kind
/// of layout, option, data and narrowing, and every strategy in every shader module.
std::vector<Case> quick_cases(const DeviceProfile& device);

/// Collects the cases. Each distinct kernel takes a software driver a fraction of a second to compile, so
/// each case is chosen for what it covers, and we do not try every combination.
class Table {
 public:
  void topic(const char* name) { topic_ = name; }

  void add(const CaseBuilder& builder);

  /// Adds it as it is, and on the shared-memory path.
  void on_both_paths(const CaseBuilder& builder);

  /// Adds it once. Successive calls alternate between the two paths.
  void on_either_path(const CaseBuilder& builder);

  const std::vector<Case>& cases() const { return cases_; }

 private:
  const char* topic_ = "";
  bool shared_path_next_ = false;
  std::vector<Case> cases_;
};

void add_norm_cases(Table& table);
void add_fusion_cases(Table& table);
void add_operator_cases(Table& table);
void add_step_cases(Table& table);
void add_hadamard_cases(Table& table);
void add_device_cases(Table& table);

constexpr DType f32 = DType::f32;
constexpr DType f16 = DType::f16;
constexpr DType bf16 = DType::bf16;
inline constexpr std::array<DType, 3> kTypes = {f32, f16, bf16};

}  // namespace vknorm::conformance
