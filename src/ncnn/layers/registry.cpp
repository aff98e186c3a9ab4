
#include "ncnn/layers/gpu_layer.h"

namespace vknorm::plugin {
namespace {

/// Reaches Net's protected factories.
struct Factories : ncnn::Net {
  static ncnn::Layer* create(ncnn::Net& net, int type_index) {
    using Factory = ncnn::Layer* (ncnn::Net::*)(int);
    const Factory custom = &Factories::create_custom_layer;
    const Factory built_in = &Factories::create_overwrite_builtin_layer;
    const int index = type_index & ~ncnn::LayerType::CustomBit;
    return (net.*(index == type_index ? built_in : custom))(index);
  }
};

/// Adds a layer to a net that is deleting its layers. From release 20261020 on, that is too late for
/// destroy_pipeline, which a layer that never had create_pipeline may not expect.
struct LateEntry : ncnn::Layer {
  LateEntry(ncnn::Net& owner, ncnn::Layer* late) : net(&owner), layer(late) { typeindex = kAppendedType; }
  ~LateEntry() override { net->mutable_layers().push_back(layer); }

  ncnn::Net* net;
  ncnn::Layer* layer;
};

}  // namespace

bool has_own_layer(ncnn::Net& net, int type_index) {
  ncnn::Layer* specimen = Factories::create(net, type_index);
  if (specimen == nullptr) return false;
  const bool is_ours = GpuLayer::from(specimen) != nullptr;
  // Only Net::clear can call the program's destroyer.
  std::vector<ncnn::Layer*> layers = std::exchange(net.mutable_layers(), {new LateEntry(net, specimen)});
  std::vector<ncnn::Blob> blobs = std::exchange(net.mutable_blobs(), {});
  net.clear();
  net.mutable_layers() = std::move(layers);
  net.mutable_blobs() = std::move(blobs);
  return !is_ours;
}

}  // namespace vknorm::plugin
