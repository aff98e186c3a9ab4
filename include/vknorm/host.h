// Runs a layer on tensors in host memory: upload, run, download. It suits simple programs and tests; a
// model keeps its tensors on the device and calls Layer::forward.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "vknorm/device.h"
#include "vknorm/export.h"
#include "vknorm/layers.h"
#include "vknorm/status.h"
#include "vknorm/tensor.h"

namespace vknorm {

/// Converts `count` values to the bytes of `type`. Each is rounded once, to nearest even.
VKNORM_API std::vector<std::byte> encode(DType type, const float* values, size_t count);
VKNORM_API std::vector<std::byte> encode(DType type, const double* values, size_t count);

/// Converts `count` elements of `type` to floats, which is exact.
VKNORM_API std::vector<float> decode(DType type, const void* elements, size_t count);

/// Row-major, without gaps.
struct HostTensor {
  DType type = DType::f32;
  Dims shape;
  std::vector<std::byte> elements;  ///< As `encode` gives them.
};

inline std::vector<float> decode(const HostTensor& tensor) {
  return decode(tensor.type, tensor.elements.data(),
                tensor.elements.size() / static_cast<size_t>(element_bytes(tensor.type)));
}

/// The tensors that one call reads, as in Operands, and the results that are wanted of it.
struct HostCall {
  HostTensor input;
  std::optional<HostTensor> weight;
  std::optional<HostTensor> bias;
  std::optional<HostTensor> signs;
  std::optional<HostTensor> residual;
  std::optional<HostTensor> mod_scale;
  std::optional<HostTensor> mod_shift;

  std::optional<DType> output_type;  ///< The input's if absent.
  std::optional<DType> sum_type;     ///< Set it to ask for the sum, in this type.
  bool mean = false;                 ///< This and `rstd` ask for those results.
  bool rstd = false;
  bool warm_up = false;  ///< Runs twice, to keep a driver's first-use work out of the time.

  std::optional<HostTensor> gate;
  std::optional<HostTensor> add_after;
  std::optional<HostTensor> rope_cos;
  std::optional<HostTensor> rope_sin;
  std::optional<HostTensor> mean_in;
  std::optional<HostTensor> rstd_in;
  bool statistics_only = false;  ///< Leaves the output empty.
  Dims output_axes;  ///< Transposes the output, as NumPy's transpose does. Empty for the input's order.
};

struct HostResults {
  HostTensor output;
  std::optional<HostTensor> sum;
  std::optional<HostTensor> mean;  ///< NaN for an empty row or group, as is `rstd`.
  std::optional<HostTensor> rstd;
  std::optional<double> microseconds;   ///< On the device, without transfers; absent without timestamps.
  std::optional<HostTensor> scale_out;  ///< The scales of an i8 output.
};

/// Call layer.create_pipeline with this device first.
VKNORM_API Result<HostResults> run(Device& device, const Layer& layer, const HostCall& call);

/// The same for one f32 tensor in and one out.
VKNORM_API Result<std::vector<float>> run(Device& device, const Layer& layer, const Dims& shape,
                                          const std::vector<float>& input);

}  // namespace vknorm
