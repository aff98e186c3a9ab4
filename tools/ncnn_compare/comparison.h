// Runs one model stock, with the plugin, and fused, and measures each against ncnn's fp32 CPU result.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gpu_run.h"
#include "vknorm/status.h"
#include "vknorm/tensor.h"

namespace vknorm::compare {

struct Request {
  std::string param_path;
  std::string bin_path;               ///< Empty for random weights.
  std::vector<std::string> inputs;    ///< For each of the model's, "[NAME=]80x3000" or "[NAME=]FILE.npy".
  std::vector<std::string> expected;  ///< A .npy file for each output, or none.
  std::vector<std::string> disable;   ///< As in LoadOptions, for the fused net.
  DType storage = DType::f16;
  bool fp16_arithmetic = true;  ///< With f16 storage.
  std::optional<int> device;
  int runs = 10;
  unsigned seed = 0;
};

struct Distance {
  double largest = 0;   ///< Of one value, over all outputs.
  double relative = 0;  ///< The norm of the differences over the norm of the reference.
};

struct Column {
  std::string name;
  std::string failure = {};  ///< If not empty, the figures mean nothing.
  double load_ms = 0;
  double first_run_ms = 0;
  double run_ms = 0;  ///< The median.
  double gpu_ms = 0;  ///< The same, with inputs and outputs on the GPU.
  std::optional<int> dispatches = std::nullopt;
  Census on_cpu = {};
  Distance from_cpu = {};
  std::optional<Distance> from_expected = std::nullopt;
};

struct Findings {
  std::string device;
  Census norms;         ///< By layer type.
  std::string fusions;  ///< The lines of describe_fusions, after an inference.
  std::optional<Distance> cpu_from_expected;
  std::vector<Column> columns;
};

Result<Findings> run_comparison(const Request& request);

}  // namespace vknorm::compare
