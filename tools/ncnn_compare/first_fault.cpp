#include "first_fault.h"

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <set>

#include <layer_type.h>

#include "base/errors.h"
#include "distance.h"
#include "ncnn/deferring/install.h"
#include "vknorm/ncnn.h"

namespace vknorm::compare {
namespace {

constexpr float kLargestF16 = 65504;

struct Range {
  float lowest = INFINITY;  ///< Of the finite values.
  float highest = -INFINITY;
  size_t count = 0;
  size_t infinities = 0;
  size_t nans = 0;

  void add(const std::vector<float>& values) {
    count += values.size();
    for (const float value : values) {
      infinities += std::isinf(value) ? 1 : 0;
      nans += std::isnan(value) ? 1 : 0;
      if (!std::isfinite(value)) continue;
      lowest = std::min(lowest, value);
      highest = std::max(highest, value);
    }
  }

  std::string text() const {
    std::string text = concat(count, " values");
    if (lowest <= highest) text += concat(std::setprecision(6), " from ", lowest, " to ", highest);
    if (infinities > 0) text += concat(", ", infinities, " infinite");
    if (nans > 0) text += concat(", ", nans, " NaN");
    return text;
  }
};

/// In f16, a mask's very negative numbers become -infinity, which mostly does no harm. So the walk follows
/// such a blob only where there is no worse one.
enum class Verdict { right, overflows_downwards, wrong };

struct Check {
  Verdict verdict = Verdict::right;
  double error = 0;  ///< Relative.
  Range got = {};
  Range expected = {};
};

class Walk {
 public:
  /// If `net` is the reference itself, a blob is wrong only if it has a NaN.
  Walk(const Model& model, LoadedNet& net, LoadedNet& reference, double tolerance)
      : model_(model), net_(net), reference_(reference), graph_(reference.net()), tolerance_(tolerance) {
    report_ = report_fusions(net.net());
    for (const std::vector<FusionReport>* fusions : {&report_.fusions, &report_.runs}) {
      for (const FusionReport& fusion : *fusions) {
        for (const int layer : fusion.layers) fusion_of_[layer] = &fusion;
      }
    }
  }

  Result<Fault> run() {
    VKNORM_LET(output, worst_of({model_.outputs.begin(), model_.outputs.end()}));
    if (output < 0) return Fault{{}, "When its blobs are extracted one by one, they are right.\n"};
    for (int blob = output;;) {
      std::set<int> inputs;
      collect_inputs(blob, inputs);
      VKNORM_LET(earlier, worst_of(inputs));
      if (earlier < 0) return describe(blob, inputs);
      blob = earlier;
    }
  }

 private:
  int producer_of(int blob) const { return graph_.blobs()[blob].producer; }
  const ncnn::Layer& layer_before(int blob) const { return *graph_.layers()[producer_of(blob)]; }

  const FusionReport* fusion_of(int layer) const {
    return fusion_of_.contains(layer) ? fusion_of_.at(layer) : nullptr;
  }

  /// Whether the plugin keeps the blob in fp32: within a call, or as a statistic. To extract it would round
  /// it, and show an overflow that an ordinary inference does not have.
  bool is_never_rounded(int blob) const {
    const FusionReport* reader = fusion_of(graph_.blobs()[blob].consumer);
    const plugin::NetState* state = plugin::NetState::of(net_.net());
    return (reader != nullptr && reader == fusion_of(producer_of(blob))) ||
           (state != nullptr && state->graph.edges[blob].is_fp32);
  }

  /// The nearest blobs before `blob` that can be checked.
  void collect_inputs(int blob, std::set<int>& inputs) const {
    for (const int bottom : layer_before(blob).bottoms) {
      const bool is_plain_copy = layer_before(bottom).typeindex == ncnn::LayerType::Split &&
                                 fusion_of(producer_of(bottom)) == nullptr;
      if (is_plain_copy || is_never_rounded(bottom)) {
        collect_inputs(bottom, inputs);
      } else {
        inputs.insert(bottom);
      }
    }
  }

  Result<Check> check(int blob) {
    VKNORM_LET(expected, reference_.values_of(blob));
    const bool is_given = layer_before(blob).typeindex == ncnn::LayerType::Input;
    VKNORM_LET(got, is_given || &net_ == &reference_ ? expected : net_.values_of(blob));
    Check found = {.error = distance({got}, {expected}).relative};
    found.got.add(got);
    found.expected.add(expected);
    if (is_given || found.error <= tolerance_) return found;
    for (size_t index = 0; index < std::min(got.size(), expected.size()); ++index) {
      if (got[index] == -INFINITY && expected[index] < -kLargestF16) expected[index] = -INFINITY;
    }
    const bool is_otherwise_right = distance({got}, {expected}).relative <= tolerance_;
    found.verdict = is_otherwise_right ? Verdict::overflows_downwards : Verdict::wrong;
    return found;
  }

  /// The earliest of the worst, or -1 if all are right.
  Result<int> worst_of(const std::set<int>& blobs) {
    int worst = -1;
    for (const int blob : blobs) {
      if (!checks_.contains(blob)) {
        VKNORM_LET(found, check(blob));
        checks_[blob] = found;
      }
      const Verdict verdict = checks_[blob].verdict;
      if (verdict == Verdict::wrong) return blob;
      if (verdict == Verdict::overflows_downwards && worst < 0) worst = blob;
    }
    return worst;
  }

  Fault describe(int blob, const std::set<int>& inputs) const {
    const Check& output = checks_.at(blob);
    // A Split in a fusion only hands out what the layer before it has computed.
    while (layer_before(blob).typeindex == ncnn::LayerType::Split) blob = layer_before(blob).bottoms[0];
    const ncnn::Layer& layer = layer_before(blob);
    const FusionReport* fusion = fusion_of(producer_of(blob));
    std::string text = concat("It starts at ", layer.type, " ", layer.name,
                              fusion != nullptr ? ", in the fusion " + fusion->pattern : "", ":\n");
    const auto add_line = [&](const std::string& label, const std::string& figures) {
      text += concat("  ", std::left, std::setw(29), label + " ", figures, "\n");
    };
    for (const int input : inputs) {
      const auto fed = std::ranges::find(model_.inputs, input, &Input::blob);
      const bool is_token_ids = fed != model_.inputs.end() && fed->is_token_ids;
      add_line("its input " + graph_.blobs()[input].name,
               is_token_ids ? "token ids, which are integers that an upload in 16 bits destroys"
                            : checks_.at(input).got.text());
    }
    const bool is_too_large = std::max(-output.expected.lowest, output.expected.highest) > kLargestF16 &&
                              net_.net().opt.use_fp16_packed;
    add_line("its output in fp32", output.expected.text() + (is_too_large ? "; f16 ends at 65504" : ""));
    if (&net_ != &reference_) {
      const std::string error = concat(std::setprecision(2), "; relative error ", output.error);
      add_line("its output on the GPU", output.got.text() + (std::isfinite(output.error) ? error : ""));
    }
    return {fusion != nullptr ? fusion->layers : std::vector{producer_of(blob)}, text};
  }

  const Model& model_;
  LoadedNet& net_;
  LoadedNet& reference_;
  const ncnn::Net& graph_;  ///< The reference's, since the layers of a fusion do not show their inputs.
  double tolerance_;
  Report report_;
  std::map<int, const FusionReport*> fusion_of_;  ///< By layer.
  std::map<int, Check> checks_;                   ///< By blob.
};

}  // namespace

Result<Fault> find_first_fault(const Model& model, LoadedNet& net, LoadedNet& reference, double tolerance) {
  return Walk(model, net, reference, tolerance).run();
}

Result<Fault> find_first_nan(const Model& model, LoadedNet& reference) {
  return Walk(model, reference, reference, /*tolerance=*/0).run();
}

}  // namespace vknorm::compare
