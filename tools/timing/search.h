// Looks for the tuning that runs a sample of the suite fastest on one device.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string>

#include "vknorm/device.h"

namespace vknorm::bench {

struct SearchOptions {
  Tuning start;
  std::chrono::steady_clock::time_point deadline;  ///< No case is begun after it.
  std::function<void(const std::string& line)> on_progress;
};

struct SearchResult {
  Tuning tuning;
  double speed_up = 1;    ///< Over the start, as the geometric mean of the sample's cases.
  bool finished = false;  ///< False if the deadline came first.
};

/// Changes that give a wrong result are passed over. It fails if the start gives one.
Result<SearchResult> search_tuning(const std::shared_ptr<Device>& device, const SearchOptions& options);

}  // namespace vknorm::bench
