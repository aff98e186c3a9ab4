#include "conformance/device_operands.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/errors.h"
#include "conformance/placement.h"
#include "conformance/planning.h"

namespace vknorm::conformance {
namespace {

/// These bits are NaNs in f32, f16 and bf16 alike. Their payloads vary, so that copying one over another
/// shows as a change.
void fill_with_nans(std::vector<std::byte>& bytes, uint32_t state) {
  for (size_t at = 0; at < bytes.size(); at += sizeof(uint16_t)) {
    state = state * 1664525 + 1013904223;
    const auto nan = static_cast<uint16_t>(0x7fc0 | (state >> 16));
    std::memcpy(&bytes[at], &nan, sizeof nan);
  }
}

}  // namespace

Result<DeviceOperands> DeviceOperands::create(Device& device, const Case& c, uint64_t scratch_bytes) {
  Operands planned = place_operands(c);
  // The scratch gets the least alignment that the API allows.
  if (scratch_bytes > 0) planned.scratch = {kPlannedScratchHandle, kGuardBytes + 16, scratch_bytes};
  VKNORM_LET(call, DeviceCall::create(device, planned, kGuardBytes));
  DeviceOperands result;
  result.call_ = call;
  const auto mirror = [&](const char* role, const BufferRange& range) {
    result.memories_.emplace(range.handle,
                             Memory{role, std::vector<std::byte>(call.buffer(range).range().size)});
  };
  for (const auto& named : tensors_of(call.operands())) mirror(named.name, named.tensor.memory);
  if (scratch_bytes > 0) mirror("scratch", call.operands().scratch);
  return result;
}

void DeviceOperands::expect(const Outputs& expected) {
  for (const auto& [name, role, tensor] : tensors_of(operands())) {
    if (!is_written(role)) continue;
    const Values& values = expected.*Outputs::field(name);
    Values& blanks = blanks_.*Outputs::field(name);
    const bool is_statistic = &values == &expected.mean || &values == &expected.rstd;
    for (size_t index = 0; index < values.size(); ++index) {
      if (std::isfinite(values[index]) || (is_statistic && expected.count[index] == 0)) continue;
      blanks.resize(values.size(), NAN);
      blanks[index] = 0;
    }
  }
}

Status DeviceOperands::upload(const Inputs& inputs) {
  for (auto& [handle, memory] : memories_) {
    if (handle == operands().scratch.handle && !memory.after.empty()) {
      memory.before = memory.after;
    } else {
      fill_with_nans(memory.before, static_cast<uint32_t>(std::hash<std::string>{}(memory.role)));
    }
  }
  // Inputs come last, since a result may be in place.
  for (const bool written : {true, false}) {
    for (const auto& [name, role, tensor] : tensors_of(operands())) {
      if (is_written(role) != written) continue;
      const Values& values = written ? blanks_.*Outputs::field(name) : inputs.get(name);
      if (!values.empty()) scatter(values, tensor, memories_.at(tensor.memory.handle).before);
    }
  }
  for (auto& [handle, memory] : memories_) {
    VKNORM_TRY(call_.buffer({handle}).write(memory.before.data(), memory.before.size()));
  }
  return {};
}

Status DeviceOperands::download() {
  for (auto& [handle, memory] : memories_) {
    memory.after.resize(memory.before.size());
    VKNORM_TRY(call_.buffer({handle}).read(memory.after.data(), memory.after.size()));
  }
  return {};
}

Outputs DeviceOperands::outputs() const {
  Outputs outputs;
  for (const auto& [name, role, tensor] : tensors_of(operands())) {
    if (!is_written(role)) continue;
    outputs.*Outputs::field(name) = gather(tensor, memories_.at(tensor.memory.handle).after);
  }
  return outputs;
}

std::vector<std::string> DeviceOperands::stray_writes() const {
  std::vector<std::string> faults;
  for (const auto& [handle, memory] : memories_) {
    std::vector<std::byte> allowed = memory.before;
    for (const auto& [name, role, tensor] : tensors_of(operands())) {
      if (is_written(role) && tensor.memory.handle == handle) copy_elements(tensor, memory.after, allowed);
    }
    if (const BufferRange& scratch = operands().scratch; scratch.handle == handle) {
      std::memcpy(&allowed[scratch.offset], &memory.after[scratch.offset], scratch.size);
    }
    if (allowed == memory.after) continue;
    const auto first = std::ranges::mismatch(allowed, memory.after).in1 - allowed.begin();
    faults.push_back(concat("byte ", first, " of the ", allowed.size(), " in the buffer of ", memory.role,
                            " changed, and belongs to nothing that the call writes"));
  }
  return faults;
}

bool DeviceOperands::untouched() const {
  return std::ranges::all_of(memories_,
                             [](const auto& entry) { return entry.second.before == entry.second.after; });
}

}  // namespace vknorm::conformance
