// The text and the CSV rows that the tool writes. There is one Format for each way to run it.
#pragma once

#include "comparison.h"
#include "profile.h"

namespace vknorm::compare {

/// Exit statuses.
constexpr int kFailed = 1;
constexpr int kBadInput = 2;
constexpr int kWrongResult = 3;

/// What surrounds the answers of the single models.
struct Format {
  std::string heading;
  std::string csv_header;

  /// The last lines for a list, from the figures of each model that has any.
  std::string (*summarize)(const std::vector<std::vector<double>>& figures) = nullptr;
};

/// A table with a column for each variant, and a CSV row for each.
Format comparison_format();
Answer report_comparison(const ModelFiles& files, const Request& request, const Findings& findings);

/// One line and one CSV row for each model of a list.
Format gains_format();
Result<Answer> report_gain(const ModelFiles& files, const Request& request, const Findings& findings);

/// Two tables for each model, and a CSV row for each of their lines.
Format profile_format();
Answer report_profile(const ModelFiles& files, const Request& request, const Profile& profile);

}  // namespace vknorm::compare
