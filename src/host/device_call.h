// One call whose tensors each have a device buffer of their own.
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

/// Given every tensor's type and the shapes of those that are read, this makes them all dense, adds the
/// scratch, and makes up a handle for each. The output is transposed by any `output_axes`. It fails if the
/// layer refuses the call.
VKNORM_INTERNAL_API Status lay_out(const Layer& layer, const DeviceProfile& profile, Operands& operands,
                                   const Dims& output_axes = {});

/// `shape` in the order of `axes`, which lay_out has accepted.
inline Dims transposed_shape(const Dims& shape, const Dims& axes) {
  Dims result = shape;
  for (int place = 0; place < axes.rank(); ++place)
    result[place] = shape[static_cast<int>(axes[place] + shape.rank()) % shape.rank()];
  return result;
}

class VKNORM_INTERNAL_API DeviceCall {
 public:
  /// Makes a buffer for each made-up handle, which goes on for `guard_bytes` after its range.
  static Result<DeviceCall> create(Device& device, const Operands& operands, uint64_t guard_bytes = 0);

  const Operands& operands() const { return operands_; }
  Buffer& buffer(const BufferRange& range) const { return *buffers_.at(range.handle); }

  /// This and `download` are for operands from lay_out. The time is absent on a device without timestamps.
  Result<std::optional<double>> execute(Device& device, const Layer& layer, bool warm_up) const;
  Result<HostTensor> download(const Tensor& tensor) const;

 private:
  Operands operands_;
  std::map<uint64_t, std::shared_ptr<Buffer>> buffers_;  // By the device's handle.
};

}  // namespace vknorm
