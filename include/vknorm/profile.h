#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "vknorm/export.h"
#include "vknorm/status.h"

namespace vknorm {

enum class DeviceKind { discrete_gpu, integrated_gpu, other, software };

/// Launch settings. They change speed and the last bits of a result, never its accuracy: the planner clamps
/// each to what the device and the problem allow. The defaults are the cautious ones for GPUs of no known
/// family.
///
/// A quad is four elements, and a load is 16 bytes: one quad of f32, or two of 16-bit data. A team is the
/// threads that share one row or group. A group that is too large for a team is split into tiles, a workgroup
/// for each.
struct Tuning {
  /// The size of a workgroup that takes several short rows. Try 64 to 256.
  uint32_t workgroup_threads = 128;
  /// The preferred size of a team for a long row. Lower it where barriers are slow.
  uint32_t team_threads = 512;
  /// The largest team. Lower it if large workgroups leave their threads too few registers.
  uint32_t max_team_threads = 512;
  /// The quads that a thread aims for. More suit large tensors and fast memory, and fewer suit small tensors.
  uint32_t row_quads = 2;
  /// The most loads that a thread keeps in registers. Lower it if kernels spill or compile slowly.
  uint32_t max_loads = 8;
  /// 1 moves 16-bit data 16 bytes at a time. 0 moves 8, which compiles faster.
  uint32_t paired_access = 1;
  /// The size of a workgroup that takes one tile of a split group.
  uint32_t tile_threads = 128;
  /// The loads that each of its threads keeps in registers.
  uint32_t tile_loads = 8;
  /// How many workgroups surely run at once, such as one for each compute unit. A group with up to this many
  /// tiles is read once and not twice. 0 turns that off.
  uint32_t single_read_tiles = 0;
  /// How often such a tile looks for the others' statistics before it leaves its work to the last of them.
  uint32_t single_read_polls = 256;
  /// A tensor of up to this size stays in the GPU's cache with its output, so it is planned for few
  /// dispatches and not for wide accesses. A tile that waits also prefetches this far ahead. 0 turns both
  /// off.
  uint32_t cached_kib = 0;

  /// The most quads that a thread loops over, where a row exceeds max_loads. Longer rows are split. 0 never
  /// loops.
  uint32_t looped_quads = 32;
  /// The loads in each turn of such a loop. More hide latency, and fewer compile faster.
  uint32_t lap_loads = 4;
  /// 1 keeps kernels small, for slow compilers: one copy of a reduction's code, and no prefetch of weights.
  uint32_t rolled_rounds = 0;
  /// The subgroup operations that are worth using: 0 for none, 1 for sums, and 2 for shuffles too.
  uint32_t subgroup_ops = 2;
  /// How many kernels a layer may compile for particular group sizes, up to 16. Further sizes share a general
  /// kernel, which gives the same bits more slowly.
  uint32_t fitted_kernels = 3;

  /// The most quads that a thread keeps in registers during an FWHT. Longer rows take several passes.
  uint32_t hadamard_max_quads = 16;
  /// The same for an FWHT that saves a pass by reading each row twice. 0 never does that.
  uint32_t hadamard_halved_quads = 0;
  /// The most stages of an FWHT that use subgroup shuffles. The rest go through shared memory.
  uint32_t hadamard_shuffles = 5;
  /// Up to this order (12, 20 or 28), a thread keeps that many quads and does the dense factor alone. That is
  /// twice as fast where it has the registers.
  uint32_t hadamard_held_order = 0;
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

  /// The host records each inference anew, as ncnn does, with other layers between ours. A size can then
  /// start on a general kernel and later get a fitted one, and small kernels are the fastest.
  bool records_each_run = false;

  /// NVIDIA's multiprocessors or AMD's compute units; 0 where the driver does not report them.
  uint32_t compute_units = 0;
};

/// The tuning for the device's family, or the cautious one. Only NVIDIA's comes from timings.
VKNORM_API Tuning default_tuning(const DeviceProfile& profile);

/// `base` with the fields changed that `text` names, as in "row_quads=4,tile_threads=256". Fields that
/// earlier releases had are ignored.
VKNORM_API Result<Tuning> parse_tuning(std::string_view text, const Tuning& base);

/// Every field, in the form that parse_tuning reads.
VKNORM_API std::string to_string(const Tuning& tuning);

/// What `vknorm tune` writes: the profile's tuning, under the names of its device and driver.
VKNORM_API std::string tuning_file_text(const DeviceProfile& profile);

/// The tuning in such a file, unless that is damaged, or for another device or another maker's driver.
VKNORM_API Result<Tuning> load_tuning_file(const std::string& path, const DeviceProfile& profile);

}  // namespace vknorm
