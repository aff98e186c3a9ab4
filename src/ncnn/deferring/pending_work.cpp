// The part of PendingRun that computes values: as one call where it can, and else with the original layers.
#include "ncnn/deferring/pending_run.h"

namespace vknorm::plugin {

/// Computes each promised blob. The latest comes first, since its call may store an earlier sum too.
int PendingRun::keep_promises() {
  for (auto use = blob_uses_.rbegin(); use != blob_uses_.rend(); ++use) {
    if (!use->is_promised) continue;
    VKNORM_TRY_NCNN(compute(use->value));
    const bool stays_fp32 = run_[use->value].is_fp32 && graph_.edges[use->blob].is_fp32;
    blobs_.gpu[use->blob] = stays_fp32 ? data_[use->value].blob : in_net_type(use->value);
    if (stays_fp32) outermost().fp32_blobs_.push_back(use->blob);
    if (run_[use->value].constant >= 0) remember_constant(use->blob);
    use->is_promised = false;
    drop_use(use->value);
  }
  return 0;
}

/// The app may get control back when the outermost run returns. So a Slice's remaining parts are cut out,
/// and unread blobs in fp32 get the net's type.
int PendingRun::settle_for_app(const Node& last) {
  for (PendingRun& slice : slices_) VKNORM_TRY_NCNN(slice.keep_promises());
  for (const int blob : fp32_blobs_) convert(state_, blobs_.gpu[blob], storage_type(opt_), cmd_, opt_);
  // If the result is on the host already, ncnn would not submit that work.
  if (!blobs_.gpu[last.top()].empty() || (slices_.empty() && fp32_blobs_.empty())) return 0;
  VKNORM_TRY_NCNN(cmd_.submit_and_wait());
  return cmd_.reset();
}

int PendingRun::compute(int value) {
  if (run_[value].node == nullptr) return 0;
  mark_needed_later(value);
  const auto decision = decisions_->decide(up_to(value));
  if (decision->computed_first) {
    VKNORM_TRY_NCNN(compute(*decision->computed_first));
    return compute(value);
  }
  if (decision->same_as) {
    ncnn::VkMat alias = data_[*decision->same_as].blob;
    decision->run.back().shape.assign_to(alias);
    set_data(value, alias);
    return 0;
  }
  if (!decision->calls.empty()) {
    const Status status = record(*decision);
    const bool is_for_tiles =
        (to_gather_ != nullptr || to_apply_ != nullptr) && decision->calls[0].call.spans_pixels;
    if (status.ok() || is_out_of_memory(status) || is_for_tiles)
      return log_status(*decision->run.back().node->layer, status);
    decisions_->withdraw(*decision, status.message());
  }
  return run_original(value);
}

/// Marks the values that something other than `wanted` still needs. No call may skip those, or overwrite
/// them.
void PendingRun::mark_needed_later(int wanted) {
  for (ValueData& data : data_) data.own_uses = 0;
  for (int index = wanted; index >= 0; --index) {
    Value& value = run_[index];
    const ValueData& data = data_[index];
    value.is_needed_later = index != wanted && (data.uses > data.own_uses ||
                                                (value.node == nullptr && !has_references(data.blob, 1)));
    if (index != wanted && data.own_uses == 0) continue;
    for (const int input : value.used_inputs()) ++data_[input].own_uses;
  }
}

/// Gives the decision's calls this inference's memory, and records them.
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
                             ? data_[operand.replaces].blob
                             : shape.allocate(opt_.blob_vkallocator);
        if (results[which].empty()) return out_of_memory();
        shape.assign_to(results[which]);
        computed[which] = operand.value;
      }
      operand.tensor.memory = memory_of(is_result ? results[which] : data_[operand.value].blob);
    }
    if (observer != nullptr) observer->begin_call(decisions_->report().ran_as, call);
    if (call.spans_pixels && to_gather_ != nullptr) VKNORM_TRY(to_gather_->gather(region_, call, cmd_, opt_));
    if (call.spans_pixels && to_apply_ != nullptr) {
      VKNORM_TRY(to_apply_->apply(region_, call, cmd_, opt_));
      continue;
    }
    ncnn::VkMat workspace;
    VKNORM_LET(scratch, take_scratch(scratch_bytes, workspace, opt_));
    Program program = call.program();
    program.scratch = scratch;
    NcnnRecorder recorder(*state_.backend(), cmd_);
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
  return log_status(*node.layer,
                    unsupported("tiles cannot share its statistics, since it is not fused: ", reason));
}

int PendingRun::run_original(int value) {
  const Node& node = *run_[value].node;
  VKNORM_TRY_NCNN(refuse_seam(node));
  const std::span<const int> inputs = run_[value].used_inputs();
  for (const int input : inputs) VKNORM_TRY_NCNN(compute(input));
  const bool is_last_use =
      !inputs.empty() && data_[inputs[0]].uses == 1 && has_references(data_[inputs[0]].blob, 1);
  if (observer != nullptr) observer->begin_layer(*node.layer);
  GpuBlobs arguments;
  for (const int input : inputs) arguments.push_back(in_net_type(input));
  GpuBlobs results(node.layer->tops.size());
  VKNORM_TRY_NCNN(state_.originals[node.index]->run(std::move(arguments), results, is_last_use, cmd_, opt_));
  // A Slice has a value for each of its tops.
  for (int index = 0; index < std::ssize(run_); ++index) {
    const bool is_result = index == value || (run_[index].node == &node && node.type == type::Slice);
    if (is_result) set_data(index, results[run_[index].top]);
  }
  return 0;
}

/// The value's memory, converted if it is in fp32 and the net is not.
ncnn::VkMat PendingRun::in_net_type(int value) {
  ncnn::VkMat data = data_[value].blob;
  if (run_[value].is_fp32) convert(state_, data, storage_type(opt_), cmd_, opt_);
  return data;
}

int PendingRun::add_value(const Value& value, const ncnn::VkMat& data) {
  for (const int input : value.used_inputs()) ++data_[input].uses;
  run_.push_back(value);
  data_.push_back({data});
  return static_cast<int>(run_.size()) - 1;
}

void PendingRun::set_data(int value, const ncnn::VkMat& data) {
  data_[value].blob = data;
  run_[value].shape = BlobShape(data, storage_type(opt_));
  forget_inputs(value);
}

void PendingRun::forget_inputs(int value) {
  for (const int input : run_[value].used_inputs()) drop_use(input);
  run_[value].node = nullptr;
}

void PendingRun::drop_use(int value) {
  if (--data_[value].uses > 0) return;
  data_[value].blob.release();
  forget_inputs(value);
}

}  // namespace vknorm::plugin
