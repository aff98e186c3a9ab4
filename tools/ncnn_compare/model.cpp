#include "model.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <span>

#include <datareader.h>
#include <layer.h>

#include "base/errors.h"
#include "inputs.h"
#include "ncnn/layers/fwht_layer.h"
#include "npy/npy.h"
#include "own_layers.h"
#include "random_weights.h"
#include "vknorm/ncnn.h"

namespace vknorm::compare {
namespace {

/// Unlike ncnn's own reader from memory, it knows where the file ends.
class WeightReader : public ncnn::DataReader {
 public:
  explicit WeightReader(std::span<const unsigned char> file) : rest_(file) {}

  size_t read(void* buffer, size_t bytes) const override {
    const size_t count = std::min(bytes, rest_.size());
    std::copy_n(rest_.begin(), count, static_cast<unsigned char*>(buffer));
    rest_ = rest_.subspan(count);
    return count;
  }

  size_t unread() const { return rest_.size(); }

 private:
  mutable std::span<const unsigned char> rest_;
};

Result<std::vector<unsigned char>> read_bytes(const std::string& path) {
  std::error_code error;
  const auto size = std::filesystem::file_size(path, error);
  std::vector<unsigned char> bytes(error ? 0 : static_cast<size_t>(size));
  std::ifstream file(path, std::ios::binary);
  if (error || !file.read(reinterpret_cast<char*>(bytes.data()), std::ssize(bytes)))
    return invalid("cannot read ", path);
  return bytes;
}

Census count_norms(const ncnn::Net& net) {
  Census norms;
  for (const ncnn::Layer* layer : net.layers()) {
    for (const char* type :
         {"LayerNorm", "RMSNorm", "GroupNorm", "InstanceNorm", "Normalize", "Softmax", "MVN", "FWHT"}) {
      if (layer->type == type) ++norms[type];
    }
  }
  return norms;
}

}  // namespace

const char* name_of(Variant variant) {
  constexpr std::array kNames = {"stock", "plugin", "fused"};
  return kNames[static_cast<size_t>(variant)];
}

Status load_graph(ncnn::Net& net, const ModelFiles& files, Variant variant,
                  const std::vector<std::string>& disable) {
  if (variant == Variant::stock) {
    // Stock ncnn has no FWHT, and could not run the rest of such a model without it.
    const auto create_fwht = [](void* owner) -> ncnn::Layer* {
      return new plugin::FwhtLayer({static_cast<const ncnn::Net*>(owner)});
    };
    net.register_custom_layer("FWHT", create_fwht, nullptr, &net);
  }
  if (variant == Variant::plugin) register_layers(net);
  const char* path = files.param_path.c_str();
  const int code =
      variant == Variant::fused ? vknorm::load_param(net, path, {.disable = disable}) : net.load_param(path);
  if (code != 0 || std::ranges::count(net.layers(), nullptr) != 0)
    return invalid("ncnn cannot load ", files.param_path);
  return {};
}

Status load_weights(ncnn::Net& net, const Model& model) {
  const ModelFiles& files = model.files;
  const WeightReader reader(model.weights);
  if (net.load_model(reader) != 0) return invalid("ncnn cannot load the weights for ", files.param_path);
  if (reader.unread() == 0) return {};
  return invalid(files.bin_path, " has ", reader.unread(), " bytes more than ", files.param_path, " uses");
}

Result<Model> read_model(const ModelFiles& files, const Request& request) {
  if (const auto missing = find_missing_types(files.param_path); !missing.empty()) return cannot_run(missing);
  // So that a wrong name among those to disable is refused before anything runs.
  if (ncnn::Net trial; !request.disable.empty())
    VKNORM_TRY(load_graph(trial, files, Variant::fused, request.disable));
  ncnn::Net net;
  VKNORM_TRY(load_graph(net, files, Variant::stock));
  VKNORM_LET(inputs, make_inputs(net, files.inputs, request.seed));
  Model model = {.files = files, .inputs = std::move(inputs), .norms = count_norms(net)};
  for (const int blob : net.output_indexes()) {
    if (std::ranges::count(model.inputs, blob, &Input::updated_cache) == 0) model.outputs.push_back(blob);
  }

  if (!files.expected.empty() && files.expected.size() != model.outputs.size())
    return invalid("give an --expect for each of the model's ", model.outputs.size(), " outputs, or none");
  for (const std::string& path : files.expected) {
    VKNORM_LET(tensor, npy::load(path, DType::f32));
    model.expected.push_back(decode(tensor));
  }

  VKNORM_LET(weights,
             files.bin_path.empty() ? random_weights(net, request.seed) : read_bytes(files.bin_path));
  model.weights = std::move(weights);
  return model;
}

}  // namespace vknorm::compare
