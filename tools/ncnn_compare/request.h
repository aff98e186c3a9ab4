// What the command line asks for.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "vknorm/tensor.h"

namespace vknorm::compare {

/// One model, and what to feed it.
struct ModelFiles {
  std::string name;  ///< For reports.
  std::string param_path;
  std::string bin_path;               ///< Empty for random weights.
  std::vector<std::string> inputs;    ///< For each of the model's, "[NAME=]80x3000" or "[NAME=]FILE.npy".
  std::vector<std::string> expected;  ///< A .npy file for each output, or none.
};

struct Precision {
  DType storage = DType::f16;
  bool fp16_arithmetic = true;  ///< Matters only with f16 storage.

  bool computes_in_f16() const { return storage == DType::f16 && fp16_arithmetic; }
};

/// How each model is run and measured.
struct Request {
  Precision precision;
  std::vector<std::string> disable;  ///< As in LoadOptions, for the fused net.
  std::string tuning_file;
  std::optional<int> device;
  int threads = 1;  ///< For the layers on the CPU.
  unsigned seed = 0;

  int runs = 10;       ///< Each time is the median of at least this many inferences,
  double seconds = 0;  ///< and all the timing of a model goes on for at least this long.

  double tolerance = 0.1;  ///< A result with a larger relative error is wrong.

  bool with_reference = true;  ///< Computes ncnn's fp32 result on the CPU, and measures errors against it.
  bool with_start_up = false;  ///< Times the load and the first two inferences.
  bool with_plain_plugin = true;
  bool with_diagnosis = true;  ///< Of a wrong result. It needs the reference.
};

}  // namespace vknorm::compare
