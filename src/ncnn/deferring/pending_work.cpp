// The part of PendingRun that computes values: as one call where it can, and else with the original layers.
#include "ncnn/deferring/pending_run.h"

namespace vknorm::plugin {

// The latest comes first, since its call can store an earlier sum too.
int PendingRun::keep_promises() {
  for (auto entry = entries_.rbegin(); entry != entries_.rend(); ++entry) {
    if (!entry->is_promised) continue;
    VKNORM_TRY_NCNN(compute(entry->value));
    blobs_.gpu[entry->blob] = slots_[entry->value].data;
    entry->is_promised = false;
    drop_use(entry->value);
  }
  return 0;
}

int PendingRun::compute(int value) {
  if (run_[value].node == nullptr) return 0;
  mark_held(value);
  const auto decision = decisions_->decide(std::span(run_).first(static_cast<size_t>(value) + 1));
  if (decision->computed_first) {
    VKNORM_TRY_NCNN(compute(*decision->computed_first));
    return compute(value);
  }
  if (decision->call) {
    const Status status = record(*decision);
    if (status.ok() || is_out_of_memory(status)) return report(*decision->run.back().node->layer, status);
    decisions_->withdraw(*decision, status.message());
  }
  return run_original(value, decision->run.back().shape);
}

void PendingRun::mark_held(int wanted) {
  for (Slot& slot : slots_) slot.own_uses = 0;
  for (int index = wanted; index >= 0; --index) {
    Value& value = run_[index];
    const Slot& slot = slots_[index];
    value.is_held = index != wanted &&
                    (slot.uses > slot.own_uses || (value.node == nullptr && !has_references(slot.data, 1)));
    if (index != wanted && slot.own_uses == 0) continue;
    for (const int input : value.used_inputs()) ++slots_[input].own_uses;
  }
}

Status PendingRun::record(const Decision& decision) {
  FusedCall call = *decision.call;
  std::array<ncnn::VkMat, 2> results;  // The output, and perhaps the sum.
  std::array<int, 2> computed = {-1, -1};
  for (FusedCall::Operand& operand : call.operands) {
    if (operand.value < 0) continue;
    const ncnn::VkMat* blob = &slots_[operand.value].data;
    if (is_written(operand.use->role)) {
      const size_t which = operand.use->role == Role::sum ? 1 : 0;
      const BlobShape& shape = decision.run[operand.value].shape;
      results[which] =
          operand.replaces >= 0 ? slots_[operand.replaces].data : shape.allocate(opt_.blob_vkallocator);
      if (results[which].empty()) return out_of_memory();
      shape.assign_to(results[which]);
      computed[which] = operand.value;
      blob = &results[which];
    }
    operand.tensor.memory = memory_of(*blob);
  }
  ncnn::VkMat workspace;
  VKNORM_LET(scratch, take_scratch(decision.scratch_bytes, workspace, opt_));
  Program program = call.program();
  program.scratch = scratch;
  NcnnRecorder recorder(decisions_->backend(), cmd_);
  VKNORM_TRY(decision.runner->record(recorder, program));
  if (computed[1] >= 0) set_data(computed[1], results[1]);
  set_data(computed[0], results[0]);
  return {};
}

/// `expected` has no dims if the plugin cannot tell the result's shape.
int PendingRun::run_original(int value, const BlobShape& expected) {
  const Node& node = *run_[value].node;
  const std::span<const int> inputs = run_[value].used_inputs();
  for (const int input : inputs) VKNORM_TRY_NCNN(compute(input));
  const bool is_last_use =
      !inputs.empty() && slots_[inputs[0]].uses == 1 && has_references(slots_[inputs[0]].data, 1);
  GpuBlobs arguments;
  for (const int input : inputs) arguments.push_back(slots_[input].data);
  GpuBlobs results(1);
  if (is_reshape(node) && expected.dims != 0 && expected.lies_like(run_[inputs[0]].shape)) {
    expected.assign_to(results[0] = arguments[0]);
  } else {
    VKNORM_TRY_NCNN(
        ledger_.originals[node.index]->run(std::move(arguments), results, is_last_use, cmd_, opt_));
  }
  set_data(value, results[0]);
  return 0;
}

int PendingRun::add_value(const Value& value, const ncnn::VkMat& data) {
  run_.push_back(value);
  slots_.push_back({data});
  return static_cast<int>(run_.size()) - 1;
}

void PendingRun::set_data(int value, const ncnn::VkMat& data) {
  slots_[value].data = data;
  run_[value].shape = BlobShape(data, storage_type(opt_));
  forget_inputs(value);
}

void PendingRun::forget_inputs(int value) {
  for (const int input : run_[value].used_inputs()) drop_use(input);
  run_[value].node = nullptr;
}

void PendingRun::drop_use(int value) {
  if (--slots_[value].uses > 0) return;
  slots_[value].data.release();
  forget_inputs(value);
}

}  // namespace vknorm::plugin
