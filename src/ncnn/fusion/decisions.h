#pragma once

#include <mutex>

#include "layer/runner.h"
#include "ncnn/fusion/program_writer.h"

namespace vknorm::plugin {

/// How the last value of a run is computed.
struct Decision {
  Run asked;     ///< As it was given,
  Run run = {};  ///< and with all its shapes.

  /// A pending value that no call for the last can include. Once it has its data, the run is decided anew.
  std::optional<int> computed_first = std::nullopt;

  /// An earlier value whose memory already is the last's, since only Reshapes lie between them.
  std::optional<int> same_as = std::nullopt;

  struct Call {
    FusedCall call;
    std::shared_ptr<Runner> runner;
    uint64_t scratch_bytes;
  };
  std::vector<Call> calls = {};  ///< Without either, the original layer runs.

  std::set<const Node*> nodes = {};  ///< Those whose work is done so.
  std::string refusal = {};          ///< Why there is no call for all of the run, if one was tried.
};

/// A region's decisions for its latest runs, and what became of it in the latest inference. Thread-safe.
class Decisions {
 public:
  Decisions(const Graph& graph, Region region) : graph_(graph), region_(std::move(region)) {}

  const Region& region() const { return region_; }
  NcnnBackend& backend() const { return *backend_; }

  /// Forgets every decision, since those point to weights and pipelines. Without a backend there are no
  /// calls. With shape hints, it compiles the call that they lead to. Not while an inference runs.
  void reset(std::shared_ptr<NcnnBackend> backend, DType type);

  /// Forgets what became of the region.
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
  std::vector<std::shared_ptr<const Decision>> decisions_;  ///< The most recent come last,
  std::vector<std::shared_ptr<Runner>> runners_;            ///< as they do here.
  bool has_run_ = false;
  std::shared_ptr<const Decision> called_;   ///< In the latest inference: the last that did its work,
  std::shared_ptr<const Decision> refused_;  ///< and the first that had a refusal.
};

}  // namespace vknorm::plugin
