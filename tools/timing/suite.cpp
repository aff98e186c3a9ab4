#include "suite.h"

#include <algorithm>
#include <charconv>
#include <fstream>
#include <map>
#include <sstream>

#include "base/errors.h"
#include "base/sizes.h"

namespace vknorm::bench {
namespace {

using conformance::Op;

std::string trimmed(const std::string& text) {
  const size_t first = text.find_first_not_of(" \t\r");
  return first == std::string::npos ? "" : text.substr(first, text.find_last_not_of(" \t\r") - first + 1);
}

std::vector<std::string> split(const std::string& line, char separator) {
  std::vector<std::string> fields(1);
  bool quoted = false;
  for (const char letter : line) {
    if (letter == '"') {
      quoted = !quoted;
    } else if (letter == separator && !quoted) {
      fields.emplace_back();
    } else {
      fields.back() += letter;
    }
  }
  std::ranges::transform(fields, fields.begin(), trimmed);
  return fields;
}

/// 0 unless the text is a positive whole number.
int64_t positive(const std::string& text) {
  int64_t value = 0;
  const char* end = text.data() + text.size();
  return std::from_chars(text.data(), end, value).ptr == end ? std::max<int64_t>(value, 0) : 0;
}

Result<SuiteCase> parse_case(std::map<std::string, std::string> row) {
  SuiteCase parsed{.name = row["name"]};
  const auto op = std::ranges::find(kOperators, row["op"], &Operator::name);
  if (op == kOperators.end()) return invalid("unknown op '", row["op"], "'");
  parsed.op = static_cast<Op>(op - kOperators.begin());
  if (!row["variant"].empty()) {
    const auto variant = std::ranges::find(kVariantNames, row["variant"]);
    if (variant == kVariantNames.end()) return invalid("unknown variant '", row["variant"], "'");
    parsed.variant = static_cast<Variant>(variant - kVariantNames.begin());
  }
  for (const std::string& size : split(row["shape"], 'x')) {
    if (positive(size) == 0) return invalid("shape '", row["shape"], "' is not of the form 32x4096");
    parsed.shape.push_back(positive(size));
  }
  if (parsed.shape.rank() > kMaxRank || element_count(parsed.shape) > kMaxElements)
    return invalid("shape '", row["shape"], "' has too many axes or elements");
  if (parsed.op == Op::groupnorm) parsed.groups = positive(row["groups"]);
  if (parsed.groups == 0) return invalid("groups '", row["groups"], "' is not a positive whole number");
  return parsed;
}

Result<std::vector<SuiteCase>> parse_suite(std::istream& text, const std::string& source) {
  std::string line;
  std::getline(text, line);
  if (line.starts_with("\xef\xbb\xbf")) line.erase(0, 3);
  const std::vector<std::string> columns = split(line, ',');
  for (const char* needed : {"name", "op", "shape"}) {
    if (std::ranges::count(columns, needed) == 0)
      return invalid(source, " has no column '", needed, "' in its comma-separated first line");
  }
  std::vector<SuiteCase> cases;
  for (int number = 2; std::getline(text, line); ++number) {
    if (line.find_first_not_of(", \t\r") == std::string::npos) continue;
    const std::vector<std::string> fields = split(line, ',');
    std::map<std::string, std::string> row;
    for (size_t at = 0; at < std::min(fields.size(), columns.size()); ++at) row[columns[at]] = fields[at];
    const Result<SuiteCase> parsed = parse_case(row);
    if (!parsed.ok()) return invalid(source, ", line ", number, ": ", parsed.status().message());
    cases.push_back(*parsed);
  }
  if (cases.empty()) return invalid(source, " has no cases");
  return cases;
}

}  // namespace

Result<std::vector<SuiteCase>> read_suite(const std::string& path) {
  std::ifstream file(path);
  if (!file) return invalid("cannot read ", path);
  return parse_suite(file, path);
}

std::vector<SuiteCase> standard_suite() {
  std::istringstream text(
#include "suite.inc"
  );
  return *parse_suite(text, "suite.csv");
}

std::vector<SuiteCase> operator_suite() {
  std::istringstream text(
#include "operators.inc"
  );
  return *parse_suite(text, "operators.csv");
}

SuiteCase shrunk(SuiteCase suite_case, int64_t max_elements) {
  Dims& shape = suite_case.shape;
  const bool by_channel =
      operator_of(suite_case.op).has(Trait::channels) || suite_case.variant >= Variant::over_channels;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (axis == (by_channel ? 1 : shape.rank() - 1)) continue;
    // An axis that ncnn would pack stays a multiple of four.
    const bool may_be_packed = !by_channel || (suite_case.variant >= Variant::hwc && axis > 1);
    const int64_t step = may_be_packed && shape[axis] % 4 == 0 ? 4 : 1;
    while (element_count(shape) > max_elements && shape[axis] > step)
      shape[axis] = round_up(shape[axis] / 2, step);
  }
  return suite_case;
}

}  // namespace vknorm::bench
