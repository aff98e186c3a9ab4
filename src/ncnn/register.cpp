#include <algorithm>
#include <string>
#include <vector>

#include "ncnn/fwht_layer.h"
#include "ncnn/norm_layer.h"
#include "vknorm/ncnn.h"

#if NCNN_C_API
#include "vknorm/ncnn_c_api.h"
#endif

namespace vknorm {
namespace {

// Net owns what these return. It deletes some layers without asking a destroyer, so none is registered. Nor
// does it free the one pointer that a creator gets, so the options are template arguments.
template <int kKind, bool kProbe>
ncnn::Layer* create_norm(void* net) {
  return new plugin::NormLayer(kKind, {static_cast<const ncnn::Net*>(net), kProbe});
}

template <bool kProbe>
ncnn::Layer* create_fwht(void* net) {
  return new plugin::FwhtLayer({static_cast<const ncnn::Net*>(net), kProbe});
}

template <bool kProbe>
bool add_creators(ncnn::Net& net) {
  namespace type = ncnn::LayerType;
  const auto add = [&](const char* name, ncnn::layer_creator_func creator) {
    return net.register_custom_layer(name, creator, nullptr, &net) == 0;
  };
  return add("LayerNorm", create_norm<type::LayerNorm, kProbe>) &&
         add("RMSNorm", create_norm<type::RMSNorm, kProbe>) &&
         add("GroupNorm", create_norm<type::GroupNorm, kProbe>) &&
         add("InstanceNorm", create_norm<type::InstanceNorm, kProbe>) && add("FWHT", create_fwht<kProbe>);
}

}  // namespace

int register_layers(ncnn::Net& net, const NcnnOptions& options) {
  if (!net.layers().empty()) {
    plugin::log_error("register_layers did nothing: call it before load_param");
    return -1;
  }
  const bool added = options.probe ? add_creators<true>(net) : add_creators<false>(net);
  return added ? 0 : -1;
}

}  // namespace vknorm

#if NCNN_C_API
int vknorm_ncnn_register_layers(ncnn_net_t net) {
  return vknorm::register_layers(*static_cast<ncnn::Net*>(net->pthis));
}

int vknorm_ncnn_register_layers_without_probe(ncnn_net_t net) {
  return vknorm::register_layers(*static_cast<ncnn::Net*>(net->pthis), {.probe = false});
}

int vknorm_ncnn_fuse_layers(ncnn_net_t net, const char* const* keep, int keep_count) {
  if (keep_count < 0 ||
      (keep_count > 0 && (keep == nullptr || std::count(keep, keep + keep_count, nullptr) > 0))) {
    vknorm::plugin::log_error("fuse_layers did nothing: keep must hold keep_count names");
    return 0;
  }
  const std::vector<std::string> names(keep, keep + keep_count);
  return static_cast<int>(vknorm::fuse_layers(*static_cast<ncnn::Net*>(net->pthis), names).size());
}
#endif
