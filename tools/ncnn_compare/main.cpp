#include <algorithm>
#include <filesystem>
#include <iostream>

#include <cpu.h>
#include <CLI/CLI.hpp>

#include "base/errors.h"
#include "batch.h"
#include "model_list.h"
#include "output/output_files.h"
#include "report.h"

namespace {

using namespace vknorm;           // NOLINT(google-build-using-namespace)
using namespace vknorm::compare;  // NOLINT(google-build-using-namespace)

constexpr const char* kExamples =
    R"(Shapes and arrays list the slowest axis first and have no batch axis: w, hxw, cxhxw or cxdxhxw.

Exit status: 0 done; 1 a device or a run failed; 2 bad input, or a model that cannot be run here;
3 the result is wrong.

Examples:
  vknorm-ncnn-compare model.param model.bin --shape 3x224x224
  vknorm-ncnn-compare model.param --shape in0=77x768 --shape in1=4x64x64 --dtype f32
  vknorm-ncnn-compare model.param model.bin --input mel.npy --expect pytorch.npy
  vknorm-ncnn-compare model.param --shape 3x224x224 --profile
  vknorm-ncnn-compare models.csv --no-reference --seconds 1 --jobs 8 --csv gains.csv)";

void add_model_options(CLI::App& app, ModelFiles& files) {
  app.add_option("model", files.param_path,
                 "The .param file, or a .csv file that lists models in the columns `model` and `inputs`")
      ->required()
      ->check(CLI::ExistingFile);
  app.add_option("bin", files.bin_path, "The .bin file; seeded random weights without it")
      ->check(CLI::ExistingFile);
  app.add_option("--shape,--input", files.inputs,
                 "Once for each input, in the model's order or as NAME=...: a shape for random values, or a "
                 ".npy file of floats or integers")
      ->allow_extra_args(false);
  app.add_option("--expect", files.expected, "Once for each output: a .npy file to measure against as well")
      ->allow_extra_args(false);
}

void add_net_options(CLI::App& app, Request& request) {
  const auto set_storage = [&request](const std::string& name) {
    for (const DType type : {DType::f32, DType::f16, DType::bf16}) {
      if (name == to_string(type)) request.precision.storage = type;
    }
  };
  app.add_option_function<std::string>("--dtype", set_storage, "How ncnn stores blobs (default f16)")
      ->check(CLI::IsMember({"f32", "f16", "bf16"}));
  app.add_flag("!--no-fp16-arithmetic", request.precision.fp16_arithmetic,
               "With f16, have ncnn's layers compute in fp32");
  app.add_option("--disable", request.disable,
                 "A layer, chain or neighbour that the fused net leaves to ncnn, such as Softmax or +Permute")
      ->allow_extra_args(false);
  app.add_option("--device", request.device, "ncnn's index of the GPU");
  // A few layers between two of the GPU's gain nothing from more, and lose if a container has fewer cores
  // than it shows.
  request.threads = std::min(ncnn::get_physical_big_cpu_count(), 4);
  app.add_option("--threads", request.threads, "For layers on the CPU")
      ->check(CLI::Range(1, 1024))
      ->capture_default_str();
  app.add_option("--seed", request.seed, "For random weights and inputs")->capture_default_str();
  app.add_option("--tuning-file", request.tuning_file, "The plugin's launch settings, from `vknorm tune`");
}

void add_measuring_options(CLI::App& app, Request& request, Batch& batch) {
  app.add_flag(
      "--profile", batch.profiles,
      "Instead of comparing, show the GPU's time by layer type, and each of vknorm's calls beside a copy");
  app.add_option("--runs", request.runs,
                 "Time at least this many inferences (default 10, or 3 with --seconds)")
      ->check(CLI::Range(1, 100000));
  app.add_option("--seconds", request.seconds, "Time each model for at least this long")
      ->check(CLI::Range(0.0, 3600.0));
  app.add_option("--tolerance", request.tolerance, "A result with a larger relative error is wrong")
      ->check(CLI::NonNegativeNumber)
      ->capture_default_str();
  app.add_flag("!--no-reference", request.with_reference, "Skip the fp32 run on the CPU, which can be slow");
  app.add_flag("--start-up", request.with_start_up,
               "For a list, also time the load and the first two inferences");
  app.add_option("--jobs", batch.jobs, "How many models of a list load at once; they are timed one by one")
      ->check(CLI::Range(1, 64))
      ->capture_default_str();
  app.add_option("--csv", batch.csv_path, "Also write the figures to this file");
}

Result<int> run(ModelFiles files, Batch batch, const Request& request) {
  if (!batch.is_list) {
    files.name = std::filesystem::path(files.param_path).stem().string();
    batch.models = {files};
    return run_batch(batch, request);
  }
  if (!files.bin_path.empty() || !files.inputs.empty() || !files.expected.empty())
    return invalid("a list takes no .bin file, --shape, --input or --expect: its rows name the inputs");
  VKNORM_LET(models, read_model_list(files.param_path));
  batch.models = models;
  return run_batch(batch, request);
}

}  // namespace

int main(int argc, char** argv) {
  reserve_standard_streams();
  ModelFiles files;
  Request request;
  Batch batch;
  CLI::App app("Runs an ncnn model stock and with vknorm, and compares their speed and their results.");
  app.footer(kExamples);
  add_model_options(app, files);
  add_net_options(app, request);
  add_measuring_options(app, request, batch);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kBadInput;
  }
  batch.is_list = files.param_path.ends_with(".csv") || files.param_path.ends_with(".CSV");
  request.with_plain_plugin = request.with_diagnosis = !batch.is_list;
  request.with_start_up |= !batch.is_list;
  if (app.count("--seconds") != 0 && app.count("--runs") == 0) request.runs = 3;

  const Result<int> status = run(files, batch, request);
  if (status.ok()) return *status;
  std::cerr << "vknorm-ncnn-compare: " << status.status().message() << '\n';
  return status.status().code() == StatusCode::device_failure ? kFailed : kBadInput;
}
