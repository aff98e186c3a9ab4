#include <algorithm>
#include <cstdio>
#include <iostream>
#include <sstream>

#include <CLI/CLI.hpp>

#include "base/errors.h"
#include "output/output_files.h"
#include "report.h"
#include "vknorm/ncnn.h"
#include "watch.h"

namespace {

constexpr int kFailed = 1;
constexpr int kBadInput = 2;

constexpr const char* kExamples =
    R"(Shapes and arrays list the slowest axis first and have no batch axis: w, hxw, cxhxw or cxdxhxw.

Examples:
  vknorm-ncnn-compare model.param model.bin --shape 3x224x224
  vknorm-ncnn-compare model.param --shape in0=77x768 --shape in1=4x64x64 --dtype f32
  vknorm-ncnn-compare model.param model.bin --input mel.npy --expect pytorch.npy)";

using namespace vknorm;  // NOLINT(google-build-using-namespace)

int exit_status(const Result<int>& result) {
  if (result.ok()) return *result;
  std::cerr << "vknorm-ncnn-compare: " << result.status().message() << '\n';
  return result.status().code() == StatusCode::device_failure ? kFailed : kBadInput;
}

Result<int> run_and_report(const compare::Request& request, const std::string& csv_path) {
  const Result<compare::Findings> findings = compare::run_comparison(request);
  VKNORM_TRY(findings.status());
  OutputFiles files;
  print_table(request, *findings, std::cout);
  VKNORM_TRY(flush_standard_output());
  if (!csv_path.empty()) {
    std::ostringstream csv;
    print_csv(request, *findings, csv);
    VKNORM_TRY(files.add(csv_path));
    VKNORM_TRY(files.write({[&](std::FILE* file) {
      std::fputs(csv.str().c_str(), file);
      return Status();
    }}));
  }
  VKNORM_TRY(files.commit());
  const auto succeeded = [](const compare::Column& column) { return column.failure.empty(); };
  return std::ranges::all_of(findings->columns, succeeded) ? 0 : kFailed;
}

}  // namespace

int main(int argc, char** argv) {
  reserve_standard_streams();
  compare::Request request;
  std::string dtype = "f16";
  std::string csv_path;
  std::string tuning_file;

  CLI::App app(
      "Runs an ncnn model stock, with vknorm's plugin, and with its fusions, and compares the three.");
  app.footer(kExamples);
  app.add_option("param", request.param_path, "The .param file")->required()->check(CLI::ExistingFile);
  app.add_option("bin", request.bin_path, "The .bin file; seeded random weights without it")
      ->check(CLI::ExistingFile);
  app.add_option("--shape,--input", request.inputs,
                 "Once for each input, in the model's order or as NAME=...: a shape for random values, or a "
                 ".npy file of floats or integers")
      ->allow_extra_args(false);
  app.add_option("--expect", request.expected, "Once for each output: a .npy file to measure against as well")
      ->allow_extra_args(false);
  app.add_option("--dtype", dtype, "How ncnn stores blobs")
      ->check(CLI::IsMember({"f32", "f16", "bf16"}))
      ->capture_default_str();
  app.add_flag("!--no-fp16-arithmetic", request.fp16_arithmetic,
               "With f16, have ncnn's layers compute in fp32");
  app.add_option("--disable", request.disable,
                 "A layer, chain or neighbour that the fused net leaves to ncnn, such as Softmax or +Permute")
      ->allow_extra_args(false);
  app.add_option("--device", request.device, "ncnn's index of the GPU");
  app.add_option("--runs", request.runs, "Timed inferences")
      ->check(CLI::Range(1, 100000))
      ->capture_default_str();
  app.add_option("--seed", request.seed, "For random weights and inputs")->capture_default_str();
  app.add_option("--tuning-file", tuning_file, "The plugin's launch settings, from `vknorm tune`");
  app.add_option("--csv", csv_path, "Also write the figures to this file");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kBadInput;
  }
  for (const DType type : {DType::f32, DType::f16, DType::bf16}) {
    if (dtype == to_string(type)) request.storage = type;
  }

  return exit_status(compare::watch([&] {
    return vknorm::use_tuning_file(tuning_file) != 0 ? kBadInput
                                                     : exit_status(run_and_report(request, csv_path));
  }));
}
