#include "plan/tuning.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "base/errors.h"
#include "base/vendors.h"

namespace vknorm {
namespace {

struct Field {
  std::string_view name;
  uint32_t Tuning::*value;
};

// clang-format off
#define FIELD(name) Field{#name, &Tuning::name}
constexpr std::array kFields = {
    FIELD(workgroup_threads), FIELD(team_threads), FIELD(max_team_threads), FIELD(row_quads),
    FIELD(max_loads), FIELD(paired_access), FIELD(tile_threads), FIELD(tile_loads), FIELD(single_read_tiles),
    FIELD(single_read_polls), FIELD(cached_kib), FIELD(looped_quads), FIELD(lap_loads), FIELD(rolled_rounds),
    FIELD(subgroup_ops), FIELD(fitted_kernels), FIELD(hadamard_max_quads), FIELD(hadamard_halved_quads),
    FIELD(hadamard_shuffles), FIELD(hadamard_held_order)};

/// Stored tuning files may name these.
constexpr std::array kRetiredFields = {
    "busy_row_percent", "deferred_quads", "exchange_cost_percent", "exchanged_quad_bytes", "hadamard_loads",
    "hadamard_paired_size", "hadamard_threads", "interleaved_split_size", "line_bytes", "lone_group_kib",
    "look_ahead_kib", "merged_partials", "narrow_group_size", "narrow_row_percent", "roomy_quads",
    "sealed_kib", "touched_weights"};
// clang-format on
#undef FIELD
static_assert(sizeof(Tuning) == kFields.size() * sizeof(uint32_t), "every field has a name");

/// Measured on an H100. It rests on the size of the register file, which NVIDIA's GPUs have in common.
Tuning nvidia_tuning(const DeviceProfile& profile) {
  Tuning tuning;
  tuning.workgroup_threads = 64;  // Rows that need a barrier get a workgroup to themselves.
  tuning.team_threads = 256;
  tuning.max_loads = 16;
  tuning.tile_loads = 16;
  tuning.looped_quads = 0;  // What its registers cannot hold is better split.
  tuning.lap_loads = 1;     // So that a general kernel compiles faster than stock ncnn's layer.
  tuning.hadamard_held_order = 28;
  tuning.cached_kib = 64 * profile.compute_units;  // Every recent chip has more L2 cache than this.
  if (!profile.records_each_run) return tuning;
  // In a model, the other layers push a kernel's code out of the caches, and fetching it again takes longer
  // than running it. More threads with fewer quads each need less code. Measured on an H200, in ncnn.
  tuning.row_quads = 1;
  tuning.team_threads = tuning.max_team_threads = 1024;
  tuning.max_loads = tuning.tile_loads = 8;
  tuning.tile_threads = 256;
  return tuning;
}

/// For AMD and Apple, and the base of the families below. None of them has been timed. With these values,
/// Mesa's compilers neither spill nor take much longer than for stock ncnn (tools/other-gpus).
Tuning compact_tuning() {
  Tuning tuning;
  tuning.max_loads = 2;       // Compile time grows with each quad that a thread holds.
  tuning.team_threads = 256;  // But up to 512, so that a row of 4096 is still read once.
  tuning.looped_quads = 64;   // Longer rows stay one dispatch, with the code of a single load.
  tuning.lap_loads = 1;
  tuning.hadamard_max_quads = 8;     // More would spill.
  tuning.hadamard_halved_quads = 8;  // A second pass would triple the traffic of 16-bit data.
  tuning.rolled_rounds = 1;          // One copy of the sums to compile, not two.
  return tuning;
}

Tuning adreno_tuning(uint32_t device_id) {
  // Later and larger ones have higher ids. The 702 is as small as a 610.
  constexpr uint32_t kAdreno615 = 0x06010500;
  constexpr uint32_t kAdreno702 = 0x07000000;
  constexpr uint32_t kAdreno730 = 0x07030000;
  Tuning tuning = compact_tuning();
  tuning.subgroup_ops = 1;  // Shuffles compile slowly, and Qualcomm's own driver goes without them anyway.
  if (device_id >= kAdreno730) return tuning;
  tuning.paired_access = 0;  // More groups are split here, and with pairs their two kernels compile slowly.
  // A workgroup shares one register file. A 610's leaves 96 registers to each of 128 threads, or 48 to 256.
  tuning.team_threads = tuning.max_team_threads = 128;
  tuning.hadamard_halved_quads = 16;  // That kernel loads a little at a time, so these fit.
  if (device_id >= kAdreno615 && device_id < kAdreno702)
    tuning.team_threads = tuning.max_team_threads = 256;  // These have at least 128 each.
  return tuning;
}

/// For Intel's subgroups of 16 lanes, in which each lane has 64 registers.
Tuning intel_tuning() {
  Tuning tuning = compact_tuning();
  // Stock ncnn compiles slowly here, which leaves time for more loads. With 4, short packed rows spill.
  tuning.max_loads = 3;
  tuning.lap_loads = 2;
  tuning.hadamard_shuffles = 0;      // With them, a rotation spills.
  tuning.hadamard_halved_quads = 0;  // That kernel's loop spills.
  return tuning;
}

/// The team sizes follow Arm's optimization guide.
Tuning mali_tuning(uint32_t subgroup_size) {
  const bool is_bifrost = subgroup_size < 16;  // Valhall has 16 lanes, and more threads to a core.
  Tuning tuning = compact_tuning();
  tuning.subgroup_ops = 0;    // Mesa makes loops of them, which spill.
  tuning.team_threads = 128;  // Barriers favour small workgroups.
  // With over 32 registers each, only half the threads fit a core.
  tuning.max_team_threads = is_bifrost ? 256 : 512;
  return tuning;
}

Tuning family_tuning(const DeviceProfile& profile) {
  // Mesa's driver for Apple's GPUs gives Mesa as the vendor.
  switch (profile.driver_id == driver::kHoneykrisp ? vendor::kApple : profile.vendor_id) {
    case vendor::kNvidia:
      return profile.kind == DeviceKind::discrete_gpu ? nvidia_tuning(profile) : Tuning{};
    case vendor::kQualcomm:
      return adreno_tuning(profile.device_id);
    case vendor::kIntel:
      return intel_tuning();
    case vendor::kArm:
      return mali_tuning(profile.subgroup_size);
    case vendor::kAmd:
    case vendor::kApple:
      return compact_tuning();
    default:
      return {};
  }
}

}  // namespace

Tuning default_tuning(const DeviceProfile& profile) {
  Tuning tuning = family_tuning(profile);
  tuning.single_read_tiles = profile.compute_units;
  return tuning;
}

int64_t cache_line_bytes(const DeviceProfile& profile) {
  return profile.vendor_id == vendor::kArm ? 64 : 128;
}

uint32_t subgroup_size_to_require(const DeviceProfile& profile, uint32_t least) {
  // Intel's lanes share one register file: 32 of them would have 32 registers each, and spill.
  constexpr uint32_t kIntelLanes = 16;
  return profile.vendor_id == vendor::kIntel ? std::min(std::max(kIntelLanes, least), profile.subgroup_size)
                                             : profile.subgroup_size;
}

Result<Tuning> parse_tuning(std::string_view text, const Tuning& base) {
  Tuning tuning = base;
  while (!text.empty()) {
    const std::string_view setting = text.substr(0, text.find(','));
    text.remove_prefix(std::min(setting.size() + 1, text.size()));
    const std::string_view name = setting.substr(0, setting.find('='));
    const std::string_view number = setting.substr(std::min(name.size() + 1, setting.size()));
    if (std::ranges::count(kRetiredFields, name) > 0) continue;
    const auto field = std::ranges::find(kFields, name, &Field::name);
    if (field == kFields.end())
      return invalid("tuning has no field '", name, "'; the fields are ", to_string(base));
    const char* end = number.data() + number.size();
    const std::from_chars_result parsed = std::from_chars(number.data(), end, tuning.*field->value);
    if (parsed.ec != std::errc{} || parsed.ptr != end) {
      return invalid("tuning field ", name, " takes a whole number, not '", number, "'");
    }
  }
  return tuning;
}

std::string to_string(const Tuning& tuning) {
  std::string text;
  for (const Field& field : kFields) {
    text.append(text.empty() ? "" : ",")
        .append(field.name)
        .append("=")
        .append(std::to_string(tuning.*field.value));
  }
  return text;
}

}  // namespace vknorm
