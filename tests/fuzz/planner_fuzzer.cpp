// A valid call is spoiled with numbers at the edges of their types. It must be refused, or be planned within
// the device's limits, without overflow and without taking long.
#include <algorithm>
#include <array>
#include <bit>
#include <cstdio>
#include <cstdlib>

#include "conformance/placement.h"
#include "fuzz/choices.h"
#include "support/plan_faults.h"

namespace vknorm::testing {
namespace {

using namespace conformance;

/// Near a power of two, of either sign.
int64_t edgy(const Choose& choose) {
  const uint64_t power = uint64_t{1} << choose(64);
  const uint64_t nearby = power + static_cast<uint64_t>(choose(9)) - 4;
  return static_cast<int64_t>(choose(16) == 15 ? 0 - nearby : nearby);
}

void spoil(const Choose& choose, Operation& operation) {
  const std::array wide = {&operation.groups, &operation.rotate, &operation.block, &operation.quant_block};
  const std::array narrow = {&operation.axis, &operation.order};
  const int64_t value = edgy(choose);
  if (choose(2) == 0) {
    *wide[choose(wide.size())] = value;
  } else {
    *narrow[choose(narrow.size())] = static_cast<int>(value);
  }
}

void spoil(const Choose& choose, DeviceProfile& profile) {
  const auto value = static_cast<uint32_t>(edgy(choose));
  const std::array limits = {&profile.max_invocations,   &profile.max_shared_bytes, &profile.max_bindings,
                             &profile.binding_alignment, &profile.max_grid[0],      &profile.max_grid[2]};
  if (choose(2) == 0) {
    *limits[choose(limits.size())] = std::max(value, 128U);
  } else {
    auto fields = std::bit_cast<std::array<uint32_t, sizeof(Tuning) / sizeof(uint32_t)>>(profile.tuning);
    fields[choose(fields.size())] = value;
    profile.tuning = std::bit_cast<Tuning>(fields);
  }
}

void spoil(const Choose& choose, Operands& operands) {
  std::vector<Tensor*> tensors = {&operands.input, &operands.output};
  for (const OperandKind& kind : kOperands) {
    if (auto& tensor = operands.*kind.device) tensors.push_back(&*tensor);
  }
  Tensor& tensor = *tensors[choose(std::ssize(tensors))];
  const int64_t value = edgy(choose);
  const auto axis = static_cast<int>(choose(std::clamp(tensor.shape.rank(), 1, kMaxRank)));
  if (choose(4) != 3) tensor.memory.size = UINT64_MAX / 4;  // Or most changes would end at this one check.
  switch (choose(8)) {
    case 0:
      tensor.strides[axis] = value;
      break;
    case 1:
      tensor.offset = value;
      break;
    case 2:
      tensor.memory.offset = static_cast<uint64_t>(value);
      break;
    case 3:
      tensor.memory.handle = static_cast<uint64_t>(1 + choose(4));
      break;
    case 4:
      tensor.packed_axis = static_cast<int>(value);
      break;
    case 5:
      tensor.shape[axis] = value;
      break;
    default: {
      // All tensors of this shape change alike, so that they still agree.
      const Dims before = tensor.shape;
      Dims after = before;
      choose(2) == 0 ? void(after[axis] = value) : after.push_back(value);
      for (Tensor* other : tensors) {
        if (other->shape != before) continue;
        *other = dense_tensor(other->type, after, {other->memory.handle, 0, UINT64_MAX / 4});
      }
    }
  }
}

void try_call(const Choose& choose) {
  // Thousands of dispatches are slow to check. The spoiling brings the large sizes.
  Case c = random_case(choose, int64_t{1} << (8 + choose(16)));
  c.device.max_grid = 0;
  c.device.max_binding_bytes = 0;
  for (auto& [name, operand] : c.operands) operand.loaded = false;
  DeviceProfile device = random_profile(choose);
  Operands operands = place_operands(c);
  for (int64_t changes = choose(5); changes > 0; --changes) {
    const int64_t what = choose(6);
    what == 5 ? spoil(choose, c.operation) : (what == 4 ? spoil(choose, device) : spoil(choose, operands));
  }
  const Result<Planned> planned = plan_case(device, c, operands);
  std::vector<std::string> faults;
  if (planned.ok()) faults = plan_faults(*narrow(device, c.device), *planned);
  if (planned.status().code() == StatusCode::device_failure) faults = {planned.status().message()};
  if (faults.empty()) return;
  std::fprintf(stderr, "%s, spoiled: %s\n", c.name.c_str(), faults[0].c_str());
  std::abort();
}

}  // namespace
}  // namespace vknorm::testing

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  vknorm::testing::try_call(vknorm::testing::choices_of({data, size}));
  return 0;
}
