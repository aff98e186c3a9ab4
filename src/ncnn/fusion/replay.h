#pragma once

#include <map>

#include "ncnn/graph/graph.h"
#include "ncnn/layers/run_layer.h"

namespace vknorm::plugin {

/// Computes the blobs of a region from those that enter it, with the net's original layers. The types and the
/// results are as in run_layer.h.
template <typename Blob, typename... Command>
class Replay {
 public:
  /// `inputs` are the values of `blobs`.
  Replay(const Graph& graph, const std::vector<int>& blobs, const std::vector<Blob>& inputs,
         const ncnn::Option& opt, Command&... cmd)
      : graph_(graph), blobs_(blobs), inputs_(inputs), opt_(opt), cmd_(cmd...) {}

  /// Null if it has not been computed.
  const Blob* find(int blob) const {
    if (const auto given = std::ranges::find(blobs_, blob); given != blobs_.end())
      return &inputs_[given - blobs_.begin()];
    const auto made = made_.find(blob);
    return made == made_.end() ? nullptr : &made->second;
  }

  void put(int blob, const Blob& value) { made_[blob] = value; }

  /// Whether a blob's one reader may overwrite it.
  bool is_spent(int blob) const {
    const Blob& value = *find(blob);
    return made_.contains(blob) ? opt_.lightmode && value.refcount != nullptr && *value.refcount == 1
                                : is_last_use(value, opt_);
  }

  int compute(int blob) {
    if (find(blob) != nullptr) return 0;
    const Node& node = *graph_.producer(blob);
    const ncnn::Layer& layer = *node.layer;
    std::vector<Blob> arguments;
    for (const int bottom : layer.bottoms) {
      if (const int code = compute(bottom); code != 0) return code;
      arguments.push_back(*find(bottom));
      if (arguments.back().empty()) return report(layer, invalid("an input blob is empty"));
    }
    std::vector<Blob> results(layer.tops.size());
    const auto run = [&](Command&... cmd) {
      if constexpr (sizeof...(cmd) > 0) {
        for (Blob& argument : arguments) repack(layer, argument, opt_, cmd...);
      }
      // A layer works in place on a blob that has two references.
      const Blob guard = !arguments.empty() && !has_one_reader(node.bottom()) ? arguments[0] : Blob();
      return run_batch(layer, arguments, results, opt_, cmd...);
    };
    if (node.type == type::Split) {
      std::ranges::fill(results, arguments[0]);
    } else if (const int code = std::apply(run, cmd_); code != 0) {
      return code;
    }
    for (size_t top = 0; top < results.size(); ++top) {
      if (layer.tops[top] == blob || !graph_.is_constant(blob)) made_[layer.tops[top]] = results[top];
    }
    for (const int bottom : layer.bottoms) {
      if (opt_.lightmode && has_one_reader(bottom)) made_.erase(bottom);
    }
    return 0;
  }

  /// Computes `blobs`, into the first of `outputs`.
  int deliver(const std::vector<int>& blobs, std::vector<Blob>& outputs) {
    for (size_t index = 0; index < blobs.size(); ++index) {
      if (const int code = compute(blobs[index]); code != 0) return code;
      outputs[index] = *find(blobs[index]);
    }
    return 0;
  }

 private:
  bool has_one_reader(int blob) const { return graph_.edges[blob].readers.size() == 1; }

  const Graph& graph_;
  const std::vector<int>& blobs_;
  const std::vector<Blob>& inputs_;
  const ncnn::Option& opt_;
  std::tuple<Command&...> cmd_;
  std::map<int, Blob> made_;
};

}  // namespace vknorm::plugin
