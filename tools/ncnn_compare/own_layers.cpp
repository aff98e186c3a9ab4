#include "own_layers.h"

#include <fstream>
#include <memory>
#include <sstream>

#include <layer.h>

#include "base/errors.h"
#include "loaded_net.h"
#include "vknorm/ncnn.h"

namespace vknorm::compare {

std::set<std::string> find_missing_types(const std::string& param_path) {
  constexpr int kMagic = 7767517;
  std::ifstream file(param_path);
  std::set<std::string> missing;
  int magic = 0;
  if (!(file >> magic) || magic != kMagic) return missing;
  for (std::string line; std::getline(file, line);) {
    std::string type;
    std::string name;
    int inputs = 0;
    if (!(std::istringstream(line) >> type >> name >> inputs) || type == "FWHT") continue;
    // ncnn also knows the names of the layers that it was built without.
    const int index = ncnn::layer_to_index(type.c_str());
    if (index < 0 || !std::unique_ptr<ncnn::Layer>(ncnn::create_layer_naive(index))) missing.insert(type);
  }
  return missing;
}

Status cannot_run(const std::set<std::string>& missing_types) {
  std::string types;
  for (const std::string& type : missing_types) types += (types.empty() ? "" : ", ") + type;
  return unsupported(
      "it cannot be timed or checked, since only its own program has the code of these layers: ", types);
}

Result<std::string> list_fusions(const ModelFiles& files, const Request& request,
                                 const std::set<std::string>& missing_types) {
  VKNORM_LET(device, open_device(request));
  ncnn::Net net;
  set_up_for_gpu(net, request, *device);
  for (const std::string& type : missing_types)
    net.register_custom_layer(type.c_str(), [](void* /*unused*/) { return new ncnn::Layer; });
  VKNORM_TRY(load_graph(net, files, Variant::fused, request.disable));
  return describe_fusions(net);
}

}  // namespace vknorm::compare
