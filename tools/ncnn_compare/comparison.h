// Runs one model stock and with vknorm, and measures the speed and the error of each.
#pragma once

#include <list>

#include "distance.h"
#include "loaded_net.h"
#include "worker.h"

namespace vknorm::compare {

/// What a program waits for before it runs at full speed. The plugin may still compile in the second
/// inference.
struct StartUp {
  double load_ms = 0;
  double first_run_ms = 0;
  double second_run_ms = 0;
};

struct Column {
  Variant variant = Variant::stock;
  Status failure = {};  ///< Unless it is ok, the figures mean nothing.
  std::optional<StartUp> start_up = std::nullopt;
  double run_ms = 0;  ///< The median.
  double gpu_ms = 0;  ///< The same, with inputs and outputs on the GPU.
  std::optional<int> dispatches = std::nullopt;
  Census on_cpu = {};
  std::optional<Distance> from_cpu = std::nullopt;
  std::optional<Distance> from_expected = std::nullopt;
  std::optional<Distance> from_stock = std::nullopt;
};

struct Findings {
  std::string device;
  Census norms;
  std::string fusions;  ///< The lines of describe_fusions, after an inference.
  std::optional<Distance> cpu_from_expected;
  std::string diagnosis;        ///< Lines about a wrong result.
  std::vector<Column> columns;  ///< Stock is the first, and fused the last.
};

class Comparison {
 public:
  Comparison(ModelFiles files, const Request& request) : files_(std::move(files)), request_(request) {}

  /// Loads the nets and checks their results. This mostly takes the CPU, so several models can do it at once.
  Status prepare();

  /// Times the nets, and looks into a wrong result. Nothing else should run meanwhile.
  Result<Findings> measure();

 private:
  Status run_reference();
  Status load_and_check(Column& column, std::unique_ptr<LoadedNet>& net);

  ModelFiles files_;
  Request request_;
  std::list<Worker> start_ups_;  ///< One for each column.
  Model model_;
  ncnn::VulkanDevice* device_ = nullptr;
  std::unique_ptr<LoadedNet> reference_;
  std::optional<Outputs> cpu_;
  std::optional<Outputs> stock_;
  std::vector<std::unique_ptr<LoadedNet>> nets_;  ///< One for each column.
  Findings findings_;
};

}  // namespace vknorm::compare
