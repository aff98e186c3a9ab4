// Times the layers beside a copy of the same size, and checks what it times (docs/performance.md).

#include <benchmark/benchmark.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdio>
#include <fstream>
#include <iostream>
#include <iterator>
#include <list>
#include <map>

#include "base/errors.h"
#include "host_time.h"
#include "trial.h"

namespace vknorm::bench {
namespace {

constexpr std::array kTypes = {DType::f32, DType::f16, DType::bf16};
constexpr int64_t kSoftwareElements = 1 << 16;

struct Options {
  std::string suite;
  std::string csv;
  std::string tuning_file;
  std::optional<int> device;
  std::vector<std::string> cases;
  std::vector<std::string> types;
  std::vector<std::string> variants;
  std::vector<std::string> tunings;
  std::vector<std::string> sweeps;
  bool host_time = false;
};

class MedianReporter : public benchmark::BenchmarkReporter {
 public:
  bool ReportContext(const Context& /*context*/) override { return true; }
  void ReportRuns(const std::vector<Run>& runs) override {
    for (const Run& run : runs) {
      if (run.aggregate_name == "median") microseconds = run.GetAdjustedRealTime();
    }
  }

  double microseconds = 0;
};

double median_microseconds(int repetitions, const std::function<double()>& measure) {
  const auto run = [&](benchmark::State& state) {
    while (state.KeepRunning()) state.SetIterationTime(measure() * 1e-6);
  };
  // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): the library owns what is registered.
  auto* chain = benchmark::RegisterBenchmark("chain", run);
  chain->UseManualTime()->Iterations(1)->Repetitions(repetitions)->Unit(benchmark::kMicrosecond);
  MedianReporter reporter;
  benchmark::RunSpecifiedBenchmarks(&reporter);
  benchmark::ClearRegisteredBenchmarks();
  return reporter.microseconds;
}

bool is_chosen(const std::vector<std::string>& chosen, const std::string& name) {
  return chosen.empty() || std::ranges::count(chosen, name) > 0;
}

/// Each of the tunings, with each combination of the swept values.
std::vector<std::string> tunings_to_try(const Options& options) {
  std::vector<std::string> tunings = options.tunings.empty() ? std::vector<std::string>{""} : options.tunings;
  for (const std::string& sweep : options.sweeps) {
    const std::string field = sweep.substr(0, sweep.find('=') + 1);
    std::vector<std::string> wider;
    for (const std::string& tuning : tunings) {
      for (const std::string& value : CLI::detail::split(sweep.substr(field.size()), ','))
        wider.push_back(std::string(tuning).append(tuning.empty() ? "" : ",").append(field).append(value));
    }
    tunings = wider;
  }
  return tunings;
}

Result<std::vector<SuiteCase>> choose_cases(const Options& options) {
  VKNORM_LET(suite, options.suite.empty() ? standard_suite() : read_suite(options.suite));
  if (options.suite.empty()) std::ranges::copy(operator_suite(), std::back_inserter(suite));
  for (const std::string& name : options.cases) {
    if (std::ranges::count(suite, name, &SuiteCase::name) == 0)
      return invalid("the suite has no case '", name, "'");
  }
  std::erase_if(suite, [&](const SuiteCase& listed) { return !is_chosen(options.cases, listed.name); });
  return suite;
}

Result<std::list<Workload>> choose_workloads(const std::vector<SuiteCase>& cases, const Options& options,
                                             bool software) {
  // A software driver takes longer to compile a variant than to run it, so by default it gets only the first.
  const Variant last_usual =
      software && options.types.empty() && options.cases.empty() ? Variant::plain : Variant::fused;
  std::list<Workload> workloads;
  for (const SuiteCase& listed : cases) {
    const SuiteCase suite_case = software ? shrunk(listed, kSoftwareElements) : listed;
    for (const DType type : kTypes) {
      for (size_t variant = 0; variant < kVariantNames.size(); ++variant) {
        const auto kind = static_cast<Variant>(variant);
        const bool is_usual = listed.variant ? kind == listed.variant : kind <= last_usual;
        const bool wanted = options.variants.empty()
                                ? is_usual
                                : is_chosen(options.variants, kVariantNames[variant]) &&
                                      (is_usual || !listed.variant || !options.cases.empty());
        if (!wanted || !is_chosen(options.types, to_string(type))) continue;
        if (auto workload = Workload::make(suite_case, type, kind)) workloads.push_back(*std::move(workload));
      }
    }
  }
  if (workloads.empty()) return invalid("the chosen variants apply to none of the chosen cases");
  return workloads;
}

class Run {
 public:
  Run(std::shared_ptr<Device> device, Arena arena, bool sweeping, std::ostream& csv)
      : device_(std::move(device)), arena_(std::move(arena)), sweeping_(sweeping), csv_(csv) {
    csv_ << "name,dtype,variant,us,copy_us,dispatches,max_error,shape,device"
         << (sweeping ? ",path,compile_ms,tuning\n" : "\n");
    std::printf("%-16s %-16s %-5s %-13s %9s %9s %6s %10s %8s  %s\n", "case", "shape", "type", "variant", "us",
                "copy us", "x copy", "dispatches", "error", "last dispatch, threads");
  }

  /// A trial that fails is reported, and the others still run.
  void run_all(std::vector<Trial>& trials) {
    prepare_all(device_, arena_, trials);
    for (auto trial = trials.begin(); trial != trials.end(); ++trial) {
      const auto same_plan = [&](const Trial& other) {
        return other.workload == trial->workload && other.kernels == trial->kernels &&
               other.grids == trial->grids;
      };
      if (std::any_of(trials.begin(), trial, same_plan)) continue;
      const Status status = report(*trial);
      if (status.ok()) continue;
      std::cerr << trial->workload->suite_case.name << ": " << status.message() << '\n';
      failure = status;
    }
  }

  Status failure;

 private:
  Status report(const Trial& trial) {
    const Workload& workload = *trial.workload;
    const Result<Measurement> measured = measure(arena_, trial);
    VKNORM_TRY(measured.status());
    if (!copy_times_.contains(workload.copied_bytes())) {
      const Result<double> copy = arena_.time_copy(workload.copied_bytes());
      VKNORM_TRY(copy.status());
      copy_times_[workload.copied_bytes()] = *copy;
    }
    const double copy = copy_times_[workload.copied_bytes()];
    const std::string& name = workload.suite_case.name;
    const std::string shape = to_string(workload.suite_case.shape);
    const char* variant = kVariantNames[static_cast<size_t>(workload.variant)];
    std::printf("%-16s %-16s %-5s %-13s %9.2f %9.2f %6.3f %10zu %8.1e  %s %s\n", name.c_str(), shape.c_str(),
                to_string(workload.type), variant, measured->microseconds, copy,
                measured->microseconds / copy, trial.kernels.size(), measured->max_error, trial.path.c_str(),
                trial.tuning.c_str());
    std::fflush(stdout);
    csv_ << field(name) << ',' << to_string(workload.type) << ',' << variant << ',' << measured->microseconds
         << ',' << copy << ',' << trial.kernels.size() << ',' << measured->max_error << ',' << shape << ','
         << field(device_->profile().name);
    if (sweeping_) csv_ << ',' << trial.path << ',' << trial.compile_ms << ',' << field(trial.tuning);
    csv_ << std::endl;
    if (is_accurate(*measured, workload.type)) return {};
    return {StatusCode::device_failure, "the output is wrong"};
  }

  static std::string field(const std::string& text) {
    return text.find(',') == std::string::npos ? text : '"' + text + '"';
  }

  std::shared_ptr<Device> device_;
  Arena arena_;
  bool sweeping_;
  std::ostream& csv_;
  std::map<uint64_t, double> copy_times_;
};

Status run(const Options& options) {
  const std::vector<std::string> tunings = tunings_to_try(options);
  for (const std::string& tuning : tunings) VKNORM_TRY(parse_tuning(tuning, {}).status());
  const Result<std::shared_ptr<Device>> device =
      open_device({.index = options.device, .tuning_file = options.tuning_file});
  VKNORM_TRY(device.status());
  const DeviceProfile& profile = (*device)->profile();
  const bool software = profile.kind == DeviceKind::software;
  VKNORM_LET(cases, choose_cases(options));
  if (options.host_time) {
    print_host_times(*device, cases);
    return {};
  }
  Result<std::list<Workload>> workloads = choose_workloads(cases, options, software);
  VKNORM_TRY(workloads.status());

  uint64_t side_bytes = 0;
  for (const Workload& workload : *workloads)
    side_bytes = std::max({side_bytes, workload.bytes(), workload.copied_bytes()});
  Result<Arena> arena = Arena::create(*device, side_bytes, {.median = median_microseconds});
  VKNORM_TRY(arena.status());
  std::ofstream csv;
  if (!options.csv.empty()) csv.open(options.csv);
  if (!csv) return invalid("cannot write ", options.csv);

  std::cout << profile.name << " (" << profile.driver << ")\n";
  if (software) std::cout << "A software driver: the cases are shrunk, and its times say nothing of a GPU.\n";
  Run run(*device, *std::move(arena), tunings.size() > 1, csv);
  // Trials are compiled in batches: large enough to keep every core busy, and small enough that rows keep
  // coming.
  constexpr size_t kBatch = 512;
  std::vector<Trial> trials;
  for (Workload& workload : *workloads) {
    for (const std::string& tuning : tunings) trials.push_back({.workload = &workload, .tuning = tuning});
    if (trials.size() < kBatch && !software && &workload != &workloads->back()) continue;
    run.run_all(trials);
    trials.clear();
  }
  if (!options.csv.empty() && !csv) return invalid("cannot write ", options.csv);
  return run.failure;
}

}  // namespace
}  // namespace vknorm::bench

int main(int argc, char** argv) try {
  namespace bench = vknorm::bench;
  bench::Options options;
  CLI::App app("Times vknorm's layers beside a copy of the same size.");
  app.footer("Example: perf_layernorm --case wide-4096 --sweep row_quads=1,2,4 --sweep team_threads=128,256");
  app.add_option("--suite", options.suite,
                 "CSV file with the columns name, op, shape, groups and perhaps variant");
  app.add_option("--csv", options.csv, "Also write the results to this file");
  app.add_option("--device", options.device, "A number from `vknorm devices`");
  app.add_option("--case", options.cases, "Only these cases")->delimiter(',');
  app.add_option("--dtype", options.types, "Only these types")
      ->delimiter(',')
      ->check(CLI::IsMember({"f32", "f16", "bf16"}));
  app.add_option("--variant", options.variants,
                 "Only these variants; by default, a case's own or else those up to fused")
      ->delimiter(',')
      ->check(
          CLI::IsMember(std::vector<std::string>(bench::kVariantNames.begin(), bench::kVariantNames.end())));
  app.add_option("--tuning", options.tunings,
                 "Changes to the device's tuning: row_quads=4,tile_threads=256. Several are compared");
  app.add_option("--tuning-file", options.tuning_file, "Start from this file of `vknorm tune`");
  app.add_option("--sweep", options.sweeps,
                 "Values to try for a tuning field: row_quads=1,2,4. Several are combined");
  app.add_flag("--host-time", options.host_time,
               "Instead, print the CPU time that one plain f16 call of each case takes to plan")
      ->excludes("--csv", "--dtype", "--variant", "--tuning", "--sweep");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  int no_flags = 1;
  benchmark::Initialize(&no_flags, argv);
  const vknorm::Status status = bench::run(options);
  if (status.ok()) return 0;
  std::cerr << "perf_layernorm: " << status.message() << '\n';
  return status.code() == vknorm::StatusCode::device_failure ? 1 : 2;
} catch (const std::exception& error) {
  std::cerr << "perf_layernorm: " << error.what() << '\n';
  return 1;
}
