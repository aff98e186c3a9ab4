#include "batch.h"

#include <algorithm>
#include <filesystem>
#include <iostream>
#include <list>
#include <span>

#include "base/errors.h"
#include "output/output_files.h"
#include "own_layers.h"
#include "report.h"

namespace vknorm::compare {
namespace {

/// A worker's two steps: to prepare a Comparison or a Profiler, and to measure and report.
template <typename Measurement>
std::vector<Worker::Step> steps_of(const ModelFiles& files, const Request& request, auto report) {
  const auto measurement = std::make_shared<Measurement>(files, request);
  const auto prepare = [measurement]() -> Result<Answer> {
    VKNORM_TRY(measurement->prepare());
    return Answer();
  };
  const auto measure = [measurement, report, &files, &request]() -> Result<Answer> {
    VKNORM_LET(found, measurement->measure());
    return report(files, request, found);
  };
  return {prepare, measure};
}

/// For a model that cannot run, all that can be said is what would be fused.
std::vector<Worker::Step> listing_steps(const ModelFiles& files, const Request& request,
                                        const std::set<std::string>& missing_types) {
  const auto list = [&files, &request, missing_types]() -> Result<Answer> {
    VKNORM_LET(fusions, list_fusions(files, request, missing_types));
    return Answer{.exit_status = kBadInput,
                  .text = concat("What vknorm would do in ", files.name, ":\n", fusions, "\nBut ",
                                 cannot_run(missing_types).message(), "\n")};
  };
  return {[] { return Answer(); }, list};
}

std::vector<Worker::Step> steps_for(const ModelFiles& files, const Batch& batch, const Request& request) {
  const std::set<std::string> missing_types = find_missing_types(files.param_path);
  if (!missing_types.empty() && !batch.is_list) return listing_steps(files, request, missing_types);
  if (batch.profiles) return steps_of<Profiler>(files, request, report_profile);
  if (batch.is_list) return steps_of<Comparison>(files, request, report_gain);
  return steps_of<Comparison>(files, request, report_comparison);
}

/// Prints each model's answer as it comes, and keeps the CSV file up to date.
class Output {
 public:
  explicit Output(const Batch& batch)
      : batch_(batch),
        format_(batch.profiles ? profile_format() : (batch.is_list ? gains_format() : comparison_format())) {}

  Status begin() const {
    if (!batch_.csv_path.empty()) VKNORM_TRY(check_output_paths({batch_.csv_path}));
    return print(format_.heading);
  }

  Status add(const ModelFiles& files, const Result<Answer>& answer) {
    if (!answer.ok()) {
      if (!batch_.is_list) return answer.status();
      exit_status_ = std::max(exit_status_, kFailed);
      return print(concat(files.name, " failed: ", answer.status().message(), "\n"));
    }
    exit_status_ = std::max(exit_status_, answer->exit_status);
    if (!answer->figures.empty()) figures_.push_back(answer->figures);
    rows_ += answer->csv;
    VKNORM_TRY(print(answer->text));
    // So that a list that is interrupted keeps its rows. A pipe can take them only once, at the end.
    std::error_code unused;
    const std::filesystem::file_status target = std::filesystem::symlink_status(batch_.csv_path, unused);
    return batch_.is_list && (!exists(target) || is_regular_file(target)) ? save() : Status();
  }

  Result<int> finish() const {
    if (batch_.is_list && !figures_.empty()) VKNORM_TRY(print(format_.summarize(figures_)));
    VKNORM_TRY(save());
    return exit_status_;
  }

 private:
  static Status print(const std::string& text) {
    std::cout << text;
    return flush_standard_output();
  }

  Status save() const {
    if (batch_.csv_path.empty() || rows_.empty()) return {};
    return write_text_output(batch_.csv_path, format_.csv_header + rows_);
  }

  const Batch& batch_;
  Format format_;
  std::string rows_;
  std::vector<std::vector<double>> figures_;
  int exit_status_ = 0;
};

Status run_together(std::span<const ModelFiles> models, const Batch& batch, const Request& request,
                    Output& output) {
  std::list<Worker> workers;
  for (const ModelFiles& files : models) workers.emplace_back(steps_for(files, batch, request)).begin_step();
  std::vector<Result<Answer>> prepared;
  for (Worker& worker : workers) prepared.push_back(worker.finish_step());
  for (size_t index = 0; Worker & worker : workers) {
    VKNORM_TRY(output.add(models[index], prepared[index].ok() ? worker.run_step() : prepared[index]));
    ++index;
  }
  for (Worker& worker : workers) worker.stop();
  return {};
}

}  // namespace

Result<int> run_batch(const Batch& batch, const Request& request) {
  if (!batch.is_list) show_announcements();
  Output output(batch);
  VKNORM_TRY(output.begin());
  for (std::span<const ModelFiles> rest = batch.models; !rest.empty();) {
    const size_t count = std::min(rest.size(), static_cast<size_t>(batch.jobs));
    VKNORM_TRY(run_together(rest.first(count), batch, request, output));
    rest = rest.subspan(count);
  }
  return output.finish();
}

}  // namespace vknorm::compare
