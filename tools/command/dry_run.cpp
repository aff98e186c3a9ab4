#include "command/dry_run.h"

#include "base/errors.h"
#include "host/describe.h"

namespace vknorm::command {

Result<conformance::Planned> dry_run(const DeviceProfile& profile, const conformance::Operation& operation,
                                     const HostCall& call) {
  const auto device = std::make_shared<conformance::PaperDevice>(profile);
  Layer layer = conformance::make_layer(operation);
  VKNORM_TRY(layer.create_pipeline(device));
  auto operands = describe(layer, call);
  VKNORM_TRY(operands.status());
  const auto scratch_bytes = layer.scratch_bytes(profile, *operands);
  VKNORM_TRY(scratch_bytes.status());
  operands->scratch = {conformance::kPlannedScratchHandle, 0, *scratch_bytes};
  conformance::DispatchSpy spy(*device);
  VKNORM_TRY(layer.forward(spy, *operands));
  return conformance::Planned{spy.seen(), *scratch_bytes, *operands};
}

}  // namespace vknorm::command
