// The part of PendingRun that computes values: as one call where it can, and else with the original layers.
#include "ncnn/deferring/pending_run.h"

namespace vknorm::plugin {

// The latest comes first, since its call can store an earlier sum too.
int PendingRun::keep_promises() {
  for (auto entry = entries_.rbegin(); entry != entries_.rend(); ++entry) {
    if (!entry->is_promised) continue;
    VKNORM_TRY_NCNN(compute(entry->value));
    const bool stays_wide = run_[entry->value].is_wide && graph_.edges[entry->blob].is_wide;
    blobs_.gpu[entry->blob] = stays_wide ? slots_[entry->value].data : narrowed(entry->value);
    if (stays_wide) outermost().wide_blobs_.push_back(entry->blob);
    if (run_[entry->value].constant >= 0) remember_constant(entry->blob);
    entry->is_promised = false;
    drop_use(entry->value);
  }
  return 0;
}

/// The program may get control back next, so what other runs have left in a form of their own gets ncnn's.
int PendingRun::settle_for_program() {
  for (PendingRun& slice : slices_) VKNORM_TRY_NCNN(slice.keep_promises());
  for (const int blob : wide_blobs_) convert(ledger_, blobs_.gpu[blob], storage_type(opt_), cmd_, opt_);
  return 0;
}

int PendingRun::compute(int value) {
  if (run_[value].node == nullptr) return 0;
  mark_held(value);
  const auto decision = decisions_->decide(up_to(value));
  if (decision->computed_first) {
    VKNORM_TRY_NCNN(compute(*decision->computed_first));
    return compute(value);
  }
  if (decision->same_as) {
    ncnn::VkMat alias = slots_[*decision->same_as].data;
    decision->run.back().shape.assign_to(alias);
    set_data(value, alias);
    return 0;
  }
  if (!decision->calls.empty()) {
    const Status status = record(*decision);
    const bool is_for_tiles =
        (to_gather_ != nullptr || to_apply_ != nullptr) && decision->calls[0].call.spans_pixels;
    if (status.ok() || is_out_of_memory(status) || is_for_tiles)
      return report(*decision->run.back().node->layer, status);
    decisions_->withdraw(*decision, status.message());
  }
  return run_original(value);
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
  std::array<ncnn::VkMat, 2> results;  // The output, and perhaps the sum.
  std::array<int, 2> computed = {-1, -1};
  for (const auto& [planned, runner, scratch_bytes] : decision.calls) {
    FusedCall call = planned;
    for (FusedCall::Operand& operand : call.operands) {
      if (operand.value < 0) continue;
      const size_t which = operand.use->role == Role::sum ? 1 : 0;
      const bool is_result = is_written(operand.use->role);
      if (is_result && computed[which] < 0) {
        const BlobShape& shape = decision.run[operand.value].shape;
        // To gather statistics, the inputs are read by two calls.
        results[which] = operand.replaces >= 0 && to_gather_ == nullptr
                             ? slots_[operand.replaces].data
                             : shape.allocate(opt_.blob_vkallocator);
        if (results[which].empty()) return out_of_memory();
        shape.assign_to(results[which]);
        computed[which] = operand.value;
      }
      operand.tensor.memory = memory_of(is_result ? results[which] : slots_[operand.value].data);
    }
    if (observer != nullptr) observer->begin_call(decisions_->report().ran_as, call);
    if (call.spans_pixels && to_gather_ != nullptr) VKNORM_TRY(to_gather_->gather(owner_, call, cmd_, opt_));
    if (call.spans_pixels && to_apply_ != nullptr) {
      VKNORM_TRY(to_apply_->apply(owner_, call, cmd_, opt_));
      continue;
    }
    ncnn::VkMat workspace;
    VKNORM_LET(scratch, take_scratch(scratch_bytes, workspace, opt_));
    Program program = call.program();
    program.scratch = scratch;
    NcnnRecorder recorder(decisions_->backend(), cmd_);
    VKNORM_TRY(runner->record(recorder, program));
  }
  if (computed[1] >= 0) set_data(computed[1], results[1]);
  set_data(computed[0], results[0]);
  return {};
}

/// In tiles, a norm's original layers would use each tile's own statistics.
int PendingRun::refuse_seam(const Node& node) const {
  const bool has_statistics = node.reduces_pixels || (node.is_in_chain && node.type == type::Reduction);
  if (!has_statistics || (to_gather_ == nullptr && to_apply_ == nullptr)) return 0;
  const std::string reason = opt_.lightmode ? decisions_->report().reason : "light mode is off";
  return report(*node.layer,
                unsupported("tiles cannot share its statistics, since it is not fused: ", reason));
}

int PendingRun::run_original(int value) {
  const Node& node = *run_[value].node;
  VKNORM_TRY_NCNN(refuse_seam(node));
  const std::span<const int> inputs = run_[value].used_inputs();
  for (const int input : inputs) VKNORM_TRY_NCNN(compute(input));
  const bool is_last_use =
      !inputs.empty() && slots_[inputs[0]].uses == 1 && has_references(slots_[inputs[0]].data, 1);
  if (observer != nullptr) observer->begin_layer(*node.layer);
  GpuBlobs arguments;
  for (const int input : inputs) arguments.push_back(narrowed(input));
  GpuBlobs results(node.layer->tops.size());
  VKNORM_TRY_NCNN(ledger_.originals[node.index]->run(std::move(arguments), results, is_last_use, cmd_, opt_));
  // A Slice has a value for each of its tops.
  for (int index = 0; index < std::ssize(run_); ++index) {
    const bool is_result = index == value || (run_[index].node == &node && node.type == type::Slice);
    if (is_result) set_data(index, results[run_[index].top]);
  }
  return 0;
}

/// The value's data, for a layer of ncnn's.
ncnn::VkMat PendingRun::narrowed(int value) {
  ncnn::VkMat data = slots_[value].data;
  if (run_[value].is_wide) convert(ledger_, data, storage_type(opt_), cmd_, opt_);
  return data;
}

int PendingRun::add_value(const Value& value, const ncnn::VkMat& data) {
  for (const int input : value.used_inputs()) ++slots_[input].uses;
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
