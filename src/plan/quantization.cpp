// Where no team holds a block of the result, that goes to scratch in f32, and a second program quantizes it.

#include <utility>

#include "base/errors.h"
#include "plan/common/scratch.h"
#include "plan/planner.h"
#include "plan/rows/passes.h"
#include "shaders/reductions/reductions.h"

namespace vknorm {
namespace {

using namespace shader;  // NOLINT(google-build-using-namespace)

constexpr OperandUse kScalesAsStatistic = {"scale_out", Role::statistic, ShapeRule::statistics, 1};

}  // namespace

Problem without_quantization(const Problem& problem) {
  Problem first = problem;
  first.views[kOutput] = scratch_view(problem);
  first.scratch.offset += scratch_view_bytes(problem);
  --first.slots;
  return first;
}

Status plan_quantization(const DeviceProfile& profile, const Problem& problem, int64_t block,
                         bool batch_invariant, Plan& plan) {
  Problem second = without_quantization(problem);
  second.views[kInput] = second.views[kOutput];
  second.views[kInput].storage.kind = &kScratchRead;
  second.views[kOutput] = problem.views[kOutput];
  second.views[kFirstFreeSlot] = problem.used_views().back();
  second.views[kFirstFreeSlot].storage.kind = &kScalesAsStatistic;
  second.slots = kFirstFreeSlot + 1;

  const int last_axis = problem.shape.rank() - 1;
  int64_t& scale_stride = second.views[kFirstFreeSlot].strides[static_cast<size_t>(last_axis)];
  const int64_t block_stride = std::exchange(scale_stride, 0);
  AxisList positions(second);
  positions.add(last_axis, 1, block);
  Axis blocks = {problem.shape[last_axis] / block, {}};
  for (const size_t slot : {kInput, kOutput}) blocks.strides[slot] = positions[0].strides[slot] * block;
  blocks.strides[kFirstFreeSlot] = block_stride;
  AxisList rows(second);
  rows.add(blocks);
  for (int axis = last_axis - 1; axis >= 0; --axis) rows.add(axis);
  rows.sort_by(kInput);
  rows.simplify();
  IndexSpace space;
  VKNORM_TRY(make_index_space(second, rows, positions, space));
  const RowProgram program = {.reduction = kLargest, .batch_invariant = batch_invariant};
  VKNORM_TRY(add_norm_passes(profile, program, space, 0, second.scratch, plan));
  plan.scratch_bytes += scratch_view_bytes(problem);
  return {};
}

}  // namespace vknorm
