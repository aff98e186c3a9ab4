// A model in host memory, with its inputs, from which any number of nets can be loaded.
#pragma once

#include <map>
#include <string>
#include <vector>

#include <net.h>

#include "request.h"
#include "vknorm/status.h"

namespace vknorm::compare {

/// How many layers there are of each type.
using Census = std::map<std::string, int>;

/// The values of each of a model's outputs.
using Outputs = std::vector<std::vector<float>>;

enum class Variant {
  stock,   ///< ncnn alone.
  plugin,  ///< With vknorm::register_layers.
  fused,   ///< With vknorm::load_param.
};

const char* name_of(Variant variant);

struct Input {
  int blob = 0;
  ncnn::Mat values = {};      ///< Empty only for a KV cache that holds no token yet.
  bool is_token_ids = false;  ///< ncnn takes those as integers, and on the CPU.
  int updated_cache = -1;     ///< For a KV cache, the blob in which its attention layer returns it.

  bool is_kv_cache() const { return updated_cache >= 0; }
};

struct Model {
  ModelFiles files;
  std::vector<unsigned char> weights = {};  ///< As in a .bin file.
  std::vector<Input> inputs = {};
  std::vector<int> outputs = {};  ///< Blobs, without the KV caches.
  Outputs expected = {};          ///< Empty without --expect.
  Census norms = {};
};

/// It starts neither Vulkan nor a thread.
Result<Model> read_model(const ModelFiles& files, const Request& request);

/// `disable` is for Variant::fused.
Status load_graph(ncnn::Net& net, const ModelFiles& files, Variant variant,
                  const std::vector<std::string>& disable = {});

Status load_weights(ncnn::Net& net, const Model& model);

}  // namespace vknorm::compare
