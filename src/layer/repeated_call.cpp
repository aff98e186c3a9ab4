#include "layer/repeated_call.h"

#include <bit>
#include <span>
#include <utility>

#include "base/errors.h"

namespace vknorm {

uint8_t RepeatedCall::index_of(uint64_t handle) {
  uint8_t index = 0;
  while (index < handle_count_ && handles_[index] != handle) ++index;
  if (index == handle_count_) handles_[handle_count_++] = handle;
  return index;
}

bool RepeatedCall::note(const DeviceProfile& profile, const Program& program) {
  uint64_t* word = words_.data();
  uint64_t changes = 0;
  const auto add = [&](auto... values) {
    ((changes |= std::exchange(*word++, static_cast<uint64_t>(values)) ^ static_cast<uint64_t>(values)), ...);
  };
  const auto add_tensor = [&](const Tensor& tensor) {
    add(tensor.type, tensor.shape.rank(), tensor.strides.rank(), tensor.packed_axis, tensor.offset);
    add(index_of(tensor.memory.handle), tensor.memory.offset, tensor.memory.size);
    for (const int64_t size : tensor.shape) add(size);
    for (const int64_t stride : tensor.strides) add(stride);
  };
  handle_count_ = 1;  // The first stays 0, for no buffer.
  // Losing its subgroups is the only way in which a backend's profile changes.
  add(profile.subgroups, program.slots, program.computes_statistics, program.borders != nullptr);
  if (const Borders* borders = program.borders) {
    add(borders->fill, std::bit_cast<uint32_t>(borders->constant), std::bit_cast<uint32_t>(borders->widths),
        borders->pack, borders->height, borders->pitch, borders->image_stride);
  }
  add(index_of(program.scratch.handle), program.scratch.offset, program.scratch.size);
  for (const auto& [use, tensor] : program.used_operands()) {
    add(tensor != nullptr ? reinterpret_cast<uintptr_t>(use) : 0);
    if (tensor != nullptr) add_tensor(*tensor);
  }
  add(program.steps.count(), program.steps.count_before_reduction());
  for (const Step& step : program.steps.list()) add(step.code(), std::bit_cast<uint32_t>(step.constant));
  // Only a repeat is kept, because the first call may have run a general kernel where the second gets a
  // fitted one.
  is_repeat_ = changes == 0;
  is_complete_ &= is_repeat_;
  if (!is_complete_) kept_count_ = 0;
  return is_complete_;
}

void RepeatedCall::keep(PipelineHandle pipeline, const Dispatch& dispatch) {
  if (!is_repeat_ || kept_count_ == kept_.size()) return;
  Kept& kept = kept_[kept_count_++];
  kept = {.pipeline = pipeline, .dispatch = dispatch, .kernel = *dispatch.kernel};
  kept.dispatch.kernel = &kept.kernel;
  for (size_t binding = 0; binding < kept.kernel.binding_count; ++binding)
    kept.buffers[binding] = index_of(dispatch.bindings[binding].range.handle);
  is_complete_ = dispatch.last;
}

Status RepeatedCall::replay(Recorder& recorder) {
  for (Kept& kept : std::span(kept_).first(kept_count_)) {
    for (size_t binding = 0; binding < kept.kernel.binding_count; ++binding)
      kept.dispatch.bindings[binding].range.handle = handles_[kept.buffers[binding]];
    VKNORM_TRY(recorder.record(kept.pipeline, kept.dispatch));
  }
  return {};
}

}  // namespace vknorm
