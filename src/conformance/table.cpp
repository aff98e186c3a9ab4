#include "conformance/table.h"

namespace vknorm::conformance {

void Table::add(const CaseBuilder& builder) {
  cases_.push_back(builder.get());
  cases_.back().name.insert(0, std::string(topic_) + "_");
}

void Table::on_both_paths(const CaseBuilder& builder) {
  add(builder);
  add(builder.no_subgroups());
}

void Table::on_either_path(const CaseBuilder& builder) {
  add(shared_path_next_ ? builder.no_subgroups() : builder);
  shared_path_next_ = !shared_path_next_;
}

const std::vector<Case>& all_cases() {
  static const Table kTable = [] {
    Table table;
    add_norm_cases(table);
    add_fusion_cases(table);
    add_operator_cases(table);
    add_step_cases(table);
    add_hadamard_cases(table);
    add_device_cases(table);
    return table;
  }();
  return kTable.cases();
}

}  // namespace vknorm::conformance
