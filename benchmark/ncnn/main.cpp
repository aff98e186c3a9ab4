// The suite's norms inside a real ncnn::Net: the built-in layers and the plugin's, side by side.
#include <algorithm>
#include <climits>
#include <fstream>
#include <iostream>

#include <gpu.h>
#include <CLI/CLI.hpp>

#include "base/errors.h"
#include "ncnn_setup.h"
#include "operators.h"
#include "report.h"

namespace vknorm::bench {
namespace {

/// Keeps a software driver's run to minutes.
constexpr int64_t kSoftwareElements = int64_t{1} << 16;

struct Options {
  std::string suite_path;
  std::string csv_path;
  std::string filter;
  std::vector<std::string> types = {"f32", "f16"};
  std::optional<int> device;
  bool creation_only = false;
  bool operators = false;
};

void apply_filter(const std::string& filter, std::vector<SuiteCase>& cases) {
  const bool is_name = std::ranges::count(cases, filter, &SuiteCase::name) > 0;
  std::erase_if(cases, [&](const SuiteCase& c) {
    return is_name ? c.name != filter : c.name.find(filter) == std::string::npos;
  });
}

std::vector<DType> chosen_types(const Options& options) {
  std::vector types = {DType::f32, DType::f16, DType::bf16};
  std::erase_if(types, [&](DType type) { return std::ranges::count(options.types, to_string(type)) == 0; });
  return types;
}

Result<std::vector<SuiteCase>> choose_cases(const Options& options, bool software) {
  Result<std::vector<SuiteCase>> cases =
      options.suite_path.empty() ? standard_suite() : read_suite(options.suite_path);
  if (!cases.ok()) return cases;
  apply_filter(options.filter, *cases);
  std::erase_if(*cases, [](const SuiteCase& c) { return c.op >= conformance::Op::fwht || c.variant; });
  if (cases->empty()) return invalid("no norm of the suite has '", options.filter, "' in its name");
  for (SuiteCase& c : *cases) {
    if (software) c = shrunk(c, kSoftwareElements);
    // The library refuses a shape that makes no sense for the operator, such as groups that do not divide it.
    const Tensor tensor = dense_tensor(DType::f32, c.shape);
    const Layer layer = make_layer({.op = c.op, .groups = c.groups});
    const Result<uint64_t> plan = layer.scratch_bytes({}, {.input = tensor, .output = tensor});
    if (!plan.ok() && plan.status().code() == StatusCode::invalid_input)
      return invalid(c.name, ": ", plan.status().message());
    const int64_t count = element_count(c.shape);
    if (count < 1 || count > INT_MAX)
      return invalid(c.name, ": an ncnn blob has between 1 and ", INT_MAX, " elements");
  }
  return cases;
}

/// Prints rows like those of docs/figures/peers.csv.
Status run_operators(const Options& options) {
  VKNORM_LET(device, ncnn_setup::choose_device(options.device));
  std::vector<SuiteCase> cases = operator_suite();
  apply_filter(options.filter, cases);
  if (cases.empty()) return invalid("no operator of the suite has '", options.filter, "' in its name");
  TestBed bed(device);
  std::cout << "name,dtype,peer,us\n";
  for (const SuiteCase& c : cases) {
    for (const DType type : chosen_types(options)) {
      VKNORM_LET(us, time_stock_operator(bed, c, type));
      if (us) std::cout << c.name << ',' << to_string(type) << ",ncnn," << *us << std::endl;
    }
  }
  return {};
}

Status run_norms(const Options& options) {
  const Result<int> device = ncnn_setup::choose_device(options.device);
  if (!device.ok()) return device.status();
  const ncnn::GpuInfo& info = ncnn::get_gpu_info(*device);
  const Result<std::vector<SuiteCase>> cases = choose_cases(options, ncnn_setup::is_software(info));
  if (!cases.ok()) return cases.status();
  std::ofstream csv;
  if (!options.csv_path.empty()) {
    csv.open(options.csv_path);
    print_csv_header(csv);
    if (!csv.flush()) return invalid("cannot write ", options.csv_path);
  }

  // ncnn logs as it goes, so the table waits for the end. An interrupted run keeps its CSV rows.
  std::vector<Row> rows;
  TestBed bed(*device);
  for (const DType type : chosen_types(options)) {
    for (const SuiteCase& c : *cases) {
      std::cerr << "Measuring " << c.name << " in " << to_string(type) << '\n';
      const Result<Measurements> measurements = measure(bed, NetWorkload(c, type), options.creation_only);
      if (!measurements.ok()) return measurements.status();
      rows.push_back({c, type, *measurements});
      if (csv.is_open()) print_csv_row(rows.back(), info.device_name(), csv);
      if (!csv.flush()) return invalid("cannot write ", options.csv_path);
    }
  }
  print_table(rows, info.device_name(), std::cout);
  if (!options.creation_only) {
    VKNORM_LET(empty, bed.empty_layer_cost());
    std::cout << std::fixed << "\nA ReLU of four numbers takes " << 1000 * empty.total_ms << " us, of which "
              << 1000 * empty.record_ms << " are recording\n";
  }
  const auto is_right = [](const Row& row) { return row.measurements.plugin.accuracy.as_promised; };
  return std::ranges::all_of(rows, is_right)
             ? Status()
             : Status(StatusCode::device_failure, "the plugin's output is wrong");
}

}  // namespace
}  // namespace vknorm::bench

int main(int argc, char** argv) {
  constexpr int kFailed = 1;
  constexpr int kBadInput = 2;
  vknorm::bench::Options options;
  CLI::App app("Times the suite's norms inside ncnn, with its built-in layers and with vknorm's.");
  app.add_option("--suite", options.suite_path, "A CSV file of cases, instead of the standard ones");
  app.add_option("--filter", options.filter,
                 "Only the case of this name, or else those with this in their name");
  app.add_option("--dtype", options.types, "How ncnn stores blobs")
      ->check(CLI::IsMember({"f32", "f16", "bf16"}))
      ->capture_default_str();
  app.add_option("--device", options.device, "ncnn's index of the GPU");
  app.add_flag("--creation-only", options.creation_only,
               "Time no calls, which makes a process for each case quick");
  app.add_option("--csv", options.csv_path, "Also write the figures to this file");
  app.add_flag("--operators", options.operators,
               "Instead, time the other operators in stock ncnn, and print CSV")
      ->excludes("--suite", "--creation-only", "--csv");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kBadInput;
  }
  const vknorm::Status status =
      options.operators ? vknorm::bench::run_operators(options) : vknorm::bench::run_norms(options);
  if (status.ok()) return 0;
  std::cerr << "perf_ncnn: " << status.message() << '\n';
  return status.code() == vknorm::StatusCode::device_failure ? kFailed : kBadInput;
}
