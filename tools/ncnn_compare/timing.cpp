#include "timing.h"

#include <algorithm>

#include <benchmark.h>

#include "base/errors.h"
#include "ncnn_setup.h"

namespace vknorm::compare {

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

Status warm_up(const Inference& inference, const ncnn::GpuInfo& gpu) {
  if (ncnn_setup::is_software(gpu)) return {};
  // An H200 that has been idle takes about a third of a second to reach its full clock.
  constexpr double kWarmUpMs = 400;
  for (const double end = ncnn::get_current_time() + kWarmUpMs; ncnn::get_current_time() < end;)
    VKNORM_TRY(inference());
  return {};
}

Result<std::vector<double>> time_in_turns(const std::vector<Inference>& inferences, const Request& request) {
  struct Contender {
    const Inference* inference;
    std::vector<double> times = {};
    double spent_ms = 0;
  };
  std::vector<Contender> contenders;
  for (const Inference& inference : inferences) contenders.push_back({&inference});
  const double share_ms = 1000 * request.seconds / static_cast<double>(inferences.size());
  for (;;) {
    // The turn goes to the one that has had the least time so far.
    Contender* next = nullptr;
    for (Contender& contender : contenders) {
      const bool is_done = std::ssize(contender.times) >= request.runs && contender.spent_ms >= share_ms;
      if (!is_done && (next == nullptr || contender.spent_ms < next->spent_ms)) next = &contender;
    }
    if (next == nullptr) break;
    const double start = ncnn::get_current_time();
    VKNORM_TRY((*next->inference)());
    next->spent_ms += next->times.emplace_back(ncnn::get_current_time() - start);
  }
  std::vector<double> medians;
  for (const Contender& contender : contenders) medians.push_back(median(contender.times));
  return medians;
}

}  // namespace vknorm::compare
