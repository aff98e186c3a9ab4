#include "conformance/case.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <random>

#include "base/errors.h"
#include "base/vendors.h"
#include "conformance/placement.h"

namespace vknorm::conformance {
namespace {

/// Uniform values within `reach` of `centre`, the same on every platform. The C++ standard fixes the engine's
/// output, but not that of its distributions, so none is used.
Values make_noise(std::mt19937& engine, double centre, double reach, const Dims& shape) {
  Values values(static_cast<size_t>(element_count(shape)));
  for (double& value : values) value = centre + reach * (std::ldexp(static_cast<double>(engine()), -31) - 1);
  return values;
}

void add_slow_wave(Values& values) {
  constexpr size_t kPeriod = 7919;  // A prime, so that rows and tiles all start at different phases.
  for (size_t index = 0; index < values.size(); ++index) {
    values[index] += static_cast<double>(index % kPeriod) * 3 / kPeriod - 1;
  }
}

Values input_values(const Case& c, std::mt19937& engine) {
  if (c.data == Data::large_mean) return make_noise(engine, 1e4, 0.01, c.shape);
  if (c.data == Data::huge) return make_noise(engine, 0, 1e15, c.shape);
  if (c.data == Data::tiny) return make_noise(engine, 0, 1e-3, c.shape);

  Values values = make_noise(engine, 0, std::numbers::sqrt3, c.shape);
  if (c.operation.op != Op::fwht) add_slow_wave(values);
  if (c.data == Data::outlier) values.front() = 33000;
  if (c.data == Data::nan) values[values.size() / 2] = std::numeric_limits<double>::quiet_NaN();
  if (c.data == Data::infinity) values[values.size() / 2] = std::numeric_limits<double>::infinity();
  for (size_t index = 0; index < values.size(); ++index) {
    if (c.data == Data::masked && (index < values.size() / 10 || index % 3 == 0)) values[index] = -HUGE_VAL;
    if (c.data == Data::ramp) values[index] = static_cast<double>(index) / 1000;
  }
  return values;
}

template <typename T>
void lower(T& limit, T to) {
  if (to != 0) limit = std::min(limit, to);
}

Tuning base_tuning(const DeviceProfile& profile, BaseTuning base) {
  if (base == BaseTuning::device) return profile.tuning;
  if (base == BaseTuning::phone) return default_tuning({.vendor_id = vendor::kQualcomm});
  if (base == BaseTuning::cautious) return {};
  const DeviceProfile measured_gpu{
      .kind = DeviceKind::discrete_gpu, .vendor_id = vendor::kNvidia, .compute_units = 132};
  return default_tuning(measured_gpu);
}

}  // namespace

Dims Case::shape_of(const OperandKind& kind) const {
  if (kind.shape == ShapeRule::weights) return weight_shape(operation, shape);
  if (kind.shape == ShapeRule::statistics) return statistics_shape(operation, shape);
  Dims own = operands.at(kind.name).shape.rank() > 0 ? operands.at(kind.name).shape : shape;
  if (kind.shape == ShapeRule::scales)
    own[own.rank() - 1] = operation.quant_block > 0 ? last_size(shape) / operation.quant_block : 1;
  return own;
}

Inputs make_inputs(const Case& c) {
  std::mt19937 engine(1);
  Inputs inputs{.shape = c.shape,
                .input = rounded(c.input.type, input_values(c, engine)),
                .quantized = c.output.type == DType::i8};
  for (const OperandKind& kind : kOperands) {
    const std::string_view name = kind.name;
    if (is_written(kind.role) || !c.has(name)) continue;
    const Values values = make_noise(engine, name == "weight" || name == "rstd_in" ? 1 : 0,
                                     kind.role == Role::before ? 1 : 0.5, c.shape_of(kind));
    inputs.set(name, c.shape_of(kind), rounded(c.operands.at(name).storage.type, values));
  }
  for (double& sign : inputs.signs) sign = std::copysign(1.0, sign);
  return inputs;
}

Result<DeviceProfile> narrow(DeviceProfile profile, const Narrowing& narrowing) {
  profile.subgroups &= narrowing.subgroups;
  profile.subgroup_shuffle &= narrowing.shuffle;
  profile.storage_16bit &= narrowing.storage_16bit;
  if (narrowing.smallest_workgroups) {
    lower(profile.max_invocations, DeviceProfile{}.max_invocations);
    lower(profile.max_shared_bytes, DeviceProfile{}.max_shared_bytes);
  }
  for (uint32_t& limit : profile.max_grid) lower(limit, narrowing.max_grid);
  lower(profile.max_binding_bytes, narrowing.max_binding_bytes);
  lower(profile.max_bindings, narrowing.max_bindings);
  profile.binding_alignment = std::max(profile.binding_alignment, narrowing.binding_alignment);

  VKNORM_LET(tuning, parse_tuning(narrowing.tuning, base_tuning(profile, narrowing.base_tuning)));
  profile.tuning = tuning;
  if (narrowing.base_tuning == BaseTuning::phone) profile.vendor_id = vendor::kQualcomm;
  return profile;
}

}  // namespace vknorm::conformance
