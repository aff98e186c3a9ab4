#include "random_graph.h"

#include <algorithm>
#include <sstream>

namespace vknorm::test {
namespace {

using Names = std::vector<std::string>;

/// A layer beside a norm.
struct Neighbour {
  size_t index = 0;
  bool is_free = false;  ///< It runs like the norm, and only its successor reads the blob between them.
};

class Builder {
 public:
  explicit Builder(Dice& dice)
      : dice_(dice),
        // Few shapes, since each takes pipelines of its own.
        shape_(dice.among({Dims{8, 3, 5}, Dims{8, 3, 5}, Dims{6, 4}})),
        hinted_(dice.one_in(3)) {}

  RandomGraph build() {
    for (size_t blocks = 1 + dice_.below(3); blocks > 0; --blocks) add_block();
    while (unread_.size() > 1 && !dice_.one_in(4)) {
      const Names pair = {take_blob(), take_blob()};
      unread_.push_back(add_layer("BinaryOp", pair, "0=1"));
    }
    for (const auto& [name, shape] : graph_.shapes) {
      if (!hidden_.contains(name)) graph_.outside.push_back(name);
      if (!not_floats_.contains(name)) graph_.extractable.push_back(name);
    }
    return graph_;
  }

 private:
  std::string add_layer(const std::string& type, const Names& bottoms, const std::string& params,
                        const Dims& shape, size_t top_count = 1) {
    GraphLayer layer = {bottoms, {}};
    std::ostringstream line;
    line << type << " layer" << graph_.layers.size() << ' ' << bottoms.size() << ' ' << top_count;
    for (const std::string& bottom : bottoms) line << ' ' << bottom;
    while (layer.tops.size() < top_count) {
      line << ' ' << layer.tops.emplace_back("b" + std::to_string(graph_.shapes.size()));
      graph_.shapes[layer.tops.back()] = shape;
    }
    line << ' ' << params;
    if (hinted_) line << " -23330=" << 4 * top_count;
    const int rank = shape.rank();
    for (size_t top = 0; hinted_ && top < top_count; ++top) {
      line << ',' << rank << ',' << shape[rank - 1] << ',' << shape[rank - 2] << ','
           << (rank > 2 ? shape[0] : 1);
    }
    graph_.model.layers.push_back(line.str());
    graph_.layers.push_back(layer);
    return layer.tops[0];
  }

  std::string add_layer(const std::string& type, const Names& bottoms, const std::string& params) {
    return add_layer(type, bottoms, params, shape_);
  }

  std::string add_input(const Dims& shape) {
    hidden_.insert(graph_.inputs.emplace_back(add_layer("Input", {}, "", shape)));
    return graph_.inputs.back();
  }

  std::string take_blob() {
    if (unread_.empty()) return add_input(shape_);
    const auto chosen = unread_.begin() + static_cast<int>(dice_.below(unread_.size()));
    std::string name = *chosen;
    unread_.erase(chosen);
    return name;
  }

  void add_weights(const Values& values) { graph_.model.weights = joined(graph_.model.weights, values); }

  /// Halves the blob, after rounding it to sixteenths.
  std::string add_int8_layer(std::string blob) {
    graph_.has_int8 = true;
    const bool is_image = shape_.rank() == 3;
    const auto size = static_cast<size_t>(is_image ? shape_[0] : shape_[1]);
    if (is_image && dice_.one_in(2)) {
      hidden_.insert(blob = add_layer("Quantize", {blob}, ""));
      not_floats_.insert(blob);
      add_weights({16});
    }
    Values matrix(size * size);
    for (size_t row = 0; row < size; ++row) matrix[row * size + row] = 0.5;
    add_weights(joined(joined({0}, matrix), joined(Values(size, 128), {16})));  // The zero tags them as fp32.
    const std::string params = "8=2 0=" + std::to_string(size) + (is_image ? " 1=1 6=" : " 2=");
    return add_layer(is_image ? "Convolution" : "InnerProduct", {blob},
                     params + std::to_string(matrix.size()));
  }

  /// A layer that fuses with nothing, or none.
  std::string maybe_add_stranger(const std::string& blob) {
    if (NCNN_INT8 && dice_.one_in(6)) return add_int8_layer(blob);
    return dice_.one_in(3) ? add_layer("UnaryOp", {blob}, "0=1") : blob;  // It works in place.
  }

  /// Whether a blob in a chain is left with one reader.
  bool leave_private(const std::string& blob) {
    if (!dice_.one_in(10)) return true;
    if (dice_.one_in(2)) {
      graph_.keep.push_back(blob);
    } else {
      add_layer("UnaryOp", {blob}, "0=1", graph_.shapes[blob]);
    }
    return false;
  }

  Neighbour add_neighbour(const std::string& type, const Names& bottoms, std::string params,
                          const Dims& shape, size_t top_count = 1) {
    const bool masked = dice_.one_in(14);
    const bool on_cpu = masked && dice_.one_in(2);
    graph_.has_cpu_layer |= on_cpu;
    if (masked) params += on_cpu ? " 31=16" : " 31=1";
    add_layer(type, bottoms, params, shape, top_count);
    return {.index = graph_.layers.size() - 1, .is_free = !masked};
  }

  Neighbour add_before(const std::string& type, const Names& bottoms, const std::string& params,
                       const Dims& shape, size_t top_count = 1) {
    Neighbour neighbour = add_neighbour(type, bottoms, params, shape, top_count);
    // The chain may go on from any top of a Split.
    Names& tops = graph_.layers[neighbour.index].tops;
    std::swap(tops[0], tops[dice_.below(top_count)]);
    unread_.insert(unread_.end(), tops.begin() + 1, tops.end());
    neighbour.is_free &= leave_private(current_ = tops[0]);
    return neighbour;
  }

  Neighbour add_after(const std::string& type, const std::string& params) {
    const bool is_private = leave_private(current_);
    Neighbour neighbour = add_neighbour(type, {current_}, params, shape_);
    neighbour.is_free &= is_private;
    current_ = graph_.layers.back().tops[0];
    return neighbour;
  }

  void hide_output(const Neighbour& layer) { hidden_.insert(graph_.layers[layer.index].tops[0]); }
  void hide_input(const Neighbour& layer) { hidden_.insert(graph_.layers[layer.index].bottoms[0]); }

  /// A large eps keeps a norm from magnifying the roundings by which the fused net differs.
  void add_norm(const std::string& type, const Dims& shape, bool affine) {
    const bool takes_rows = type == "LayerNorm" || type == "RMSNorm";
    const int64_t size = takes_rows ? shape[shape.rank() - 1] : shape[0];
    const int first = type == "GroupNorm" ? 1 : 0;
    std::ostringstream params;
    params << (first == 1 ? "0=2 " : "") << first << '=' << size << ' ' << first + 1 << "=0.5 " << first + 2
           << '=' << affine;
    current_ = add_layer(type, {current_}, params.str(), shape);
    Values weights = noise(affine ? size * (type == "RMSNorm" ? 1 : 2) : 0, dice_.below(100));
    for (double& weight : weights) weight = 0.5 + weight / 4;
    add_weights(weights);
  }

  /// Perhaps an add, a Split and a Permute, a norm, and perhaps the Permute back and an activation.
  void add_block() {
    const bool is_image = shape_.rank() == 3;
    current_ = maybe_add_stranger(take_blob());

    Neighbour add;
    Neighbour split = {.is_free = true};
    const bool broadcasts = dice_.one_in(6);
    const size_t split_tops = dice_.among<size_t>({0, 0, 1, 2, 2, 2, 3});
    if (!dice_.one_in(4)) {
      Names pair = {current_, broadcasts ? add_input(is_image ? Dims{8, 1, 1} : Dims{1, 4}) : take_blob()};
      if (dice_.one_in(2)) std::swap(pair[0], pair[1]);
      const bool subtracts = dice_.one_in(8);
      add = add_before("BinaryOp", pair, subtracts ? "0=1" : "0=0", shape_);
      add.is_free &= !subtracts && !(broadcasts && hinted_);
      if (split_tops > 0) split = add_before("Split", {current_}, "", shape_, split_tops);
    } else if (unclaimed_.contains(current_)) {
      current_ = add_layer("UnaryOp", {current_}, "0=1");
    }

    const std::string type =
        dice_.among({"LayerNorm", "RMSNorm", "GroupNorm", is_image ? "InstanceNorm" : "LayerNorm"});
    const bool permutes = (type == "LayerNorm" || type == "RMSNorm") && dice_.one_in(2);
    // The Permutes that move a matrix's channels last only transpose each channel of an image.
    const bool transposes = permutes && is_image && dice_.one_in(4);
    graph_.transposes_channels |= transposes;
    const bool moves_image = is_image && !transposes;
    const Dims moved = moves_image ? Dims{3, 5, 8} : (is_image ? Dims{8, 5, 3} : Dims{4, 6});
    Neighbour there;
    Neighbour back;
    if (permutes) there = add_before("Permute", {current_}, moves_image ? "0=3" : "0=1", moved);
    const bool affine = !dice_.one_in(5);
    add_norm(type, permutes ? moved : shape_, affine);
    Expectation expected = {.norm = graph_.layers.size() - 1, .pattern = type};
    if (permutes) back = add_after("Permute", moves_image ? "0=4" : "0=1");

    Neighbour activation;
    const std::string activation_type = dice_.among({"", "Swish", "GELU", "ReLU"});
    if (!activation_type.empty()) {
      const bool other_form = activation_type != "Swish" && dice_.one_in(3);
      const bool is_gelu = activation_type == "GELU";
      activation = add_after(activation_type, other_form ? (is_gelu ? "0=1" : "0=0.25") : "");
      activation.is_free &= is_gelu || !other_form;
      graph_.has_exact_gelu |= is_gelu && !other_form;
    }
    unread_.push_back(maybe_add_stranger(current_));

    const bool reaches_out = !permutes || (there.is_free && back.is_free && !(transposes && hinted_));
    if (permutes && reaches_out) {
      expected.pattern = "Permute+" + type + "+Permute";
      hide_output(there);
      hide_input(back);
    }
    if (reaches_out && activation.is_free) {
      expected.pattern += "+" + activation_type;
      hide_input(activation);
    }
    expected.bindings += affine ? 1 : 0;
    if (reaches_out && add.is_free && split.is_free) {
      expected.pattern.insert(0, split_tops > 0 ? "Add+Split+" : "Add+");
      expected.bindings += split_tops > 1 ? 2 : 1;
      hide_output(add);
      if (split_tops > 0) hide_output(split);
    } else if (split.index != 0) {
      unclaimed_.insert(graph_.layers[split.index].tops.begin(), graph_.layers[split.index].tops.end());
    }
    if (!reaches_out) unclaimed_.insert(graph_.layers[back.index].tops[0]);
    if (expected.pattern == type) expected.pattern.clear();
    graph_.expectations.push_back(expected);
  }

  Dice& dice_;
  Dims shape_;
  bool hinted_;
  RandomGraph graph_;
  Names unread_;
  std::string current_;  ///< The end of the chain so far.
  std::set<std::string> hidden_;
  std::set<std::string> not_floats_;
  std::set<std::string>
      unclaimed_;  ///< From layers that no fusion took, and that a later norm must not find.
};

/// Follows Net: a layer runs if one of its tops is missing, and in light mode it uses up its bottoms.
bool compute(const RandomGraph& graph, const std::string& blob, bool light, std::set<std::string>& present,
             std::set<std::string>& used_up) {
  if (present.contains(blob)) return !used_up.contains(blob);
  const GraphLayer& layer = *std::ranges::find_if(graph.layers, [&](const GraphLayer& candidate) {
    return std::ranges::count(candidate.tops, blob) != 0;
  });
  for (const std::string& bottom : layer.bottoms) {
    if (!compute(graph, bottom, light, present, used_up)) return false;
  }
  for (const std::string& bottom : layer.bottoms) {
    if (light && !used_up.insert(bottom).second) return false;
  }
  present.insert(layer.tops.begin(), layer.tops.end());
  return true;
}

}  // namespace

RandomGraph random_graph(Dice& dice) {
  return Builder(dice).build();
}

Use random_use(const RandomGraph& graph, bool light, Dice& dice) {
  Use use;
  const size_t rarity = dice.among<size_t>({3, 8, 1000});
  for (const std::string& blob : graph.outside) {
    if (dice.one_in(rarity)) use.fed.push_back(blob);
  }
  std::set<std::string> present(graph.inputs.begin(), graph.inputs.end());
  present.insert(use.fed.begin(), use.fed.end());
  std::set<std::string> used_up;
  // A Split that runs overwrites a top that was fed, but not the copy that an inner blob is computed from.
  const auto has_fed_top = [&](const GraphLayer& layer) {
    return layer.tops.size() > 1 && std::ranges::find_first_of(layer.tops, use.fed) != layer.tops.end();
  };
  const Names& choices = std::ranges::any_of(graph.layers, has_fed_top) ? graph.outside : graph.extractable;
  for (int attempt = 0; attempt < 6; ++attempt) {
    const std::string& blob = choices[dice.below(choices.size())];
    std::set<std::string> then_present = present;
    std::set<std::string> then_used_up = used_up;
    if (!compute(graph, blob, light, then_present, then_used_up)) continue;
    use.extracted.push_back(blob);
    present = then_present;
    used_up = then_used_up;
  }
  return use;
}

}  // namespace vknorm::test
