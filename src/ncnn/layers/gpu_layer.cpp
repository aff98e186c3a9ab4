#include "ncnn/layers/gpu_layer.h"

namespace vknorm::plugin {
namespace {

/// Its address, in Layer::userdata, tells the plugin's layers from others without RTTI.
void* plugin_mark() {
  static char mark;
  return &mark;
}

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
  // Only Net::clear can call the app's destroyer.
  std::vector<ncnn::Layer*> layers = std::exchange(net.mutable_layers(), {new LateEntry(net, specimen)});
  std::vector<ncnn::Blob> blobs = std::exchange(net.mutable_blobs(), {});
  net.clear();
  net.mutable_layers() = std::move(layers);
  net.mutable_blobs() = std::move(blobs);
  return !is_ours;
}

// Not by Layer's copy constructor, which reads reserved flags that ncnn never sets.
void take_identity(ncnn::Layer& layer, const ncnn::Layer& other) {
  using ncnn::Layer;
  const auto copy = [&](auto... fields) { ((layer.*fields = other.*fields), ...); };
  copy(&Layer::featmask, &Layer::vkdev, &Layer::typeindex, &Layer::type, &Layer::name, &Layer::bottoms,
       &Layer::tops, &Layer::bottom_shapes, &Layer::top_shapes);
}

// It takes its input as it is, in any packing and with its batch. Net would copy a shared input for a layer
// with support_inplace, and the plugin's never have to.
GpuLayer::GpuLayer(const Registration& registration) : registration_(registration) {
  userdata = plugin_mark();
  one_blob_only = support_vulkan = support_vulkan_packing = support_vulkan_any_packing = true;
#if NCNN_BATCH
  support_batch = true;
#endif
}

GpuLayer* GpuLayer::from(ncnn::Layer* layer) {
  return layer->userdata == plugin_mark() ? static_cast<GpuLayer*>(layer) : nullptr;
}

int GpuLayer::create_pipeline(const ncnn::Option& opt) {
  support_vulkan &= vkdev != nullptr && opt.use_vulkan_compute;
  support_inplace = !support_vulkan && one_blob_only;
  if (!support_vulkan || backend_) return 0;
  Result<std::shared_ptr<NcnnBackend>> created =
      NcnnBackend::create(vkdev, opt, registration_.probe, registration_.tuning.get());
  if (created.ok()) backend_ = *created;
  return log_status(*this, created.status());
}

// The weights stay on the device, as those of ncnn's layers do, for a later create_pipeline.
int GpuLayer::destroy_pipeline(const ncnn::Option& /*opt*/) {
  backend_.reset();
  return 0;
}

int GpuLayer::upload_model(ncnn::VkTransfer& cmd, const ncnn::Option& opt) {
  return log_status(*this, weights_.upload(cmd, opt));
}

// A feature mask changes the options that a layer sees, but Net does not convert the blobs that it gets.
DType GpuLayer::blob_type(const ncnn::Option& opt) const {
  return storage_type(registration_.net != nullptr && featmask != 0 ? registration_.net->opt : opt);
}

Result<BufferRange> take_scratch(uint64_t bytes, ncnn::VkMat& owner, const ncnn::Option& opt) {
  if (bytes == 0) return BufferRange();
  constexpr size_t kScratchUnit = 16;
  const uint64_t units = (bytes + kScratchUnit - 1) / kScratchUnit;
  if (units < INT32_MAX) owner.create(static_cast<int>(units), kScratchUnit, opt.workspace_vkallocator);
  if (owner.empty()) return out_of_memory();
  await_earlier_users(owner);
  return memory_of(owner);
}

Status check_storage(const BlobShape& shape) {
  if ((shape.bits == 32 || shape.bits == 16) && (shape.pack == 1 || shape.pack == 4)) return {};
  return invalid("expected 16-bit or 32-bit floats in packs of 1 or 4, but got ", shape.bits,
                 " bits in packs of ", shape.pack);
}

}  // namespace vknorm::plugin
