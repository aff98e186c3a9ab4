#pragma once

#include <layer.h>
#include <layer_type.h>
#include <net.h>

#include "ncnn/layers/blob_shape.h"
#include "ncnn/layers/weights.h"
#include "vknorm/layers.h"

namespace vknorm::plugin {

/// Layer::typeindex of what the plugin adds to a net: neither built-in nor custom, so Net simply deletes it.
constexpr int kAppendedType = ncnn::LayerType::CustomBit - 1;

/// What register_layers was given.
struct Registration {
  const ncnn::Net* net = nullptr;  ///< Null for a layer that is used on its own.
  bool probe = true;
};

/// Whether the program has registered a layer of its own for this Layer::typeindex. Net shows that only by
/// creating one, which is destroyed again. Not for a net whose model is loaded.
bool program_has_layer(ncnn::Net& net, int type_index);

/// Makes Net hand `layer` its one input on the GPU as it is, in any packing and with its batch.
void take_any_gpu_blob(ncnn::Layer& layer);

/// In light mode Net drops a layer's inputs after the call. It holds two references until then: its table of
/// blobs, and the argument.
bool is_last_use(const auto& input, const ncnn::Option& opt) {
  return opt.lightmode && input.refcount != nullptr && *input.refcount == 2;
}

/// An ncnn layer that records one of vknorm's. Subclasses say which, and how it sees a blob.
class GpuLayer : public ncnn::Layer {
 public:
  explicit GpuLayer(const Registration& registration);

  /// `layer` if it is one of the plugin's, else null.
  static GpuLayer* from(ncnn::Layer* layer);

  int create_pipeline(const ncnn::Option& opt) override;
  int destroy_pipeline(const ncnn::Option& opt) override;
  int upload_model(ncnn::VkTransfer& cmd, const ncnn::Option& opt) override;

  using ncnn::Layer::forward;
  int forward(const ncnn::VkMat& input, ncnn::VkMat& output, ncnn::VkCompute& cmd,
              const ncnn::Option& opt) const override;

  /// Copies, then calls the subclass's forward_inplace. ncnn's default does that only with support_inplace.
  int forward(const ncnn::Mat& input, ncnn::Mat& output, const ncnn::Option& opt) const override;

  const Registration& registration() const { return registration_; }

  /// Null until create_pipeline, and on the CPU.
  const std::shared_ptr<NcnnBackend>& backend() const { return backend_; }

  /// Before create_pipeline: runs on this backend, with its profile, instead of one of its own.
  void use_backend(std::shared_ptr<NcnnBackend> backend) { backend_ = std::move(backend); }

 protected:
  virtual vknorm::Layer make_core() const = 0;

  /// The operands for a blob of this shape: the layout of `input`, and the weights. An error if they do not
  /// fit the blob.
  virtual Status describe(const BlobShape& shape, Operands& operands) const = 0;

  /// This layer runs in the place of `inner`, whose pipelines are then compiled only if they are needed.
  void supersede(GpuLayer& inner);

  /// The type in which the net keeps its blobs.
  DType blob_type(const ncnn::Option& opt) const;

  /// `describe`, with an output like the input, or an error if the plugin cannot read such a blob.
  Status lay_out(const BlobShape& shape, Operands& operands) const;

  /// Places `operand` in `result`, which is `blob` itself if nothing else will read that, or else its like.
  Status reuse_or_allocate(const ncnn::VkMat& blob, ncnn::VkMat& result, Tensor& operand,
                           const ncnn::Option& opt) const;

  /// Records the call from `input` to `output`, with scratch from ncnn's workspace, or nothing if it fails.
  Status record(const ncnn::VkMat& input, ncnn::VkMat& output, Operands& operands, ncnn::VkCompute& cmd,
                const ncnn::Option& opt) const;

  Weights weights_;

 private:
  void prepare_for_hint(const ncnn::Option& opt) const;

  Registration registration_;
  std::shared_ptr<NcnnBackend> backend_;
  std::optional<vknorm::Layer> core_;
  const GpuLayer* inner_ = nullptr;
  bool superseded_ = false;
  mutable ShapeMemo scratch_units_;  ///< Plus one.
};

}  // namespace vknorm::plugin
