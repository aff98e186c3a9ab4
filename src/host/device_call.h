// Runs one call on buffers made for it. vknorm::run, the command and the conformance tests share this.
#pragma once

#include <map>

#include "base/internal_api.h"
#include "layer/operands.h"

namespace vknorm {

/// The input, the output, and the other tensors that are present, in the order of kOperands.
template <typename MaybeConstOperands>
auto tensors_of(MaybeConstOperands& operands) {
  struct Named {
    const char* name;
    Role role;
    decltype((operands.input)) tensor;
  };
  std::vector<Named> all = {{"input", Role::input, operands.input}};
  if (!operands.statistics_only) all.push_back({"output", Role::output, operands.output});
  for (const OperandKind& kind : kOperands) {
    if (auto& tensor = operands.*kind.device) all.push_back({kind.name, kind.role, *tensor});
  }
  return all;
}

/// Completes `operands`, which must have every tensor's type and the shapes of those that are read. It makes
/// all tensors dense, adds the scratch, and gives each a made-up handle. `output_axes`, if any, transposes
/// the output. It fails if the layer refuses the call.
VKNORM_INTERNAL_API Status lay_out(const Layer& layer, const DeviceProfile& profile, Operands& operands,
                                   const Dims& output_axes = {});

/// `shape` permuted by `axes`, which must be an order that lay_out has accepted.
inline Dims transposed_shape(const Dims& shape, const Dims& axes) {
  Dims result = shape;
  for (int place = 0; place < axes.rank(); ++place)
    result[place] = shape[static_cast<int>(axes[place] + shape.rank()) % shape.rank()];
  return result;
}

class VKNORM_INTERNAL_API DeviceCall {
 public:
  /// Replaces each made-up handle with a real buffer, which extends `guard_bytes` past the end of its range.
  static Result<DeviceCall> create(Device& device, const Operands& operands, uint64_t guard_bytes = 0);

  const Operands& operands() const { return operands_; }
  Buffer& buffer(const BufferRange& range) const { return *buffers_.at(range.handle); }

  /// Runs the call, twice with `warm_up`, and returns the microseconds of the last run if the device has
  /// timestamps. This and `download` need operands from lay_out.
  Result<std::optional<double>> execute(Device& device, const Layer& layer, bool warm_up) const;
  Result<HostTensor> download(const Tensor& tensor) const;

 private:
  Operands operands_;
  std::map<uint64_t, std::shared_ptr<Buffer>> buffers_;  // By the device's handle.
};

}  // namespace vknorm
