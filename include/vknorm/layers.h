// The five layers. A layer's life: construct it from its parameters, load its weights if it has any, call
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

/// The tensors of one call. A written tensor may be the very same elements as `input` or `residual`
/// (in place); any other overlap with a written tensor is an error. So is an operand that the layer has
/// no use for.
struct Operands {
  Tensor input;
  Tensor output;  ///< The input's shape, in any type and layout.

  /// Weights given at run time, in any type, where none were loaded: the shape of the normalized axes
  /// (or those flattened), or [C] where they are per channel.
  std::optional<Tensor> weight;
  std::optional<Tensor> bias;
  std::optional<Tensor> signs;  ///< FWHT: one factor for each element of the last axis.

  std::optional<Tensor> residual;   ///< The input's shape; added to it in fp32 before the norm.
  std::optional<Tensor> sum;        ///< Receives input + residual.
  std::optional<Tensor> mod_scale;  ///< The result is multiplied by 1 + this, broadcast as NumPy would,
  std::optional<Tensor> mod_shift;  ///< and then this is added.
  std::optional<Tensor> mean;       ///< f32 of Layer::statistics_shape; RMSNorm has none.
  std::optional<Tensor> rstd;       ///< Likewise: 1 / sqrt(variance + eps).

  /// At least Layer::scratch_bytes, at an offset that is a multiple of 16. Its contents do not matter.
  BufferRange scratch;
};

enum class Activation { none, silu, gelu, gelu_tanh, relu };

/// What all four norms take.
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

struct FwhtParams {
  std::optional<float> scale;  ///< 1 / sqrt(n) if absent.
  int order = 1;               ///< n = order * 2^k, where order is 1, 12, 20, 28 or 40.
  int64_t block = 0;           ///< n, for independent blocks along the last axis; 0 for the whole axis.
  bool inverse = false;        ///< The transposed matrix, then the signs.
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

  /// "layernorm", "rmsnorm", "groupnorm", "instancenorm" or "fwht".
  const char* name() const;

  /// Keeps weights for create_pipeline to upload; an empty vector is an absent one. FWHT takes its signs
  /// as `weight`, and has no bias. After create_pipeline it uploads them itself, and what was recorded with
  /// the earlier ones must have finished.
  Status load_weights(std::vector<float> weight, std::vector<float> bias = {});

  /// Checks the parameters and uploads the loaded weights. Pipelines depend on the tensors, so they are
  /// compiled by the first `prepare` or `forward` that needs them, and are shared between layers.
  Status create_pipeline(std::shared_ptr<Backend> backend);

  /// The scratch that `forward` needs for these operands, or the error it would give. It needs no device
  /// and no buffer handles.
  Result<uint64_t> scratch_bytes(const DeviceProfile& profile, const Operands& operands) const;

  /// The shape of `mean` and `rstd` for an input of this shape.
  Result<Dims> statistics_shape(const Dims& input_shape) const;

  /// Compiles the pipelines that `forward` would use for these operands. It needs no buffer handles.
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
  explicit LayerNorm(const RowNormParams& params = {});
};

/// x / sqrt(mean(x^2) + eps) * weight + bias over the axes from `axis` on.
class VKNORM_API RMSNorm : public Layer {
 public:
  explicit RMSNorm(const RowNormParams& params = {});
};

/// LayerNorm over each group of consecutive channels of a sample, with weight and bias per channel.
class VKNORM_API GroupNorm : public Layer {
 public:
  explicit GroupNorm(const GroupNormParams& params);
};

/// GroupNorm with one channel a group.
class VKNORM_API InstanceNorm : public Layer {
 public:
  explicit InstanceNorm(const InstanceNormParams& params = {});
};

/// scale * H x on the last axis, with H in Sylvester order.
class VKNORM_API FWHT : public Layer {
 public:
  explicit FWHT(const FwhtParams& params = {});
};

}  // namespace vknorm
