// How a norm's rows are dealt to threads. These choices depend on a row's length and layout and on the
// device, never on the number of rows: a new sequence length compiles nothing and changes no bits. Only a
// channel norm's choice among them, in passes.cpp, also weighs the number of groups.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "base/sizes.h"
#include "plan/common/access.h"
#include "plan/common/pass.h"
#include "program/program.h"

namespace vknorm {

/// Up to here, a longer row gets more quads a thread, and not more threads.
constexpr int64_t kRoomyQuads = 8;

struct NormGeometry {
  QuadLayout layout;
  bool interleaved = false;
  bool general = false;
  bool deals_halves = false;  ///< See can_deal_halves.
  bool pools = false;         ///< See NormGeometries::pooling.
  int64_t team = 1;           ///< Threads that share an item.
  int64_t teams = 1;          ///< In a workgroup.
  int64_t quads = 1;          ///< Of a thread.
  int64_t laps = 0;           ///< In each of which it holds those; 0 if it holds them throughout.
  int64_t edges = 0;          ///< Of a thread.
  int64_t tiles = 1;          ///< Of a row.
  int64_t staged_cells = 1;   ///< Of eight bytes, in shared memory.

  int64_t local_size() const { return (general ? ceil_power_of_two(team) : team) * teams; }
  int64_t held_units() const { return quads >> (layout.paired ? 1 : 0); }
  int64_t tile_units() const { return team * held_units() * std::max<int64_t>(laps, 1); }
  /// Of a group of this many rows, those that one thread merges.
  int64_t partials_each(int64_t group_rows) const {
    return ceil_div(group_rows * tiles * layout.rows_per_quad(), team);
  }
  int64_t tile_positions() const { return tile_units() * layout.unit_positions(); }
};

class NormGeometries {
 public:
  NormGeometries(const DeviceProfile& profile, const RowProgram& program, const IndexSpace& space);

  /// A team for each row, if one can hold it or loop over it.
  std::optional<NormGeometry> whole() const;

  /// Tiles, large enough for the statistics to stay under 1% of the tensor. Absent only if no tile can
  /// hold a block.
  std::optional<NormGeometry> split(int64_t threads, int64_t loads,
                                    int64_t partial_bytes = kPartialBytes) const;

  /// Tiles of about the same size that threads loop over, if the tuning has loops.
  NormGeometry in_laps(NormGeometry geometry) const;

  /// For a row that spans more than a binding: tiles of at most this many positions, a power of two.
  NormGeometry scattered(int64_t positions) const;

  /// The smallest tiles, if any, with which a group of this many rows is sure to be on the device at once.
  std::optional<NormGeometry> resident(int64_t group_rows) const;

  /// For a small GRN, whose workgroups each add up the norms of all channels: a team for each channel, in
  /// large workgroups. Absent if a team cannot hold a channel.
  std::optional<NormGeometry> pooling() const;

  /// For normalizing `split` once its statistics are merged. Nothing is summed then, so tiles can be shaped
  /// as a copy's are.
  NormGeometry streaming(const NormGeometry& split) const;

  /// For passes that touch only statistics: `team` threads an item, or as many as can be.
  NormGeometry over_partials(int64_t team) const;

  /// The same teams and tiles, and so the same sums, from a kernel that suits any.
  std::optional<NormGeometry> general(NormGeometry fitted) const;

  /// Whether threads hold 16-bit data as it is stored.
  bool holds_16bit() const { return density_ == 2; }

 private:
  NormGeometry staged() const;
  std::optional<NormGeometry> held() const;
  std::optional<NormGeometry> looped() const;
  int64_t units_of(int64_t quads) const;
  int64_t teams_covering(int64_t bytes) const;
  int64_t line_teams() const;
  int64_t resident_loads(int64_t threads, int64_t usual) const;
  bool spans_unaligned_planes() const;
  int64_t wanted_quads() const;
  int64_t general_threads() const { return ceil_power_of_two(max_team_); }
  int64_t team_for(int64_t units, int64_t wanted_units, int64_t max_units) const;
  NormGeometry finish(int64_t team, int64_t units) const;
  bool blocks_fit(const NormGeometry& geometry) const;

  const Tuning& tuning_;
  const RowProgram& program_;
  const IndexSpace& space_;
  WorkgroupLimits limits_;
  int64_t line_bytes_;
  int64_t density_;  ///< Held quads in 16 bytes of registers.
  int64_t block_;    ///< held_block.
  QuadLayout layout_;
  int64_t general_peel_;
  bool interleaved_;
  int64_t row_units_;
  int64_t max_threads_;
  int64_t max_team_;
  int64_t max_tile_quads_;
};

}  // namespace vknorm
