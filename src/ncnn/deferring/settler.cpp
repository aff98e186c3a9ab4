#include "ncnn/deferring/settler.h"

namespace vknorm::plugin {

// Net holds each bottom as an argument, and in its table of blobs. It drops the first after the call, and in
// light mode the second too.
bool Settler::is_held(const ncnn::VkMat& blob, int own_references) const {
  const auto first = caller.bottoms.begin();
  for (std::ptrdiff_t position = 0; position < std::ssize(bottoms); ++position) {
    if (bottoms[position].data != blob.data) continue;
    const bool is_repeated = std::count(first, first + position, first[position]) != 0;
    own_references += opt.lightmode && !is_repeated ? 2 : 1;
  }
  return blob.refcount == nullptr || *blob.refcount != own_references;
}

Value Settler::describe(const Promise& promise, Gathered& gathered) const {
  const Node& node = promise.member.node;
  Value value = {promise.shape, &node};
  for (size_t position = 0; position < promise.inputs.size(); ++position)
    value.inputs[position] =
        gather(promise.inputs[position], graph.is_constant(node.bottom(position)), gathered);
  return value;
}

int Settler::gather(const ncnn::VkMat& blob, bool may_be_constant, Gathered& gathered) const {
  const Promise* promise = Promise::behind(blob);
  const bool is_open = promise != nullptr && promise->is_open();
  Value value = {is_open ? promise->shape : BlobShape(blob, storage_type(graph.net->opt))};
  // A layer that works in place passes a constant's memory on, with other values in it.
  const int constant = promise != nullptr && may_be_constant ? promise->constant : -1;
  for (size_t index = 0; index < gathered.run.size(); ++index) {
    const ncnn::VkMat& known = *gathered.blobs[index];
    if (known.data == blob.data && known.buffer_offset() == blob.buffer_offset() &&
        gathered.run[index].shape == value.shape && gathered.run[index].constant == constant) {
      ++gathered.references[index];
      return static_cast<int>(index);
    }
  }
  if (is_open) value = describe(*promise, gathered);
  value.constant = constant;
  gathered.run.push_back(value);
  gathered.blobs.push_back(&blob);
  gathered.references.push_back(1);
  return static_cast<int>(gathered.run.size()) - 1;
}

int Settler::compute(Promise& promise, ncnn::VkMat& result) {
  Decisions* decisions = promise.member.decisions;
  if (decisions == nullptr) return compute_alone(promise, result);
  Gathered gathered;
  const Value wanted = describe(promise, gathered);
  for (size_t index = 0; index < gathered.run.size(); ++index)
    gathered.run[index].is_held = is_held(*gathered.blobs[index], gathered.references[index]);
  gathered.run.push_back(wanted);
  const std::shared_ptr<const Decision> decision = decisions->decide(gathered.run);
  if (!decision->call) return compute_alone(promise, result);

  // What the call leaves out comes first. That changes the run, which is then decided anew.
  for (const FusedCall::Operand& operand : decision->call->operands) {
    if (is_written(operand.use->role) || operand.value < 0 || !gathered.run[operand.value].is_pending())
      continue;
    VKNORM_TRY_NCNN(settle(*gathered.blobs[operand.value]));
    return compute(promise, result);
  }
  GpuBlobs held;
  for (size_t index = 0; index < gathered.blobs.size(); ++index) {
    if (gathered.run[index].is_held && gathered.run[index].node != nullptr)
      held.push_back(*gathered.blobs[index]);
  }
  if (const Status status = record(*decision, *decisions, gathered, result); !status.ok()) {
    if (is_out_of_memory(status)) return report(caller, status);
    decisions->withdraw(*decision, status.message());
    return compute_alone(promise, result);
  }
  for (const ncnn::VkMat& blob : held) VKNORM_TRY_NCNN(settle(blob));
  return 0;
}

Status Settler::record(const Decision& decision, Decisions& decisions, const Gathered& gathered,
                       ncnn::VkMat& result) {
  FusedCall call = *decision.call;
  ncnn::VkMat output;
  ncnn::VkMat sum;
  Promise* promised_sum = nullptr;
  for (FusedCall::Operand& operand : call.operands) {
    if (operand.value < 0) continue;
    if (!is_written(operand.use->role)) {
      operand.tensor.memory = memory_of(*gathered.blobs[operand.value]);
      continue;
    }
    const bool is_sum = operand.use->role == Role::sum;
    if (is_sum) promised_sum = Promise::behind(*gathered.blobs[operand.value]);
    const BlobShape& shape = gathered.run[operand.value].shape;
    ncnn::VkMat& blob = is_sum ? sum : output;
    blob = operand.replaces >= 0 ? *gathered.blobs[operand.replaces] : shape.allocate(opt.blob_vkallocator);
    if (blob.empty()) return out_of_memory();
    shape.assign_to(blob);
    operand.tensor.memory = memory_of(blob);
  }
  ncnn::VkMat workspace;
  VKNORM_LET(scratch, take_scratch(decision.scratch_bytes, workspace, opt));
  Program program = call.program();
  program.scratch = scratch;
  NcnnRecorder recorder(decisions.backend(), cmd);
  VKNORM_TRY(decision.runner->record(recorder, program));
  if (promised_sum != nullptr) promised_sum->fulfil(sum);
  result = output;
  return {};
}

int Settler::compute_alone(Promise& promise, ncnn::VkMat& result) {
  if (is_reshape(promise.member.node)) {
    VKNORM_TRY_NCNN(settle(promise.inputs[0]));
    if (promise.shape.lies_like(BlobShape(promise.inputs[0]))) {
      promise.shape.assign_to(result = promise.inputs[0]);
      return 0;
    }
  }
  GpuBlobs outputs(1);
  VKNORM_TRY_NCNN(run_original(promise.member.original, promise.inputs, outputs));
  result = outputs[0];
  return 0;
}

int Settler::run_original(Original& original, const GpuBlobs& inputs, GpuBlobs& outputs) {
  for (const ncnn::VkMat& input : inputs) VKNORM_TRY_NCNN(settle(input));
  const bool may_overwrite = !inputs.empty() && !is_held(inputs[0], 1);
  return original.run(inputs, outputs, may_overwrite, cmd, opt);
}

int Settler::settle(const ncnn::VkMat& blob) {
  Promise* promise = Promise::behind(blob);
  if (promise == nullptr || !promise->is_open()) return 0;
  ncnn::VkMat result;
  VKNORM_TRY_NCNN(compute(*promise, result));
  const BlobShape shape(result);
  const ncnn::Layer& layer = *promise->member.node.layer;
  if (shape.sizes() != promise->shape.sizes() || shape.bits != promise->shape.bits)
    return report(layer,
                  invalid("it gave a blob of ", to_string(shape.sizes()), " and ", shape.bits, " bits"));
  // The blob's copies have their layout already. And a reader that finds itself alone with them may write to
  // their memory, so that must not be shared, as a Reshape's result can be.
  const int from_inputs =
      static_cast<int>(std::ranges::count(promise->inputs, result.data, &ncnn::VkMat::data));
  if (!shape.lies_like(promise->shape) || is_held(result, 1 + from_inputs)) {
    const ncnn::VkMat owner = std::exchange(result, {});  // It frees the memory, which `source` cannot.
    ncnn::VkMat source = owner;
    source.allocator = nullptr;  // Or ncnn would not copy a blob that has the right packing.
    layer.vkdev->convert_packing(source, result, static_cast<int>(promise->shape.pack), cmd, opt);
    if (result.empty()) return report(layer, out_of_memory());
  }
  promise->fulfil(result);
  return 0;
}

}  // namespace vknorm::plugin
