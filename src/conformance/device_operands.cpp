#include "conformance/device_operands.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "conformance/placement.h"

namespace vknorm::conformance {
namespace {

/// Calls visit(role, tensor, source, result) for each tensor present. One that is read has a member of
/// Inputs as its `source`, and one that is written a member of Outputs as its `result`.
template <typename MaybeConstOperands, typename Visit>
void for_each_tensor(MaybeConstOperands& operands, const Inputs& inputs, const Visit& visit) {
  const auto if_present = [&](const char* role, auto& tensor, const Values* source, Values Outputs::*result) {
    if (tensor) visit(role, *tensor, source, result);
  };
  visit("input", operands.input, &inputs.input, nullptr);
  if_present("residual", operands.residual, &inputs.residual, nullptr);
  if_present("weight", operands.weight, &inputs.weight, nullptr);
  if_present("bias", operands.bias, &inputs.bias, nullptr);
  if_present("signs", operands.signs, &inputs.signs, nullptr);
  if_present("mod_scale", operands.mod_scale, &inputs.mod_scale.values, nullptr);
  if_present("mod_shift", operands.mod_shift, &inputs.mod_shift.values, nullptr);
  visit("output", operands.output, nullptr, &Outputs::output);
  if_present("sum", operands.sum, nullptr, &Outputs::sum);
  if_present("mean", operands.mean, nullptr, &Outputs::mean);
  if_present("rstd", operands.rstd, nullptr, &Outputs::rstd);
}

/// NaNs in all three types, with payloads that vary, so that copying one onto another shows too.
void fill_with_nans(std::vector<std::byte>& bytes, uint32_t seed) {
  uint32_t state = seed;
  for (size_t at = 0; at < bytes.size(); at += sizeof(uint16_t)) {
    state = state * 1664525 + 1013904223;
    const auto nan = static_cast<uint16_t>(0x7fc0 | (state >> 16));
    std::memcpy(&bytes[at], &nan, sizeof nan);
  }
}

}  // namespace

Result<DeviceOperands> DeviceOperands::create(Device& device, const Case& c, uint64_t scratch_bytes) {
  DeviceOperands result;
  result.operands_ = place_operands(c);
  Status status;
  std::map<uint64_t, uint64_t> device_handles;
  for_each_tensor(result.operands_, {},
                  [&](const char* role, Tensor& tensor, const Values*, Values Outputs::*) {
                    uint64_t& handle = device_handles[tensor.memory.handle];
                    if (handle == 0 && status.ok()) {
                      status = result.allocate(device, role, tensor.memory);
                      handle = tensor.memory.handle;
                    }
                    tensor.memory.handle = handle;
                  });
  if (status.ok() && scratch_bytes > 0) {
    result.operands_.scratch = {0, kGuardBytes + 16, scratch_bytes};  // No more aligned than it has to be.
    status = result.allocate(device, "scratch", result.operands_.scratch);
  }
  if (!status.ok()) return status;
  return result;
}

Status DeviceOperands::allocate(Device& device, const char* role, BufferRange& range) {
  Result<std::unique_ptr<Buffer>> buffer = device.create_buffer(range.offset + range.size + kGuardBytes);
  if (!buffer.ok()) return buffer.status();
  const BufferRange whole = (*buffer)->range();
  range.handle = whole.handle;
  memories_[whole.handle] = {role, *std::move(buffer), std::vector<std::byte>(whole.size), {}};
  return {};
}

Status DeviceOperands::upload(const Inputs& inputs) {
  for (auto& [handle, memory] : memories_) {
    if (handle == operands_.scratch.handle && !memory.after.empty()) {
      memory.before = memory.after;
    } else {
      fill_with_nans(memory.before, static_cast<uint32_t>(std::hash<std::string>{}(memory.role)));
    }
  }
  for_each_tensor(operands_, inputs,
                  [&](const char*, Tensor& tensor, const Values* source, Values Outputs::*) {
                    if (source != nullptr)
                      scatter(*source, tensor, memories_.at(tensor.memory.handle).before);
                  });
  for (auto& [handle, memory] : memories_) {
    if (Status status = memory.buffer->write(memory.before.data(), memory.before.size()); !status.ok()) {
      return status;
    }
  }
  return {};
}

Status DeviceOperands::download() {
  for (auto& [handle, memory] : memories_) {
    memory.after.resize(memory.before.size());
    if (Status status = memory.buffer->read(memory.after.data(), memory.after.size()); !status.ok()) {
      return status;
    }
  }
  return {};
}

Outputs DeviceOperands::outputs() const {
  Outputs outputs;
  for_each_tensor(operands_, {},
                  [&](const char*, const Tensor& tensor, const Values*, Values Outputs::*result) {
                    if (result != nullptr)
                      outputs.*result = gather(tensor, memories_.at(tensor.memory.handle).after);
                  });
  return outputs;
}

std::vector<std::string> DeviceOperands::stray_writes() const {
  std::vector<std::string> faults;
  for (const auto& entry : memories_) {
    const uint64_t handle = entry.first;
    const Memory& memory = entry.second;
    std::vector<std::byte> allowed = memory.before;
    for_each_tensor(operands_, {},
                    [&](const char*, const Tensor& tensor, const Values*, Values Outputs::*result) {
                      if (result != nullptr && tensor.memory.handle == handle)
                        copy_elements(tensor, memory.after, allowed);
                    });
    if (const BufferRange& scratch = operands_.scratch; scratch.handle == handle) {
      std::memcpy(&allowed[scratch.offset], &memory.after[scratch.offset], scratch.size);
    }
    if (allowed == memory.after) continue;
    const auto first = std::mismatch(allowed.begin(), allowed.end(), memory.after.begin()).first;
    faults.push_back("byte " + std::to_string(first - allowed.begin()) + " of the " +
                     std::to_string(allowed.size()) + " in the buffer of " + memory.role +
                     " changed, and belongs to nothing that the call writes");
  }
  return faults;
}

bool DeviceOperands::untouched() const {
  return std::all_of(memories_.begin(), memories_.end(),
                     [](const auto& entry) { return entry.second.before == entry.second.after; });
}

}  // namespace vknorm::conformance
