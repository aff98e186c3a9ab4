#pragma once

#include <layer_type.h>
#include <net.h>

#include "ncnn/layers/weights.h"
#include "vknorm/layers.h"

namespace vknorm::plugin {

namespace type = ncnn::LayerType;

using HostBlobs = std::vector<ncnn::Mat>;
using GpuBlobs = std::vector<ncnn::VkMat>;

/// Layer::typeindex of what the plugin adds to a net: neither built-in nor custom, so Net simply deletes it.
constexpr int kAppendedType = ncnn::LayerType::CustomBit - 1;

/// The net that one of the plugin's layers is in, and the options that it was added with.
struct Registration {
  const ncnn::Net* net = nullptr;  ///< Null for a layer that is used on its own.
  bool probe = true;
  std::shared_ptr<const Tuning> tuning = nullptr;  ///< Instead of the device's launch settings.
};

/// Whether the app has registered a layer of its own for this Layer::typeindex. Net shows that only by
/// creating one, which is destroyed again. Not for a net whose model is loaded.
bool has_own_layer(ncnn::Net& net, int type_index);

/// Makes `layer` what `other` is to its net: the same type, name, blobs and device.
void take_identity(ncnn::Layer& layer, const ncnn::Layer& other);

inline bool has_references(const ncnn::VkMat& blob, int count) {
  return blob.refcount != nullptr && *blob.refcount == count;
}

/// The base of the plugin's layers that record the library's calls.
class GpuLayer : public ncnn::Layer {
 public:
  explicit GpuLayer(const Registration& registration);

  /// `layer` if it is one of the plugin's, else null.
  static GpuLayer* from(ncnn::Layer* layer);

  int create_pipeline(const ncnn::Option& opt) override;
  int destroy_pipeline(const ncnn::Option& opt) override;
  int upload_model(ncnn::VkTransfer& cmd, const ncnn::Option& opt) override;

  const Registration& registration() const { return registration_; }
  const Weights& weights() const { return weights_; }

  /// Null until create_pipeline, and on the CPU.
  const std::shared_ptr<NcnnBackend>& backend() const { return backend_; }

  /// Before create_pipeline: runs on this backend, with its profile, instead of one of its own.
  void use_backend(std::shared_ptr<NcnnBackend> backend) { backend_ = std::move(backend); }

  /// Before create_pipeline.
  void register_again(const Registration& registration) { registration_ = registration; }

  /// The type in which the net keeps its blobs.
  DType blob_type(const ncnn::Option& opt) const;

 protected:
  /// In light mode Net drops a layer's input after the call. It holds two references until then: its table of
  /// blobs, and the argument.
  bool may_overwrite(const ncnn::VkMat& input, const ncnn::Option& opt) const {
    return registration_.net != nullptr && opt.lightmode && has_references(input, 2);
  }

  Weights weights_;

 private:
  Registration registration_;
  std::shared_ptr<NcnnBackend> backend_;
};

/// That much of ncnn's workspace, which stays reserved for as long as `owner` holds it.
Result<BufferRange> take_scratch(uint64_t bytes, ncnn::VkMat& owner, const ncnn::Option& opt);

/// An error if the plugin cannot read such a blob.
Status check_storage(const BlobShape& shape);

}  // namespace vknorm::plugin
