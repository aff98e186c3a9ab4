#include "attribution.h"

#include <algorithm>
#include <list>
#include <set>
#include <tuple>

#include "base/errors.h"
#include "layer/operators.h"
#include "ncnn/fusion/program_writer.h"
#include "ncnn/layers/gpu_layer.h"

namespace vknorm::compare {
namespace {

struct Operand {
  const char* name;
  Tensor tensor;
  bool is_written = false;
};

/// An axis along which the tensor is broadcast counts once.
uint64_t stored_bytes(const Tensor& tensor) {
  int64_t bytes = element_bytes(tensor.type);
  for (int axis = 0; axis < tensor.shape.rank(); ++axis) {
    const int64_t distinct = axis == tensor.packed_axis ? 4 : 1;
    bytes *= tensor.strides[axis] != 0 ? tensor.shape[axis] : distinct;
  }
  return static_cast<uint64_t>(bytes);
}

auto place_of(const Tensor& tensor) {
  return std::tuple(tensor.memory.handle, tensor.memory.offset, tensor.offset);
}

std::string summary_of(const Tensor& tensor) {
  return concat(to_string(tensor.type), " ", to_string(tensor.shape),
                tensor.packed_axis < 0 ? " pack1" : concat(" pack4@", tensor.packed_axis));
}

std::string view_of(const Operand& operand) {
  std::string strides = to_string(operand.tensor.strides);
  std::ranges::replace(strides, 'x', ':');
  return concat(operand.name, " ", summary_of(operand.tensor), " strides ", strides);
}

std::string norm_of(const Operation& operation) {
  const Operator& kind = operator_of(operation.op);
  if (kind.has(Trait::channels)) {
    return concat(kind.name, kind.has(Trait::grouped) ? concat(" groups ", operation.groups) : "",
                  operation.channels_last ? " channels-last" : "");
  }
  return concat(kind.name, operation.over_channels ? " over-channels" : concat(" axis ", operation.axis));
}

void append(std::string& list, const char* separator, const std::string& item) {
  list += (list.empty() ? "" : separator) + item;
}

/// The first two operands are the input and the output.
Call describe(const std::string& layers, const std::vector<Operand>& operands) {
  const Tensor& input = operands[0].tensor;
  const Tensor& output = operands[1].tensor;
  const bool in_place = place_of(input) == place_of(output);
  Call call = {layers, summary_of(input) + " > " + (in_place ? "in place" : summary_of(output))};
  // Two operands may be the same elements, as in x * sigmoid(x), and those count once.
  std::set<std::tuple<decltype(place_of(input)), uint64_t, bool>> counted;
  for (const Operand& operand : operands) {
    append(call.views, "; ", view_of(operand));
    const uint64_t bytes = stored_bytes(operand.tensor);
    if (counted.emplace(place_of(operand.tensor), bytes, operand.is_written).second)
      (operand.is_written ? call.written_bytes : call.read_bytes) += bytes;
  }
  return call;
}

/// Knows at each moment who is recording.
class Witness final : public plugin::Observer {
 public:
  void begin_layer(const ncnn::Layer& layer) override { owner_ = {layer.type}; }
  void end_layer() { owner_ = {}; }

  void begin_call(const ncnn::Layer& layer, const Operands& given) override {
    std::vector<Operand> operands = {{"input", given.input}, {"output", given.output, /*is_written=*/true}};
    if (given.weight) operands.push_back({"weight", *given.weight});
    if (given.bias) operands.push_back({"bias", *given.bias});
    if (given.signs) operands.push_back({"signs", *given.signs});
    add(describe(layer.type, operands));
  }

  void begin_call(const std::string& fusion, const plugin::FusedCall& fused) override {
    std::vector<Operand> operands;
    for (const plugin::FusedCall::Operand& operand : fused.operands)
      operands.push_back({operand.use->name, operand.tensor, is_written(operand.use->role)});
    // A call without a norm may be only a part of its fusion.
    std::map<int, std::string> types;
    for (const plugin::Node* node : fused.nodes) types[node->index] = node->layer->type;
    std::string layers;
    for (const auto& [index, type] : types) append(layers, "+", type);
    Call call = describe(fused.has_norm ? fusion : layers, operands);
    if (fused.has_norm) call.norm = norm_of(fused.operation);
    add(call);
  }

  void recorded(const Dispatch& dispatch) override {
    has_missed_a_call |= owner_.call < 0;
    if (has_missed_a_call) return;
    append(found.calls.back().launches, "; ",
           concat(dispatch.strategy, " workgroup ", dispatch.kernel->local_size, " grid ", dispatch.grid[0],
                  "x", dispatch.grid[1], "x", dispatch.grid[2]));
    if (dispatch.last) owner_ = {};
  }

  void note_dispatch() { found.owners.push_back(owner_); }

  Attribution found;
  bool has_missed_a_call = false;

 private:
  void add(const Call& call) {
    owner_ = {.call = static_cast<int>(found.calls.size())};
    found.calls.push_back(call);
  }

  Attribution::Owner owner_;
};

/// Takes a GPU layer's place in its net while it lives, and tells the witness when the layer runs.
class WatchedLayer final : public ncnn::Layer {
 public:
  WatchedLayer(ncnn::Layer*& place, Witness& witness) : place_(place), layer_(*place), witness_(witness) {
    plugin::take_identity(*this, layer_);
    one_blob_only = layer_.one_blob_only;
    support_inplace = layer_.support_inplace;
    support_vulkan = true;
    support_vulkan_packing = layer_.support_vulkan_packing;
    support_vulkan_any_packing = layer_.support_vulkan_any_packing;
#if NCNN_BATCH
    support_batch = layer_.support_batch;
#endif
    place_ = this;
  }
  ~WatchedLayer() override {
    place_ = &layer_;
  }

  using Layer::forward;
  using Layer::forward_inplace;
  int forward(const plugin::GpuBlobs& in, plugin::GpuBlobs& out, ncnn::VkCompute& cmd,
              const ncnn::Option& opt) const override {
    return watch([&] { return layer_.forward(in, out, cmd, opt); });
  }
  int forward(const ncnn::VkMat& in, ncnn::VkMat& out, ncnn::VkCompute& cmd,
              const ncnn::Option& opt) const override {
    return watch([&] { return layer_.forward(in, out, cmd, opt); });
  }
  int forward_inplace(plugin::GpuBlobs& blobs, ncnn::VkCompute& cmd, const ncnn::Option& opt) const override {
    return watch([&] { return layer_.forward_inplace(blobs, cmd, opt); });
  }
  int forward_inplace(ncnn::VkMat& blob, ncnn::VkCompute& cmd, const ncnn::Option& opt) const override {
    return watch([&] { return layer_.forward_inplace(blob, cmd, opt); });
  }

 private:
  int watch(const std::function<int()>& run) const {
    // The plugin's deferring layers have no bottoms. They run other layers, and name those themselves.
    if (!layer_.bottoms.empty()) witness_.begin_layer(layer_);
    const int code = run();
    witness_.end_layer();
    return code;
  }

  ncnn::Layer*& place_;
  ncnn::Layer& layer_;
  Witness& witness_;
};

}  // namespace

Result<Attribution> attribute_dispatches(LoadedNet& net) {
  Witness witness;
  std::list<WatchedLayer> watched;
  for (ncnn::Layer*& layer : net.net().mutable_layers()) {
    if (layer->support_vulkan && layer->typeindex != plugin::kAppendedType)
      watched.emplace_back(layer, witness);
  }
  plugin::observer = &witness;
  const Result<bool> is_shown = net.watch_dispatches([&] { witness.note_dispatch(); });
  plugin::observer = nullptr;
  VKNORM_TRY(is_shown.status());
  if (!*is_shown) return unsupported("--profile needs VK_KHR_descriptor_update_template");
  if (witness.has_missed_a_call)
    return unsupported("the plugin recorded a call without telling its observer");
  return witness.found;
}

}  // namespace vknorm::compare
