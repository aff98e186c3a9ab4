#include "support/random_case.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <vector>

#include "conformance/table.h"

namespace vknorm::testing {
namespace {

using namespace conformance;
using conformance::Storage;  // Not the planner's.

class Chooser {
 public:
  explicit Chooser(const Choose& choose) : choose_(choose) {}

  int64_t below(int64_t bound) const { return bound <= 1 ? 0 : choose_(bound); }
  int small(int64_t bound) const { return static_cast<int>(below(bound)); }
  bool one_in(int64_t odds) const { return below(odds) == odds - 1; }

  template <typename T>
  T among(std::initializer_list<T> values) const {
    return values.begin()[below(static_cast<int64_t>(values.size()))];
  }

  int64_t power_of_two(int64_t most) const {
    return int64_t{1} << below(static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(most))));
  }

  /// Every magnitude is as likely, and round sizes are as likely as others.
  int64_t size(int64_t most) const {
    const int64_t base = power_of_two(most);
    const int64_t any = std::min(base + below(base), most);
    return among({base, any, any, any >= 4 ? any / 4 * 4 : any, any >= 8 ? any / 8 * 8 : any});
  }

  DType type() const { return among({f32, f16, bf16}); }

  Layout layout(const Dims& shape) const {
    Layout layout;
    if (const int axis = small(shape.rank()); shape[axis] % 4 == 0 && one_in(2)) layout.packed_axis = axis;
    if (one_in(6)) layout.fastest_axis = small(shape.rank());
    if (one_in(4)) {
      layout.padded_axis = small(shape.rank());
      layout.padding = 1 + small(8);
    }
    if (one_in(10)) layout.step = 2 + small(2);
    if (one_in(5)) layout.offset = 1 + small(8);
    if (one_in(5)) layout.range_offset = 1 + small(130);
    return layout;
  }

  Storage storage(const Dims& shape) const { return {type(), one_in(3) ? layout(shape) : kDense}; }

  Storage unpacked_storage(const Dims& shape) const {
    Storage chosen = storage(shape);
    chosen.layout.packed_axis = -1;
    return chosen;
  }

 private:
  const Choose& choose_;
};

/// With one axis that may be long, at any place.
Dims random_shape(const Chooser& pick, int least_rank, int64_t max_elements) {
  std::vector<int64_t> sizes(static_cast<size_t>(least_rank + pick.among({0, 1, 1, 2, 2, 3})));
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    sizes[axis] = pick.size(axis + 1 < sizes.size() ? std::min<int64_t>(max_elements, 24) : max_elements);
    max_elements /= sizes[axis];
  }
  if (pick.one_in(4)) std::swap(sizes.back(), sizes[static_cast<size_t>(pick.below(std::ssize(sizes)))]);
  return Dims(sizes.data(), sizes.size());
}

CaseBuilder random_fwht(const Chooser& pick, int64_t max_elements) {
  const int order = pick.among({1, 1, 1, 1, 12, 20, 28, 40});
  const int64_t size = order * pick.power_of_two(max_elements / order);
  Dims shape = random_shape(pick, 1, max_elements / size);
  const bool blocks = pick.one_in(4);
  if (blocks) {
    shape[shape.rank() - 1] *= size;
  } else {
    shape.push_back(size);
  }
  CaseBuilder layer = order == 1 ? fwht(shape) : fwht(shape).order(order);
  if (blocks) layer = layer.block(size);
  if (pick.one_in(3)) layer = layer.inverse();
  if (pick.one_in(2)) {
    layer = pick.one_in(2) ? layer.runtime_signs(pick.storage({shape[shape.rank() - 1]})) : layer.signs();
  }
  return layer;
}

CaseBuilder random_row_norm(const Chooser& pick, Op op, int64_t max_elements) {
  const Dims shape = random_shape(pick, 1, max_elements);
  const CaseBuilder norm(op, shape);
  if (shape.rank() > 1 && pick.one_in(5)) return norm.over_channels();
  if (pick.one_in(4)) return norm.axis(pick.small(shape.rank()));
  const int64_t width = shape[shape.rank() - 1];
  return pick.one_in(4) ? norm.rotate(pick.power_of_two(width & -width)) : norm;
}

CaseBuilder random_channel_norm(const Chooser& pick, Op op, int64_t max_elements) {
  const Dims shape = random_shape(pick, 2, max_elements);
  const bool last = pick.one_in(4);
  const CaseBuilder norm = last ? CaseBuilder(op, shape).channels_last() : CaseBuilder(op, shape);
  if (op != Op::groupnorm) return norm;
  const int64_t channels = shape[last ? shape.rank() - 1 : 1];
  const int64_t groups = pick.size(channels);
  return pick.one_in(4) ? norm.groups(groups).uneven_groups() : norm.groups(std::gcd(groups, channels));
}

Dims random_broadcast(const Chooser& pick, const Dims& shape) {
  Dims broadcast;
  for (int axis = pick.small(shape.rank()); axis < shape.rank(); ++axis) {
    broadcast.push_back(pick.one_in(3) ? 1 : shape[axis]);
  }
  return broadcast;
}

CaseBuilder with_broadcast(const Chooser& pick, const CaseBuilder& layer, std::string_view operand) {
  const Dims broadcast = random_broadcast(pick, layer.get().shape);
  return layer.broadcast(operand, broadcast, pick.storage(broadcast));
}

CaseBuilder random_softmax(const Chooser& pick, Op op, int64_t max_elements) {
  const Dims shape = random_shape(pick, 1, max_elements);
  CaseBuilder layer(op, shape);
  if (pick.one_in(3)) layer = layer.axis(pick.small(shape.rank()));
  if (pick.one_in(3)) layer = layer.scale(pick.among({0.125F, 8.0F, -1.0F}));
  if (pick.one_in(3)) layer = with_broadcast(pick, layer, "residual");
  if (pick.one_in(8)) layer = layer.batch_invariant();
  return pick.one_in(3) ? layer.data(pick.among({Data::large_mean, Data::outlier, Data::ramp})) : layer;
}

CaseBuilder with_rope(const Chooser& pick, const CaseBuilder& norm) {
  Dims table = random_broadcast(pick, norm.get().shape);
  const bool interleaved = pick.one_in(2);
  table[table.rank() - 1] = last_size(norm.get().shape) / (interleaved || pick.one_in(2) ? 2 : 1);
  return (interleaved ? norm.set("rope_interleaved") : norm).rope(table, pick.storage(table));
}

CaseBuilder with_statistics(const Chooser& pick, CaseBuilder norm) {
  const Case c = norm.get();
  const Operator& op = operator_of(c.operation.op);
  const Dims statistics = statistics_shape(c.operation, c.shape);
  const auto layout = [&] {
    return statistics.rank() == 0 ? kDense : pick.unpacked_storage(statistics).layout;
  };
  if (pick.one_in(6)) norm = norm.eps_mode(static_cast<EpsMode>(pick.below(3))).eps(0.75F);
  const bool is_several =
      element_count(c.shape) >= 2 * element_count(statistics) && !c.operation.uneven_groups;
  if (op.has(Trait::averages) && is_several && pick.one_in(6)) norm = norm.set("correction");
  if (pick.one_in(6)) return norm.given_statistics(layout());
  // Such a result can be large, and then the steps after it cancel.
  if (op.has(Trait::centred) && pick.one_in(8)) return norm.set("keep_mean").eps(0.01F);
  if (op.has(Trait::centred) && pick.one_in(6)) norm = norm.mean(layout());
  if (pick.one_in(4)) norm = norm.rstd(layout());
  const bool needs_output =
      c.operation.rotate > 1 || c.operation.activation != Activation::none ||
      std::ranges::any_of(kOperands, [&](const OperandKind& kind) {
        return !is_written(kind.role) && kind.role != Role::before && c.has(kind.name) && !c.loads(kind.name);
      });
  if (norm.get().has("rstd") && !needs_output && pick.one_in(2))
    norm = norm.without_weights().statistics_only();
  return pick.one_in(6) ? norm.data(Data::large_mean) : norm;
}

CaseBuilder with_quantization(const Chooser& pick, const CaseBuilder& layer) {
  const Case& c = layer.get();
  const bool packs_last_axis = c.output.layout.packed_axis == c.shape.rank() - 1;
  if (c.output_place != Place::own || c.statistics_only || packs_last_axis || !pick.one_in(4)) return layer;
  const int64_t width = last_size(c.shape);
  return layer.quantize(pick.one_in(2) ? 0 : std::gcd(width, pick.size(width)),
                        pick.unpacked_storage(c.shape).layout);
}

CaseBuilder with_fusions(const Chooser& pick, CaseBuilder norm) {
  const Case plain = norm.get();
  const Dims& shape = plain.shape;
  if (pick.one_in(3)) {
    if (!pick.one_in(2)) norm = norm.without("weight");
    norm = pick.one_in(2) ? norm.with_bias() : norm.without("bias");
  }
  if (pick.one_in(3)) {
    const Storage weight = pick.storage(weight_shape(plain.operation, shape));
    norm = norm.runtime_weights(weight, pick.storage(weight_shape(plain.operation, shape)));
  }
  if (pick.one_in(8)) norm = norm.weight_offset(1);
  if (pick.one_in(8)) norm = norm.batch_invariant();
  if (pick.one_in(5))
    norm = norm.activation(static_cast<Activation>(1 + pick.below(std::ssize(kActivations) - 1)));
  if (pick.one_in(4)) {
    norm = pick.one_in(2) ? norm.residual(pick.storage(shape)) : norm.residual();
    if (pick.one_in(2)) norm = pick.one_in(2) ? norm.sum(pick.storage(shape)) : norm.sum(Place::residual);
  }
  if (!norm.get().has("residual") && pick.one_in(8)) norm = with_broadcast(pick, norm, "residual");
  for (const char* operand : {"gate", "mod_scale", "mod_shift", "add_after"}) {
    if (pick.one_in(7)) norm = with_broadcast(pick, norm, operand);
  }
  const Operator& op = operator_of(plain.operation.op);
  if (op.has(Trait::rows) && !plain.operation.over_channels && last_size(shape) % 2 == 0 && pick.one_in(3))
    norm = with_rope(pick, norm);
  return op.has(Trait::statistics) ? with_statistics(pick, norm) : norm;
}

CaseBuilder with_storage(const Chooser& pick, const CaseBuilder& layer) {
  const Dims shape = layer.get().shape;
  const Storage input = {pick.type(), pick.layout(shape)};
  if (pick.one_in(3)) return layer.type(input.type).layout(input.layout).in_place();
  const DType type = pick.one_in(3) ? pick.type() : input.type;
  return layer.types(input.type, type)
      .layouts(input.layout, pick.one_in(3) ? pick.layout(shape) : input.layout);
}

CaseBuilder with_narrowing(const Chooser& pick, CaseBuilder layer) {
  if (pick.one_in(2)) layer = pick.one_in(3) ? layer.no_shuffle() : layer.no_subgroups();
  if (pick.one_in(4)) layer = layer.no_16bit_storage();
  if (pick.one_in(4)) layer = layer.smallest_workgroups();
  if (pick.one_in(4)) layer = layer.max_grid(2 + pick.small(6));
  if (pick.one_in(4)) layer = layer.max_binding_bytes(uint64_t{8192} << pick.below(5));
  return pick.one_in(4) ? layer.binding_alignment(256) : layer;
}

}  // namespace

Case random_case(const Choose& choose, int64_t max_elements) {
  const Chooser pick(choose);
  const auto op = static_cast<Op>(pick.below(std::ssize(kOperators)));
  const auto has = [op](Trait trait) { return operator_of(op).has(trait); };
  const auto random_reduction =
      has(Trait::softmax) ? random_softmax : (has(Trait::rows) ? random_row_norm : random_channel_norm);
  CaseBuilder layer = with_storage(
      pick, op == Op::fwht ? random_fwht(pick, max_elements) : random_reduction(pick, op, max_elements));
  if (has(Trait::norm)) layer = with_fusions(pick, layer);
  return with_narrowing(pick, has(Trait::quantizes) ? with_quantization(pick, layer) : layer).get();
}

Tuning random_tuning(const Choose& choose, uint32_t max_loads) {
  const Chooser pick(choose);
  // Through the text form, so that a new field is covered without being named here.
  const std::string fields = to_string(Tuning{}) + ",";
  std::string changes;
  for (size_t start = 0; start < fields.size(); start = fields.find(',', start) + 1) {
    const std::string name = fields.substr(start, fields.find('=', start) - start);
    const bool unrolled = name.ends_with("loads") || name.ends_with("quads");
    if (!pick.one_in(2)) continue;
    const int64_t value = pick.one_in(8) ? 0 : pick.size(unrolled ? max_loads : 2048);
    changes += name + "=" + std::to_string(value) + ",";
  }
  return *parse_tuning(changes, {});
}

DeviceProfile random_profile(const Choose& choose) {
  const Chooser pick(choose);
  DeviceProfile profile;
  profile.max_invocations = pick.among({128, 192, 256, 384, 512, 1024, 1536});
  profile.max_shared_bytes = pick.among({16384, 32768, 49152, 65536});
  profile.max_grid[0] = pick.among({65535U, uint32_t{INT32_MAX}, UINT32_MAX});
  profile.max_binding_bytes = pick.among({1U << 27, 1U << 30, UINT32_MAX});
  profile.binding_alignment = pick.among({256, 64, 16, 4, 1});
  profile.max_bindings = pick.among({1 << 20, 16, 8, 4});
  profile.storage_16bit = pick.one_in(2);
  profile.subgroups = !pick.one_in(4);
  profile.subgroup_shuffle = !pick.one_in(4);
  profile.subgroup_size = pick.among({32, 0, 4, 8, 16, 64, 128});
  profile.subgroup_size_control = profile.subgroup_size != 0 && pick.one_in(2);
  profile.subgroup_size_verified = profile.subgroup_size != 0 && pick.one_in(2);
  if (profile.subgroup_size_control) {
    profile.max_workgroup_subgroups =
        std::max(128 / profile.subgroup_size, pick.among({1024U, 64U, 16U, 1U}));
  }
  profile.tuning = random_tuning(choose, 100);
  return profile;
}

}  // namespace vknorm::testing
