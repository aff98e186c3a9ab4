#pragma once

#include <atomic>
#include <memory>
#include <optional>

#include <layer.h>
#include <net.h>

#include "ncnn/backend.h"
#include "ncnn/blob_shape.h"
#include "ncnn/weights.h"
#include "vknorm/layers.h"

namespace vknorm::plugin {

/// What register_layers was given.
struct Registration {
  const ncnn::Net* net = nullptr;  ///< Null for a layer that is used on its own.
  bool probe = true;
};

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

  /// Before create_pipeline: runs on this backend, with its profile, instead of the device's shared one.
  void use_backend(std::shared_ptr<NcnnBackend> backend) { backend_ = std::move(backend); }

 protected:
  virtual vknorm::Layer make_core() const = 0;

  /// The operands for a blob of this shape: the layout of `input`, and the weights. An error if they do not
  /// fit the blob.
  virtual Status describe(const BlobShape& shape, Operands& operands) const = 0;

  /// Adds the operands that follow from `input`, for blobs that are known only by their shape hint.
  virtual void complete_hinted(Operands& operands) const { operands.output = operands.input; }

  /// `layout` in the type and memory of `blob`.
  Tensor locate(Tensor layout, const ncnn::VkMat& blob, const ncnn::Option& opt) const;

  /// Where to write a result shaped like `blob`: `blob` itself if nothing else will read it. Empty if the
  /// device is out of memory.
  ncnn::VkMat reuse_or_allocate(const ncnn::VkMat& blob, const ncnn::Option& opt) const;

  /// The GPU operands of `describe`, or an error if `input` is not a blob that the plugin can read.
  Status describe_input(const ncnn::VkMat& input, const ncnn::Option& opt, Operands& operands) const;

  /// Records the call, with scratch from ncnn's workspace if it needs any.
  int record(Operands& operands, ncnn::VkCompute& cmd, const ncnn::Option& opt) const;

  /// Logs a failure under the layer's name. Returns ncnn's code for `status`.
  int report(const Status& status) const;
  int report_out_of_memory() const;

  Weights weights_;

 private:
  const ncnn::Option& blob_options(const ncnn::Option& opt) const;
  DType storage_type(int bits, const ncnn::Option& opt) const;
  void prepare_for_hint(const ncnn::Option& opt) const;

  Registration registration_;
  std::shared_ptr<NcnnBackend> backend_;
  std::optional<vknorm::Layer> core_;
  mutable std::atomic<uint64_t> most_scratch_bytes_ = 0;  ///< That a call has needed so far.
};

}  // namespace vknorm::plugin
