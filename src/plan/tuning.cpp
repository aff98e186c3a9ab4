#include <algorithm>
#include <array>
#include <charconv>

#include "plan/support.h"
#include "vknorm/profile.h"

namespace vknorm {
namespace {

constexpr uint32_t kNvidiaVendorId = 0x10de;

struct Field {
  std::string_view name;
  uint32_t Tuning::*value;
};

constexpr std::array kFields = {
    Field{"workgroup_threads", &Tuning::workgroup_threads},
    Field{"team_threads", &Tuning::team_threads},
    Field{"max_team_threads", &Tuning::max_team_threads},
    Field{"row_loads", &Tuning::row_loads},
    Field{"max_quads", &Tuning::max_quads},
    Field{"early_weight_quads", &Tuning::early_weight_quads},
    Field{"paired_access", &Tuning::paired_access},
    Field{"tile_threads", &Tuning::tile_threads},
    Field{"tile_loads", &Tuning::tile_loads},
    Field{"tile_shared_loads", &Tuning::tile_shared_loads},
    Field{"single_read_tiles", &Tuning::single_read_tiles},
    Field{"single_read_polls", &Tuning::single_read_polls},
    Field{"hadamard_threads", &Tuning::hadamard_threads},
    Field{"hadamard_quads", &Tuning::hadamard_quads},
    Field{"hadamard_max_quads", &Tuning::hadamard_max_quads},
    Field{"hadamard_shuffles", &Tuning::hadamard_shuffles},
};
static_assert(sizeof(Tuning) == kFields.size() * sizeof(uint32_t), "every field has a name");

/// Measured on an H100.
Tuning nvidia_tuning() {
  Tuning tuning;
  tuning.team_threads = 512;
  tuning.max_team_threads = 1024;
  tuning.max_quads = 10;
  tuning.tile_threads = 256;
  tuning.tile_loads = 16;
  tuning.single_read_tiles = 256;
  tuning.hadamard_threads = 256;
  tuning.hadamard_max_quads = 16;
  return tuning;
}

}  // namespace

Tuning default_tuning(const DeviceProfile& profile) {
  const bool measured = profile.vendor_id == kNvidiaVendorId && profile.kind == DeviceKind::discrete_gpu;
  return measured ? nvidia_tuning() : Tuning{};
}

Result<Tuning> parse_tuning(std::string_view text, const Tuning& base) {
  Tuning tuning = base;
  while (!text.empty()) {
    const std::string_view setting = text.substr(0, text.find(','));
    text.remove_prefix(std::min(setting.size() + 1, text.size()));
    const std::string_view name = setting.substr(0, setting.find('='));
    const std::string_view number = setting.substr(std::min(name.size() + 1, setting.size()));
    const auto* field = std::ranges::find(kFields, name, &Field::name);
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
