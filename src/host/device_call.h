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
  std::vector<Named> all = {{"input", Role::input, operands.input},
                            {"output", Role::output, operands.output}};
  for (const OperandKind& kind : kOperands) {
    if (auto& tensor = operands.*kind.device) all.push_back({kind.name, kind.role, *tensor});
  }
  return all;
}

/// Given every tensor's type and the shapes of those that are read, this makes them all dense, adds the
/// scratch, and makes up a handle for each. It fails if the layer refuses the call.
VKNORM_INTERNAL_API Status lay_out(const Layer& layer, const DeviceProfile& profile, Operands& operands);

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
