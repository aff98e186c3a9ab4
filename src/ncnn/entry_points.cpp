// The functions of <vknorm/ncnn.h> and <vknorm/ncnn_c_api.h>.

#include "ncnn/graph/graph.h"
#include "ncnn/layers/fwht_layer.h"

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
    const int custom = net.custom_layer_to_index(name);
    const int index = custom >= 0 ? custom | type::CustomBit : ncnn::layer_to_index(name);
    return (index >= 0 && plugin::program_has_layer(net, index)) ||
           net.register_custom_layer(name, creator, nullptr, &net) == 0;
  };
  return add("LayerNorm", create_norm<type::LayerNorm, kProbe>) &&
         add("RMSNorm", create_norm<type::RMSNorm, kProbe>) &&
         add("GroupNorm", create_norm<type::GroupNorm, kProbe>) &&
         add("InstanceNorm", create_norm<type::InstanceNorm, kProbe>) && add("FWHT", create_fwht<kProbe>);
}

/// Why nothing may be fused, or an empty string.
std::string obstacle(const ncnn::Net& net, const std::vector<int>& keep) {
  if (net.layers().empty() || std::ranges::count(net.layers(), nullptr) != 0) {
    return "call it after load_param has succeeded";
  }
  const auto is_stock_norm = [](const ncnn::Layer* layer) {
    return plugin::NormLayer::is_norm_type(layer->typeindex) && plugin::is_stock(*layer);
  };
  if (std::ranges::none_of(net.layers(), plugin::GpuLayer::from) &&
      std::ranges::any_of(net.layers(), is_stock_norm)) {
    return "call register_layers before load_param";
  }
  for (ncnn::Layer* layer : net.layers()) {
    const plugin::GpuLayer* ours = plugin::GpuLayer::from(layer);
    if (ours != nullptr && ours->backend() != nullptr) return "call it before load_model";
    if (layer->typeindex == plugin::kAppendedType) return "the net has been fused already";
  }
  for (const int blob : keep) {
    if (blob < 0 || blob >= std::ssize(net.blobs())) return "the net has no blob " + std::to_string(blob);
  }
  return {};
}

std::vector<Fusion> fuse_nothing(const std::string& cause) {
  plugin::log_error("fuse_layers did nothing: " + cause);
  return {};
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

int use_tuning_file(const std::string& path) {
  const Status status = plugin::set_tuning_file(path);
  if (!status.ok()) plugin::log_error(status.message());
  return status.ok() ? 0 : -1;
}

std::vector<Fusion> fuse_layers_by_index(ncnn::Net& net, const std::vector<int>& keep) {
  if (const std::string cause = obstacle(net, keep); !cause.empty()) return fuse_nothing(cause);
  return plugin::fuse(net, plugin::lift(net, plugin::probe_attributes, keep));
}

std::vector<Fusion> fuse_layers(ncnn::Net& net, const std::vector<std::string>& keep) {
  std::vector<int> indices;
  for (const std::string& name : keep) {
    const auto blob = std::ranges::find(net.blobs(), name, &ncnn::Blob::name);
    if (!net.blobs().empty() && (name.empty() || blob == net.blobs().end())) {
      return fuse_nothing("the net has no blob " + name + "; for a binary .param, use fuse_layers_by_index");
    }
    indices.push_back(static_cast<int>(blob - net.blobs().begin()));
  }
  return fuse_layers_by_index(net, indices);
}

}  // namespace vknorm

#if NCNN_C_API
namespace {

/// `call` on the Net in `net`, or a message and `failure` if there is none.
int with_net(ncnn_net_t net, int failure, const auto& call) {
  if (net != nullptr) return static_cast<int>(call(*static_cast<ncnn::Net*>(net->pthis)));
  vknorm::plugin::log_error("the net is NULL");
  return failure;
}

}  // namespace

int vknorm_ncnn_register_layers(ncnn_net_t net) {
  return with_net(net, -1, [](ncnn::Net& self) { return vknorm::register_layers(self); });
}

int vknorm_ncnn_register_layers_without_probe(ncnn_net_t net) {
  return with_net(net, -1, [](ncnn::Net& self) { return vknorm::register_layers(self, {.probe = false}); });
}

int vknorm_ncnn_use_tuning_file(const char* path) {
  return vknorm::use_tuning_file(path != nullptr ? path : "");
}

int vknorm_ncnn_fuse_layers(ncnn_net_t net, const char* const* keep, int keep_count) {
  return with_net(net, 0, [&](ncnn::Net& self) {
    if (keep_count < 0 ||
        (keep_count > 0 && (keep == nullptr || std::count(keep, keep + keep_count, nullptr) > 0)))
      return vknorm::fuse_nothing("keep must hold keep_count names").size();
    return vknorm::fuse_layers(self, std::vector<std::string>(keep, keep + keep_count)).size();
  });
}

int vknorm_ncnn_fuse_layers_by_index(ncnn_net_t net, const int* keep, int keep_count) {
  return with_net(net, 0, [&](ncnn::Net& self) {
    if (keep_count < 0 || (keep_count > 0 && keep == nullptr))
      return vknorm::fuse_nothing("keep must hold keep_count indices").size();
    return vknorm::fuse_layers_by_index(self, std::vector(keep, keep + keep_count)).size();
  });
}
#endif
