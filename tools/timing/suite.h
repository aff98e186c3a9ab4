// Benchmark cases, from a CSV file with the columns name, op, shape and groups.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "conformance/reference.h"
#include "vknorm/status.h"
#include "vknorm/tensor.h"

namespace vknorm::bench {

struct SuiteCase {
  std::string name;
  conformance::Op op = conformance::Op::layernorm;
  Dims shape;
  int64_t groups = 1;  ///< Of a GroupNorm.
};

/// Other columns are ignored. Takes quoted fields, CRLF and a byte order mark, as spreadsheets save them.
Result<std::vector<SuiteCase>> read_suite(const std::string& path);

/// The cases of benchmark/suite.csv.
std::vector<SuiteCase> standard_suite();

/// The case with its batch, then its other free axes, halved until it has about `max_elements`.
SuiteCase shrunk(SuiteCase suite_case, int64_t max_elements);

}  // namespace vknorm::bench
