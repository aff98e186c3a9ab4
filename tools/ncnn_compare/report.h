#pragma once

#include <ostream>

#include "comparison.h"

namespace vknorm::compare {

void print_table(const Request& request, const Findings& findings, std::ostream& out);

/// A header, and a row for each column of the table that did not fail.
void print_csv(const Request& request, const Findings& findings, std::ostream& out);

}  // namespace vknorm::compare
