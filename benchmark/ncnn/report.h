#pragma once

#include <ostream>
#include <string>
#include <vector>

#include "measure.h"

namespace vknorm::bench {

struct Row {
  SuiteCase suite_case;
  DType type;
  Measurements measurements;
};

void print_table(const std::vector<Row>& rows, const std::string& device, std::ostream& out);

void print_csv_header(std::ostream& out);

/// The fields of stock ncnn are empty where it cannot run the case.
void print_csv_row(const Row& row, const std::string& device, std::ostream& out);

}  // namespace vknorm::bench
