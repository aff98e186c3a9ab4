#include "conformance/planning.h"

#include "base/errors.h"
#include "conformance/placement.h"
#include "conformance/runner.h"

namespace vknorm::conformance {

Result<Planned> plan_case(const DeviceProfile& device, const Case& c, const Operands& operands) {
  VKNORM_LET(profile, narrow(device, c.device));
  const auto paper = std::make_shared<PaperDevice>(profile);
  Inputs ones;
  for (const OperandKind& kind : kOperands) {
    if (!c.loads(kind.name)) continue;
    ones.set(kind.name, c.shape_of(kind), Values(static_cast<size_t>(element_count(c.shape_of(kind))), 1));
  }
  VKNORM_LET(layer, ready_layer(paper, c, ones));

  Planned planned{.operands = operands, .uploads = paper->uploads};
  const Result<uint64_t> scratch_bytes = layer.scratch_bytes(profile, operands);
  if (scratch_bytes.ok() && *scratch_bytes > 0) {
    planned.scratch_bytes = *scratch_bytes;
    planned.operands.scratch = {kPlannedScratchHandle, 16, *scratch_bytes};
  }
  DispatchSpy spy(*paper);
  const Status status = layer.forward(spy, planned.operands);
  if (status.message() != scratch_bytes.status().message()) {
    return failure(StatusCode::device_failure, "scratch_bytes says '", scratch_bytes.status().message(),
                   "', but forward says '", status.message(), "'");
  }
  if (!status.ok() && !spy.seen().empty())
    return failure(StatusCode::device_failure, "a refused call was recorded");
  VKNORM_TRY(status);
  planned.dispatches = spy.seen();
  return planned;
}

Result<Planned> plan_case(const DeviceProfile& device, const Case& c) {
  return plan_case(device, c, place_operands(c));
}

}  // namespace vknorm::conformance
