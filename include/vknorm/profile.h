#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "vknorm/export.h"
#include "vknorm/status.h"

namespace vknorm {

enum class DeviceKind { discrete_gpu, integrated_gpu, other, software };

/// Launch preferences. They change speed and the last bits of a result, never its accuracy: the planner
/// clamps each to what the device and the problem allow. A quad is four elements; a team is the threads
/// that share one row or group. The defaults are the cautious ones for GPUs of no known family.
struct Tuning {
  uint32_t workgroup_threads = 128;  ///< Threads of a workgroup that holds several short rows.
  uint32_t team_threads = 512;       ///< Teams grow past this only to keep a thread at roomy_quads.
  uint32_t max_team_threads = 512;   ///< The largest team.
  uint32_t row_quads = 2;            ///< Quads a thread aims for.
  uint32_t max_loads = 8;          ///< Most loads of 16 bytes a thread holds; more are looped over, or split.
  uint32_t paired_access = 1;      ///< 1 lets 16-bit data move 16 bytes at a time, 0 only a quad at a time.
  uint32_t tile_threads = 128;     ///< Threads of a workgroup that holds one tile of a split group.
  uint32_t tile_loads = 8;         ///< Loads of 16 bytes that each of them holds.
  uint32_t single_read_tiles = 0;  ///< Workgroups sure to run at once, for groups read once; 0 for never.
  uint32_t single_read_polls = 256;  ///< Looks for a peer's statistics before computing them in its stead.
  uint32_t look_ahead_kib = 0;       ///< How far ahead a waiting tile prefetches; 0 for not at all.
  uint32_t hadamard_threads = 128;   ///< Threads a Hadamard workgroup aims for.
  uint32_t hadamard_loads = 2;       ///< Loads each of them aims for.
  uint32_t hadamard_max_quads = 16;  ///< Most quads each may hold; longer rows take halves or passes.
  uint32_t hadamard_shuffles = 5;    ///< Most butterfly stages done by subgroup shuffles.

  // These were found on an H100, and serve every device until another is measured.
  uint32_t line_bytes = 128;         ///< Of a cache line, which has four sectors.
  uint32_t roomy_quads = 8;          ///< Up to here, a longer row gets more quads a thread, not more threads.
  uint32_t narrow_row_percent = 63;  ///< Of max_loads, for 16-bit rows, which have more arithmetic to a byte.
  uint32_t busy_row_percent = 75;    ///< Likewise for rows with unaligned ends, or with a 16-bit residual.
  uint32_t interleaved_split_size = 2048;  ///< Rows that lie side by side may be split from this length on.
  uint32_t narrow_group_size = 8192;  ///< Up to here, a group is held whole even through narrow accesses.
  uint32_t touched_weights = 8192;    ///< Most weights that a team prefetches; 0 for none.
  uint32_t merged_partials = 4;       ///< Most partials that each thread of a tile merges; more get a pass.
  uint32_t exchange_cost_percent = 250;   ///< Of a shuffle: what an exchange through shared memory costs.
  uint32_t exchanged_quad_bytes = 16384;  ///< Most shared memory that a norm spends on quicker exchanges.
  uint32_t hadamard_paired_size = 32768;  ///< From this length on, 16-bit rows move 16 bytes at a time.
  uint32_t hadamard_held_order = 0;       ///< Up to this order, a thread multiplies by the factor alone.
  uint32_t hadamard_halved_quads = 0;  ///< Most quads a thread may hold to do a row by halves; 0 for never.
  uint32_t lone_group_kib = 48;        ///< What idle processors must take off a team for a split to pay.
  uint32_t sealed_kib = 0;             ///< Smaller tensors clear no scratch. It needs NVIDIA's fences.
  uint32_t cached_kib = 0;             ///< A tensor that stays in the cache, with its output.

  // These keep kernels small, where registers are few or compilers slow.
  uint32_t looped_quads = 32;  ///< Most quads a thread loops over, where it cannot hold them; 0 for no loops.
  uint32_t lap_loads = 4;      ///< Loads in each lap of such a loop.
  uint32_t rolled_rounds = 0;  ///< 1 keeps one copy of a reduction's code, and 0 a second, quicker one.
  uint32_t subgroup_ops = 2;   ///< Those worth using: 0 for none, 1 for sums, and 2 for shuffles too.

  // These choose between a kernel fitted to a group's size and a general one: slower, but with the same bits.
  uint32_t fitted_kernels = 3;  ///< Of one layer, up to 16; sizes that would need more run general ones.
  uint32_t deferred_quads = 0;  ///< Fitted kernels with more are slow to compile; 0 for none.
};

/// All that the planner knows of a device. The defaults are the least that Vulkan guarantees. A caller may
/// narrow a real device's profile (Device::with_profile) to choose a path or to imitate a smaller device.
struct DeviceProfile {
  std::string name;
  std::string driver;  ///< Name and version, for people.
  DeviceKind kind = DeviceKind::other;
  uint32_t vendor_id = 0;
  uint32_t device_id = 0;
  uint32_t driver_id = 0;  ///< A VkDriverId, or 0 where the driver does not say.
  uint32_t driver_version = 0;

  uint32_t max_invocations = 128;  ///< Of a one-dimensional workgroup.
  uint32_t max_shared_bytes = 16384;
  std::array<uint32_t, 3> max_grid = {65535, 65535, 65535};
  uint64_t max_binding_bytes = uint64_t{1} << 27;
  uint32_t binding_alignment = 256;
  uint32_t max_bindings = 4;   ///< Storage buffers of one compute shader.
  bool storage_16bit = false;  ///< storageBuffer16BitAccess is enabled.

  /// Basic and arithmetic subgroup operations work in compute shaders. False selects the shared-memory
  /// path, whatever the fields below say.
  bool subgroups = false;
  bool subgroup_shuffle = false;         ///< So do shuffles and votes.
  uint32_t subgroup_size = 0;            ///< As reported, which may be 0, or as pipelines require it.
  bool subgroup_size_control = false;    ///< Pipelines can, and do, require `subgroup_size`.
  bool subgroup_size_verified = false;   ///< Subgroups have `subgroup_size` live lanes even without that.
  uint32_t max_workgroup_subgroups = 0;  ///< The limit that comes with size control; 0 for none.
  std::string subgroup_fault;  ///< Why `subgroups` is false although the device offers them; else empty.

  Tuning tuning;

  /// No recorded call runs twice, so a size can start on a general kernel and later get a fitted one.
  bool records_each_run = false;
};

/// The tuning for the device's family, or the cautious one. Only NVIDIA's comes from timings.
VKNORM_API Tuning default_tuning(const DeviceProfile& profile);

/// `base` with the fields changed that `text` names, as in "row_quads=4,tile_threads=256".
VKNORM_API Result<Tuning> parse_tuning(std::string_view text, const Tuning& base);

/// Every field, in the form that parse_tuning reads.
VKNORM_API std::string to_string(const Tuning& tuning);

/// What `vknorm tune` writes: the profile's tuning, under the names of its device and driver.
VKNORM_API std::string tuning_file_text(const DeviceProfile& profile);

/// The tuning in such a file, unless that is damaged, or for another device or another maker's driver.
VKNORM_API Result<Tuning> load_tuning_file(const std::string& path, const DeviceProfile& profile);

}  // namespace vknorm
