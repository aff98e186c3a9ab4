// How a norm's rows are divided among threads.
//
// A team is the threads that share a row. Each holds a few units of it, and a unit is one access: a quad, or
// a pair of quads. If a row is too long for one team, it is split into tiles with a team each. For example, a
// LayerNorm of 4096 f32 values has 1024 units, and may get a team of 256 threads with 4 units each.
//
// A block is the elements that a rotation, rotary embedding or quantization mixes. With `peel`, units start
// at addresses that are multiples of it, and a row's ends are read one element at a time. A sector is a
// quarter of a cache line, and a pack is four values that ncnn's pack4 stores together.
//
// A row norm's geometry depends on the row's length and layout and on the device, but never on the number of
// rows. So a new sequence length compiles nothing and changes no bits. A channel norm's may also depend on
// the number of groups.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "base/sizes.h"
#include "plan/common/access.h"
#include "plan/common/pass.h"
#include "program/program.h"

namespace vknorm {

/// Up to this many quads a thread, a longer row gets more quads and not more threads.
constexpr int64_t kRoomyQuads = 8;

/// Bounds the unrolled code and the rounding error of one thread's sum, whatever the tuning asks for.
constexpr int64_t kMaxThreadQuads = 64;
constexpr int64_t kMaxTransformedQuads = 32;  ///< The same, where a rotation or the like follows the norm.

struct NormGeometry {
  QuadLayout layout;
  bool interleaved =
      false;             ///< Neighbouring threads belong to different teams, since their rows are neighbours.
  bool general = false;  ///< The kernel suits any size (see GeometryChooser::generalize).
  bool deals_halves = false;  ///< A thread holds both elements of each rotary pair (see can_deal_halves).
  bool pools = false;         ///< Each workgroup adds up all channels of a GRN.
  int64_t team = 1;           ///< The threads of a team.
  int64_t teams = 1;          ///< The teams of a workgroup.
  int64_t quads = 1;          ///< Those that a thread holds at once.
  int64_t laps = 0;          ///< How often a thread loads that many in a loop; 0 if it keeps them throughout.
  int64_t edges = 0;         ///< The single elements that a thread takes from a row's unaligned ends.
  int64_t tiles = 1;         ///< The tiles of a row.
  int64_t staged_cells = 1;  ///< Shared memory for tiny rows, in cells of eight bytes (staging.glsl).

  int64_t local_size() const { return (general ? ceil_power_of_two(team) : team) * teams; }
  int64_t held_units() const { return quads >> (layout.paired ? 1 : 0); }
  int64_t tile_units() const { return team * held_units() * std::max<int64_t>(laps, 1); }
  int64_t tile_positions() const { return tile_units() * layout.unit_positions(); }

  /// The partials that one thread merges, for a group of this many rows.
  int64_t partials_each(int64_t group_rows) const {
    return ceil_div(group_rows * tiles * layout.rows_per_quad(), team);
  }
};

/// Offers the geometries of one problem; passes.cpp picks among them. geometry.cpp has those with a team for
/// each row, and tiles.cpp those that split rows.
class GeometryChooser {
 public:
  GeometryChooser(const DeviceProfile& profile, const RowProgram& program, const IndexSpace& space);

  /// A team for each row. Absent if a team can neither hold a row nor loop over it.
  std::optional<NormGeometry> take_whole_rows() const;

  /// For a small GRN, in which each workgroup adds up the norms of all channels: a team for each channel, in
  /// large workgroups. Absent if a team cannot hold a channel.
  std::optional<NormGeometry> pool_in_workgroups() const;

  /// Tiles of about this many threads and loads, but large enough that their statistics take under 1% of the
  /// tensor. Absent only if no tile can hold a block of a rotation or the like.
  std::optional<NormGeometry> split_rows(int64_t threads, int64_t loads,
                                         int64_t partial_bytes = kPartialBytes) const;

  /// Tiles so few that all those of a group surely run at the same time. Absent if the group is too large.
  std::optional<NormGeometry> split_for_single_read(int64_t group_rows) const;

  /// For rows that span more than a binding: tiles of at most this many positions, which is a power of two.
  NormGeometry split_within_bindings(int64_t positions) const;

  /// For normalizing `tiles` once their statistics are known. Nothing is summed then, so the new tiles can be
  /// as small as those of a copy.
  NormGeometry split_for_streaming(const NormGeometry& tiles) const;

  /// Makes threads loop over their part of a tile instead of holding it, if the tuning has loops.
  NormGeometry add_laps(NormGeometry geometry) const;

  /// For the passes that touch only statistics: about `team` threads for each item.
  NormGeometry work_on_partials(int64_t team) const;

  /// The same teams and tiles, and so the same sums, in a kernel that suits any size.
  std::optional<NormGeometry> generalize(NormGeometry fitted) const;

  /// Whether threads hold 16-bit data as it is stored, and not widened to fp32.
  bool holds_16bit() const { return quads_per_load_ == 2; }

 private:
  NormGeometry stage_rows() const;
  std::optional<NormGeometry> hold_rows() const;
  std::optional<NormGeometry> hold_rows_by_halves() const;
  std::optional<NormGeometry> hold_rows_of_blocks(int64_t wanted_units, int64_t max_units) const;
  std::optional<NormGeometry> loop_over_rows() const;
  NormGeometry make_geometry(int64_t team, int64_t units_each) const;

  int64_t choose_team_size(int64_t wanted_units, int64_t max_units) const;
  int64_t choose_workgroup_size(int64_t team, int64_t tiles) const;
  int64_t choose_single_read_loads(int64_t threads, int64_t usual_loads) const;
  int64_t wanted_quads() const;
  int64_t units_of(int64_t quads) const;
  int64_t teams_covering(int64_t bytes) const;
  int64_t teams_side_by_side() const;
  int64_t general_threads() const { return ceil_power_of_two(max_team_); }
  int64_t input_bytes() const { return element_bytes(space_.storage[shader::kInput].type); }
  bool spans_unaligned_planes() const;
  bool blocks_fit(const NormGeometry& geometry) const;

  const Tuning& tuning_;
  const RowProgram& program_;
  const IndexSpace& space_;
  WorkgroupLimits limits_;
  int64_t line_bytes_;
  int64_t quads_per_load_;  ///< The quads that 16 bytes of registers hold.
  int64_t block_;           ///< The positions that a team must hold at once (see held_block); 0 for any.
  QuadLayout layout_;
  int64_t general_peel_;  ///< That of a general kernel, which must allow for unaligned rows.
  bool interleaved_;
  int64_t row_units_;
  int64_t max_threads_;  ///< Of a workgroup.
  int64_t max_team_;
  int64_t max_tile_quads_;  ///< What one workgroup reads must lie within a binding, wherever that begins.
};

}  // namespace vknorm
