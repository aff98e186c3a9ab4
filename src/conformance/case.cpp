#include "conformance/case.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <random>

#include "conformance/placement.h"

namespace vknorm::conformance {
namespace {

/// The standard fixes what this engine yields, but not what a distribution makes of it.
class Noise {
 public:
  /// In [-1, 1).
  double next() { return std::ldexp(static_cast<double>(engine_()), -31) - 1; }

  Values around(double centre, double reach, const Dims& shape) {
    Values values(static_cast<size_t>(element_count(shape)));
    for (double& value : values) value = centre + reach * next();
    return values;
  }

 private:
  std::mt19937 engine_{1};
};

void add_slow_wave(Values& values) {
  constexpr size_t kPeriod = 7919;  // A prime, so that no two rows or tiles meet it alike.
  for (size_t index = 0; index < values.size(); ++index) {
    values[index] += static_cast<double>(index % kPeriod) * 3 / kPeriod - 1;
  }
}

Values input_values(const Case& c, Noise& noise) {
  if (c.data == Data::large_mean) return noise.around(1e4, 0.01, c.shape);
  if (c.data == Data::huge) return noise.around(0, 1e15, c.shape);
  if (c.data == Data::tiny) return noise.around(0, 1e-3, c.shape);

  Values values = noise.around(0, std::numbers::sqrt3, c.shape);
  if (c.operation.op != Op::fwht) add_slow_wave(values);
  if (c.data == Data::outlier) values.front() = 33000;
  if (c.data == Data::nan) values[values.size() / 2] = std::numeric_limits<double>::quiet_NaN();
  if (c.data == Data::infinity) values[values.size() / 2] = std::numeric_limits<double>::infinity();
  return values;
}

template <typename T>
void lower(T& limit, T to) {
  if (to != 0) limit = std::min(limit, to);
}

Tuning base_tuning(const DeviceProfile& profile, BaseTuning base) {
  if (base == BaseTuning::device) return profile.tuning;
  if (base == BaseTuning::cautious) return {};
  DeviceProfile measured_gpu;
  measured_gpu.vendor_id = 0x10de;
  measured_gpu.device_id = 0x2330;
  measured_gpu.kind = DeviceKind::discrete_gpu;
  return default_tuning(measured_gpu);
}

}  // namespace

Inputs make_inputs(const Case& c) {
  Noise noise;
  const Dims weights = weight_shape(c.operation, c.shape);
  const auto draw = [&](double centre, double reach, const Dims& shape, const Storage& storage) {
    return rounded(storage.type, noise.around(centre, reach, shape));
  };

  Inputs inputs{.shape = c.shape, .input = rounded(c.input.type, input_values(c, noise))};
  if (c.weight) inputs.weight = draw(1, 0.5, weights, c.weight->storage);
  if (c.bias) inputs.bias = draw(0, 0.5, weights, c.bias->storage);
  if (c.signs) {
    inputs.signs = noise.around(0, 1, weights);
    for (double& sign : inputs.signs) sign = std::copysign(1.0, sign);
  }
  if (c.residual) inputs.residual = draw(0, 1, c.shape, *c.residual);
  if (const auto& scale = c.mod_scale) {
    inputs.mod_scale = {scale->shape, draw(0, 0.5, scale->shape, scale->storage)};
  }
  if (const auto& shift = c.mod_shift) {
    inputs.mod_shift = {shift->shape, draw(0, 0.5, shift->shape, shift->storage)};
  }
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

  const Result<Tuning> tuning = parse_tuning(narrowing.tuning, base_tuning(profile, narrowing.base_tuning));
  if (!tuning.ok()) return tuning.status();
  profile.tuning = *tuning;
  return profile;
}

}  // namespace vknorm::conformance
