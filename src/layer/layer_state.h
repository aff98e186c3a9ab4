#pragma once

#include <memory>
#include <vector>

#include "plan/pass.h"
#include "plan/problem.h"
#include "vknorm/layers.h"

namespace vknorm::detail {

/// The weights of a call, whether loaded or given at run time; null where absent.
struct Weights {
  const Tensor* weight = nullptr;
  const Tensor* bias = nullptr;
};

/// What Layer keeps. Each operator derives from it and adds its parameters and shape rules.
struct LayerState {
  virtual ~LayerState() = default;

  virtual const char* name() const = 0;
  virtual bool is_norm() const = 0;
  virtual Status check_params() const = 0;
  virtual Result<Dims> statistics_shape(const Dims& input_shape) const = 0;

  /// Adds the views of all operands but input and output, and plans unless the tensor is empty.
  virtual Status plan(const DeviceProfile& profile, const Operands& operands, const Weights& weights,
                      Problem& problem, Plan& plan) const = 0;

  /// The weight and then the bias, each padded to whole vectors. Kept, so that a layer can move to another
  /// device.
  std::vector<float> host_weights;
  std::optional<Tensor> loaded_weight;
  std::optional<Tensor> loaded_bias;
  std::shared_ptr<Backend> backend;
  std::shared_ptr<const BufferRange> device_weights;
};

}  // namespace vknorm::detail
