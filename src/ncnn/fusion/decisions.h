#pragma once

#include <mutex>

#include "layer/runner.h"
#include "ncnn/fusion/program_writer.h"

namespace vknorm::plugin {

/// How the last value of a run is computed. It is the first of these that is set: `computed_first`, `same_as`
/// or `calls`. If none is, the value's original layer runs.
struct Decision {
  Run asked;     ///< The run that was asked about, by which the decision is cached.
  Run run = {};  ///< The same, with the shapes of its pending values.

  /// A pending value that the last one's call cannot include. It is computed first, and then the run is
  /// decided anew.
  std::optional<int> computed_first = std::nullopt;

  /// An earlier value that differs from the last only in its sizes. The two share their memory.
  std::optional<int> same_as = std::nullopt;

  struct Call {
    FusedCall call;
    std::shared_ptr<Runner> runner;
    uint64_t scratch_bytes;
  };
  std::vector<Call> calls = {};

  std::set<const Node*> nodes = {};  ///< The layers that the calls, or the shared memory, stand for.
  std::string refusal = {};          ///< Why there is no call for all of the run, if one was tried.
};

/// A region's decisions for its latest runs, and what became of it in the latest inference. Thread-safe.
class Decisions {
 public:
  Decisions(const Graph& graph, Region region) : graph_(graph), region_(std::move(region)) {}

  const Region& region() const { return region_; }

  /// Forgets every decision, since those point to weights and pipelines. Without a backend there are no
  /// calls. With shape hints, it compiles the call that they lead to. Not while an inference runs.
  void reset(std::shared_ptr<NcnnBackend> backend, DType type);

  /// Clears what the report says about the latest inference.
  void begin_inference();

  /// How the last value would be computed. It leaves no trace in the report.
  std::shared_ptr<const Decision> preview(std::span<const Value> run);

  /// The same, for a run that is about to be computed.
  std::shared_ptr<const Decision> decide(std::span<const Value> run);

  /// The device could not run the decision's call, so the original layer takes its place from now on.
  void withdraw(const Decision& decision, const std::string& reason);

  FusionReport report() const;

 private:
  Decision make_decision(std::span<const Value> asked);
  void choose_calls(Decision& decision);
  void choose_part(const std::vector<bool>& to_norm, Decision& decision);
  void extend(std::vector<bool> covered, Decision& decision);
  Status try_calls(const std::vector<bool>& covered, Decision& decision);

  const Graph& graph_;
  Region region_;
  std::shared_ptr<NcnnBackend> backend_;
  DType net_type_ = DType::f32;

  mutable std::mutex mutex_;
  std::vector<std::shared_ptr<const Decision>> decisions_;  ///< The most recent come last.
  std::vector<std::shared_ptr<Runner>> runners_;            ///< Likewise.
  bool has_run_ = false;
  /// The latest inference's decision that ran the norm, or the run's last layer.
  std::shared_ptr<const Decision> called_;
  std::shared_ptr<const Decision> refused_;  ///< Its first decision that had a refusal.
};

}  // namespace vknorm::plugin
