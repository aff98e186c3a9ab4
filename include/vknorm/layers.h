// The layers. A layer's life: construct it from its parameters, load its weights if it has any, call
// create_pipeline once, then call forward any number of times, from any number of threads.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "vknorm/backend.h"
#include "vknorm/export.h"
#include "vknorm/profile.h"
#include "vknorm/status.h"
#include "vknorm/tensor.h"

namespace vknorm {

/// The tensors of one call. An operand that the layer has no use for is an error. Broadcasting follows NumPy.
///
/// To work in place, `output` or `sum` may be exactly the same elements as `input`, `gate` or `residual`, and
/// `output` may also be `add_after`. Any other overlap with a written tensor is an error.
struct Operands {
  Tensor input;
  Tensor output;  ///< The input's shape, in any type and layout.

  /// Weights given with the call, in any type, for a layer that has none loaded. They have the shape of the
  /// normalized axes (or those flattened), or [C] where they are per channel.
  std::optional<Tensor> weight;
  std::optional<Tensor> bias;
  std::optional<Tensor> signs;  ///< FWHT: one factor for each element of the last axis.

  std::optional<Tensor> residual;   ///< Broadcast, and added to the input in fp32 before the norm.
  std::optional<Tensor> sum;        ///< Receives gate * input + residual.
  std::optional<Tensor> mod_scale;  ///< Broadcast; the result is multiplied by mod_offset + this.
  std::optional<Tensor> mod_shift;  ///< Broadcast; added after that.
  std::optional<Tensor> mean;       ///< Receives the means: f32, of Layer::statistics_shape.
  std::optional<Tensor> rstd;       ///< Likewise receives 1 / divisor, such as 1 / sqrt(variance + eps).

  /// At least Layer::scratch_bytes, at an offset that is a multiple of 16. Its contents do not matter.
  BufferRange scratch;

  std::optional<Tensor> gate;       ///< Broadcast; multiplies the input first.
  std::optional<Tensor> add_after;  ///< Broadcast; added after the activation.

  /// The tables of a rotary embedding. Their last axis is half as long as the input's. Without
  /// `rope_interleaved` it may also be as long, and each half then has its own entries. The other axes are
  /// broadcast.
  std::optional<Tensor> rope_cos;
  std::optional<Tensor> rope_sin;

  std::optional<Tensor> scale_out;  ///< f32 of Layer::scales_shape; receives the scales of an i8 output.

  std::optional<Tensor> mean_in;  ///< A mean to use instead of the input's own, shaped like `mean`.
  std::optional<Tensor> rstd_in;  ///< Likewise for `rstd`.
  bool statistics_only = false;   ///< Ignores `output`, and computes only `mean` and `rstd`.
};

enum class Activation { none, silu, gelu, gelu_tanh, relu, leaky_relu };

/// With v the variance, the divisor is sqrt(v + eps), sqrt(v) + eps or max(sqrt(v), eps).
enum class EpsMode { inside, outside, floor };

/// What all norms take.
struct NormParams {
  float eps = 1e-5F;
  float weight_offset = 0;  ///< Added to the weight, which is 1 where absent. Gemma uses 1.
  Activation activation = Activation::none;
  bool batch_invariant = false;  ///< A row's bits do not depend on how many rows come with it.
};

struct RowNormParams : NormParams {
  int axis = -1;               ///< The first normalized axis; negative counts from the end.
  bool over_channels = false;  ///< Normalize over C of [N, C, ...] instead; `axis` stays at its default.
  int64_t rotate = 0;          ///< Ends with an orthonormal FWHT in blocks of this power of two; 0 for none.
};

struct InstanceNormParams : NormParams {
  bool channels_last = false;  ///< [N, ..., C] instead of [N, C, ...].
};

struct GroupNormParams : InstanceNormParams {
  int64_t groups = 0;          ///< Must be set.
  bool uneven_groups = false;  ///< Groups have ceil(C / groups) channels, and the last what remains.
};

struct L2NormParams : RowNormParams {
  L2NormParams() { eps = 1e-12F; }
};

struct GrnParams : InstanceNormParams {
  GrnParams() { eps = 1e-6F; }
};

/// The less usual forms of a norm and of its steps.
struct NormOptions {
  std::optional<EpsMode> eps_mode;  ///< If absent, floor for L2Norm and inside for the others.
  int correction = 0;               ///< 1 divides the variance by N - 1.
  bool keep_mean = false;           ///< Divides by the standard deviation, but keeps the mean.
  float mod_offset = 1;             ///< Added to `mod_scale`.
  float slope = 0.01F;              ///< The slope of Activation::leaky_relu below 0.
  bool rope_interleaved = false;    ///< The pairs are (2i, 2i + 1), and not (i, i + D / 2).
  int64_t quant_block = 0;  ///< Elements that share one scale of an i8 output; 0 for the whole last axis.
};

struct SoftmaxParams {
  int axis = -1;    ///< Negative counts from the end.
  float scale = 1;  ///< Multiplies the input, before `residual` is added.
  bool batch_invariant = false;
};

struct FwhtParams {
  std::optional<float> scale;  ///< 1 / sqrt(n) if absent.
  int order = 1;               ///< n = order * 2^k, where order is 1, 12, 20, 28 or 40.
  int64_t block = 0;           ///< n, for independent blocks along the last axis; 0 for the whole axis.
  bool inverse = false;        ///< The transposed matrix, then the signs.
  int64_t quant_block = 0;     ///< As in NormOptions.
};

namespace detail {
struct LayerState;
}

/// What the layers have in common. It holds all of their state, so a Layer can keep any of them by value.
class VKNORM_API Layer {
 public:
  Layer(Layer&& other) noexcept;
  Layer& operator=(Layer&& other) noexcept;
  ~Layer();

  /// The name of its class in lower case, such as "layernorm".
  const char* name() const;

  /// Keeps weights for create_pipeline to upload. Pass an empty vector to leave one out. FWHT takes its signs
  /// as `weight`, and has no bias. If called after create_pipeline, it uploads them at once, and commands
  /// recorded with the earlier weights must have finished.
  Status load_weights(std::vector<float> weight, std::vector<float> bias = {});

  /// Checks the parameters and uploads the loaded weights. Pipelines depend on the tensors, so they are
  /// compiled by the first `prepare` or `forward` that needs them, and are shared between layers.
  Status create_pipeline(std::shared_ptr<Backend> backend);

  /// The scratch that `forward` needs for these operands, or the error it would give. It needs no device
  /// and no buffer handles.
  Result<uint64_t> scratch_bytes(const DeviceProfile& profile, const Operands& operands) const;

  /// The shape of `mean` and `rstd` for an input of this shape.
  Result<Dims> statistics_shape(const Dims& input_shape) const;

  /// The shape of `scale_out`: the input's, with the number of blocks as its last axis.
  Result<Dims> scales_shape(const Dims& input_shape) const;

  /// Compiles the pipelines that `forward` would use for these operands. It needs no buffer handles, but a
  /// call in place has a kernel of its own, and without handles this compiles the out-of-place one. To
  /// prepare a call in place, give input and output the same handle, which may be made up.
  Status prepare(const Operands& operands) const;

  /// Records one call, or nothing if the operands are wrong. It never submits, waits or allocates device
  /// memory. The layer must outlive the execution of what it recorded.
  Status forward(Recorder& recorder, const Operands& operands) const;
  Status forward(Recorder& recorder, const Tensor& input, const Tensor& output) const;

 protected:
  explicit Layer(std::unique_ptr<detail::LayerState> state);

 private:
  std::unique_ptr<detail::LayerState> state_;
};

/// (x - mean) / sqrt(variance + eps) * weight + bias over the axes from `axis` on.
class VKNORM_API LayerNorm : public Layer {
 public:
  explicit LayerNorm(const RowNormParams& params = {}, const NormOptions& options = {});
};

/// x / sqrt(mean(x^2) + eps) * weight + bias over the axes from `axis` on.
class VKNORM_API RMSNorm : public Layer {
 public:
  explicit RMSNorm(const RowNormParams& params = {}, const NormOptions& options = {});
};

/// LayerNorm over each group of consecutive channels of a sample, with weight and bias per channel.
class VKNORM_API GroupNorm : public Layer {
 public:
  explicit GroupNorm(const GroupNormParams& params, const NormOptions& options = {});
};

/// GroupNorm with one channel a group.
class VKNORM_API InstanceNorm : public Layer {
 public:
  explicit InstanceNorm(const InstanceNormParams& params = {}, const NormOptions& options = {});
};

/// x / max(sqrt(sum(x^2)), eps) * weight + bias over the axes from `axis` on.
class VKNORM_API L2Norm : public Layer {
 public:
  explicit L2Norm(const L2NormParams& params = {}, const NormOptions& options = {});
};

/// x * g / (mean of g over the channels + eps) * weight + bias + x, where g is each channel's L2 norm.
class VKNORM_API GRN : public Layer {
 public:
  explicit GRN(const GrnParams& params = {}, const NormOptions& options = {});
};

/// softmax(scale * x + residual) over one axis.
class VKNORM_API Softmax : public Layer {
 public:
  explicit Softmax(const SoftmaxParams& params = {});
};

/// The logarithm of Softmax.
class VKNORM_API LogSoftmax : public Layer {
 public:
  explicit LogSoftmax(const SoftmaxParams& params = {});
};

/// scale * H x on the last axis, with H in Sylvester order.
class VKNORM_API FWHT : public Layer {
 public:
  explicit FWHT(const FwhtParams& params = {});
};

}  // namespace vknorm
