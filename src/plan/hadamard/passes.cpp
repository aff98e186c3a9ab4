// A transform of size order * 2^k has k stages, and a dense matrix if the order is not 1. It is one pass if a
// workgroup can hold a row, or half a row of up to 8192. Otherwise each pass does some stages, lowest first,
// and the last also applies the matrix; the data is f32 in between.
//
// Names in `_bits` are base-2 logarithms. Columns are adjacent rows that a tile loads together (tile.glsl).
// The window is the bits of a quad's index in which one thread's quads differ (butterflies.glsl).

#include <algorithm>
#include <bit>
#include <utility>

#include "base/errors.h"
#include "base/sizes.h"
#include "plan/common/butterflies.h"
#include "plan/common/dispatches.h"
#include "plan/common/scratch.h"
#include "plan/hadamard/order_matrix.h"
#include "plan/planner.h"

namespace vknorm {
namespace {

using namespace shader;  // NOLINT(google-build-using-namespace)

/// 32 adjacent rows make a strided pass read whole cache lines.
constexpr int kWideColumnBits = 5;

/// At least 2^3 neighbouring threads load adjacent quads, which in f32 is a whole cache line.
constexpr int kMinLoadWindow = 3;

/// A tile may grow to at least 2^10 quads whatever the tuning says, so that no transform takes over 3 passes.
constexpr int kMinTileQuadBits = 10;
constexpr int kMaxQuadBits = 5;

/// Where threads hold the dense matrix, the stages between subgroups are done in one step that reads every
/// partner. Two stages take four reads, and more would be slow.
constexpr int kMaxSubgroupStages = 2;

/// Longer rows tend to be few, and further passes spread each over more workgroups.
constexpr int64_t kLongestHalvedRow = 8192;

/// A workgroup aims for 128 threads, and each of them for two loads.
constexpr int kWantedThreadBits = 7;
constexpr int kWantedLoadBits = 1;

/// From this length on, 16-bit rows move 16 bytes at a time.
constexpr int64_t kShortestPairedRow = 32768;

constexpr size_t kSigns = kFirstFreeSlot;

/// The stages that one pass does. Stage i pairs the positions that differ only in bit i.
struct Stages {
  int first_bit;
  int bits;
  const OrderMatrix* matrix;  ///< Above those bits, or null.
  bool first;
  bool last;
  bool halved = false;  ///< It also takes the bit above, by reading twice (halves.glsl).

  int matrix_bits() const { return matrix == nullptr ? 0 : ceil_log2(matrix->size); }
  int padded_bits() const { return bits + matrix_bits() + (matrix != nullptr && matrix->doubled ? 1 : 0); }
  const char* reason() const {
    if (halved) return "a workgroup holds half a row, so it is read twice";
    return first && last ? "a workgroup holds whole rows, so they are read once"
                         : "a row exceeds a workgroup, so each pass takes some stages";
  }
};

class HadamardPlanner {
 public:
  HadamardPlanner(const DeviceProfile& profile, const Problem& problem, const HadamardSpec& spec, Plan& plan)
      : profile_(profile), problem_(problem), spec_(spec), plan_(plan), limits_(workgroup_limits(profile)) {
    const Tuning& tuning = profile.tuning;
    const int device_thread_bits = floor_log2(limits_.max_threads);
    max_thread_bits_ = std::min(std::max(floor_log2(tuning.max_team_threads), 7), device_thread_bits);
  }

  Status run() {
    const OrderMatrix* matrix = spec_.order == 1 ? nullptr : &order_matrix(spec_.order, spec_.inverse);
    const Stages whole = {0, floor_log2(spec_.size / spec_.order), matrix, true, true};
    IndexSpace space;
    VKNORM_TRY(make_space(problem_, whole, space));
    if (try_halves(space, whole)) return {};
    const int first_capacity = limit_tiles(space, false);
    // Decide on several passes before trying to hold the order, which needs shuffles. A device may have to
    // fall back to a plan without shuffles, and that plan must need the same scratch.
    if (whole.padded_bits() > first_capacity) return add_passes(whole, first_capacity);
    const int thread_bits = thread_bits_to_hold_order(space, whole);
    return thread_bits != 0 ? add_held_order(space, whole, thread_bits) : add_pass(space, whole);
  }

 private:
  /// Sets the largest tile for the passes that follow, and returns the logarithm of the longest row that it
  /// holds.
  int limit_tiles(const IndexSpace& space, bool halved) {
    const uint32_t quads =
        halved ? profile_.tuning.hadamard_halved_quads : profile_.tuning.hadamard_max_quads;
    max_quad_bits_ =
        std::clamp(std::max(floor_log2(quads), kMinTileQuadBits - max_thread_bits_), 3, kMaxQuadBits);
    // Shared memory holds one lane of each quad at a time: 4 bytes, or at most 5 with a halved tile's
    // padding.
    const int64_t shared_quads = limits_.shared_bytes / (halved ? 5 : 4);
    tile_quad_bits_ = std::min(max_thread_bits_ + max_quad_bits_, floor_log2(shared_quads));
    return tile_quad_bits_ + (space.rows_are_adjacent() ? 0 : 2);
  }

  bool try_halves(const IndexSpace& space, const Stages& whole) {
    if (profile_.tuning.hadamard_halved_quads == 0 || whole.matrix != nullptr ||
        spec_.size > kLongestHalvedRow)
      return false;
    if (whole.bits <= limit_tiles(space, false) || whole.bits - 1 > limit_tiles(space, true)) return false;
    const Pass* const earlier_end = plan_.end();
    if (add_pass(space, {0, whole.bits - 1, nullptr, true, true, true}).ok()) return true;
    // A row may span more than a binding where the pieces of a first pass do not.
    plan_.truncate(earlier_end, plan_.scratch_bytes);
    return false;
  }

  /// With an order M, a row is M blocks that the dense matrix mixes. A thread that holds one quad of every
  /// block can apply the matrix alone. Returns log2 of the workgroup size for that, or 0 if none suits.
  int thread_bits_to_hold_order(const IndexSpace& space, const Stages& whole) const {
    const bool suits = whole.matrix != nullptr && !whole.matrix->doubled &&
                       limits_.exchange == Exchange::shuffle &&
                       std::cmp_less_equal(whole.matrix->size, profile_.tuning.hadamard_held_order);
    const int row_thread_bits = whole.bits - (lanes_can_be_rows(space) ? 0 : 2);
    if (!suits || row_thread_bits < kMinLoadWindow ||
        row_thread_bits > floor_log2(profile_.subgroup_size) + kMaxSubgroupStages)
      return 0;
    const int bits = std::max(row_thread_bits, floor_log2(limits_.min_threads) + 1);
    return bits <= max_thread_bits_ && (int64_t{4} * whole.matrix->size << bits) <= limits_.shared_bytes
               ? bits
               : 0;
  }

  /// Adds the pass of thread_bits_to_hold_order. It loads no padding, and the dense matrix needs no exchange.
  Status add_held_order(const IndexSpace& space, const Stages& whole, int thread_bits) {
    const QuadLayout layout = {lanes_can_be_rows(space) ? kAcross : kAlong};
    const int column_bits = layout.lanes == kAcross ? 2 : 0;
    const int window = column_bits + whole.bits - 2;
    const uint32_t stages = (1U << window) - 1;
    const uint32_t shuffled = stages & (profile_.subgroup_size - 1);
    const int64_t threads = int64_t{1} << thread_bits;
    Pass& pass = plan_.add_pass(space, space.slots,
                                stages == shuffled ? "hadamard/shuffle" : "hadamard/shared", whole.reason());
    pass.specialize(kLaneStagesId, layout.lanes == kAcross ? 0 : 3);
    pass.specialize(kShuffleStagesId, shuffled);
    pass.specialize(kQuadStagesId, stages & ~shuffled);
    pass.specialize(kWindowBitsId, whole.matrix_bits());
    pass.specialize(kWindowsId, window);
    pass.specialize(kExchangedLanesId, threads * whole.matrix->size);
    pass.items.per_workgroup = threads >> window << column_bits;
    return finish_pass(whole, layout, column_bits, threads, whole.matrix->size, pass);
  }

  Status add_passes(const Stages& whole, int first_capacity) {
    const int total = whole.padded_bits();
    const int matrix_bits = total - whole.bits;
    const int later_capacity = std::max(tile_quad_bits_ + 2 - kWideColumnBits, matrix_bits);
    const auto later_passes = static_cast<int>(ceil_div(total - first_capacity, std::max(later_capacity, 1)));
    if (later_passes >= static_cast<int>(Plan::kMaxOwnPasses)) {
      return unsupported("the device's workgroups are too small for a transform of size ", spec_.size);
    }
    // Share the bits evenly among the passes, since the pass with the largest tile is the slowest.
    const auto even_share =
        static_cast<int>(ceil_div(total + later_passes * kWideColumnBits, later_passes + 1));
    const int first_bits =
        std::min({std::max(even_share, total - later_passes * later_capacity), first_capacity, whole.bits});

    const View between = intermediate_view();
    Problem of_pass = problem_;
    int done = 0;
    for (int index = 0; index <= later_passes; ++index) {
      Stages stages = {done, first_bits, nullptr, index == 0, index == later_passes};
      if (stages.last) {
        stages.bits = whole.bits - done;
        stages.matrix = whole.matrix;
      } else if (!stages.first) {
        stages.bits =
            std::min(static_cast<int>(ceil_div(total - done, later_passes - index + 1)), whole.bits - done);
      }
      of_pass.views[kInput] = stages.first ? problem_.views[kInput] : between;
      of_pass.views[kOutput] = stages.last ? problem_.views[kOutput] : between;
      if (!stages.first)
        of_pass.views[kInput].storage.kind =
            between.storage.kind == &kScratchWritten ? &kScratchRead : &kInputOperand;
      // Only one pass applies the signs. The others get just the slots before kSigns: input and output.
      of_pass.slots = (spec_.inverse ? stages.last : stages.first) ? problem_.slots : kSigns;
      IndexSpace space;
      VKNORM_TRY(make_space(of_pass, stages, space));
      VKNORM_TRY(add_pass(space, stages));
      done += stages.bits;
    }
    return {};
  }

  /// The output itself if it is f32; otherwise scratch.
  View intermediate_view() {
    if (problem_.views[kOutput].storage.type == DType::f32) return problem_.views[kOutput];
    plan_.scratch_bytes = static_cast<uint64_t>(element_count(problem_.shape)) * 4;
    return scratch_view(problem_);
  }

  Status make_space(const Problem& of_pass, const Stages& stages, IndexSpace& space) const {
    const int last_axis = of_pass.shape.rank() - 1;
    const int64_t from = int64_t{1} << stages.first_bit;
    const int64_t to = stages.last ? spec_.size : from << stages.bits;
    AxisList positions(of_pass);
    positions.add(last_axis, from, to);
    positions.simplify();
    AxisList rows(of_pass);
    if (from > 1) rows.add(last_axis, 1, from);
    if (to < of_pass.shape[last_axis]) rows.add(last_axis, to, of_pass.shape[last_axis]);
    for (int axis = last_axis - 1; axis >= 0; --axis) rows.add(axis);
    rows.sort_by(kInput);
    rows.simplify();
    return make_index_space(of_pass, rows, positions, space);
  }

  Status add_pass(const IndexSpace& space, const Stages& stages) {
    const Tuning& tuning = profile_.tuning;
    const int row_bits = stages.padded_bits();
    const int spare_bits = tile_quad_bits_ + 2 - row_bits;
    QuadLayout layout;
    int column_bits = 0;
    if (lanes_can_be_rows(space) && spare_bits >= 2) {
      layout.lanes = kAcross;
      column_bits = std::min({floor_log2(space.rows[0].size), kWideColumnBits, spare_bits});
    } else if (stages.bits < 2) {
      layout.lanes = kSingle;
    }
    const int lane_bits = layout.lanes == kSingle ? 0 : 2;
    const int needed_bits = column_bits + row_bits - lane_bits;
    // Pairs take one bit from the window, which can cost another exchange. The fewer loads make up for that
    // only in the longest rows, where no other workgroup hides the latency, and only without signs.
    const bool pairs_pay = (int64_t{1} << needed_bits) >= kShortestPairedRow / 4 && column_bits == 0 &&
                           space.slots == kSigns && !stages.halved;
    layout.paired = tuning.paired_access != 0 && pairs_pay && stages.bits >= 3;
    if (layout.paired) layout.paired = moves_whole_units(space, layout);
    const int pair_bits = layout.paired ? 1 : 0;

    const int min_thread_bits = floor_log2(limits_.min_threads);
    int min_quad_bits = floor_log2(kMinButterflyUnits) + pair_bits;
    int min_load_window = kMinLoadWindow;
    if (limits_.exchange == Exchange::shuffle && stages.matrix == nullptr) {
      // A short row needs no exchange, and so no wide window.
      const int shuffles = std::min(floor_log2(profile_.subgroup_size),
                                    static_cast<int>(std::min(tuning.hadamard_shuffles, 7U)));
      min_quad_bits = std::clamp(needed_bits - shuffles, pair_bits, min_quad_bits);
      // The threads of such a row must lie in one subgroup, which may have only four.
      min_load_window = std::min(kMinLoadWindow, floor_log2(profile_.subgroup_size));
    }
    int thread_bits = std::clamp(kWantedThreadBits, min_thread_bits, max_thread_bits_);
    // A longer row first takes more quads, up to eight, then more threads.
    const int wanted_quad_bits =
        std::max({kWantedLoadBits + pair_bits + (lane_bits == 0 ? 1 : 0),
                  std::min(needed_bits - thread_bits, 3), needed_bits - max_thread_bits_});
    const int quad_bits = std::max(
        std::min({wanted_quad_bits, max_quad_bits_, tile_quad_bits_ - min_thread_bits}), min_quad_bits);
    thread_bits = std::max(
        {std::min(thread_bits, tile_quad_bits_ - quad_bits), needed_bits - quad_bits, min_thread_bits});

    ButterflyTile tile;
    tile.threads = int64_t{1} << thread_bits;
    tile.quads = int64_t{1} << quad_bits;
    tile.layout = layout;
    tile.stages = ((1U << stages.bits) - 1) << column_bits;
    if (stages.matrix != nullptr && stages.matrix->doubled) tile.stages |= 1U << (column_bits + row_bits - 1);
    tile.load_window = std::min(std::max(needed_bits - quad_bits, min_load_window), thread_bits);
    tile.is_shared_anyway = stages.matrix != nullptr;
    tile.keeps_window = tile.padded = stages.halved;

    Pass& pass = plan_.add_pass(space, space.slots, "", stages.reason());
    pass.strategy = schedule_butterflies(profile_, limits_.exchange, tile, pass);
    if (stages.halved) pass.strategy = "hadamard/halves";
    pass.items.per_workgroup = int64_t{1} << (thread_bits + quad_bits + lane_bits - row_bits);
    return finish_pass(stages, layout, column_bits, tile.threads, tile.quads, pass);
  }

  Status finish_pass(const Stages& stages, const QuadLayout& layout, int column_bits, int64_t threads,
                     int64_t quads, Pass& pass) const {
    pass.kernel.module = &hadamard_module(limits_.exchange, needs_16bit_storage(profile_, pass.space));
    pass.set_quantity(kFactor, std::bit_cast<uint32_t>(stages.last ? spec_.scale : 1.0F));
    pass.items.count = pass.space.rows.size;
    pass.items.indivisible = layout.rows_per_quad();
    pass.specialize(kColumnBitsId, column_bits);
    pass.specialize(kRowBitsId, stages.padded_bits());
    pass.specialize(kTileRowsId, pass.items.per_workgroup);
    pass.specialize(kHalvedId, stages.halved ? 1 : 0);
    pass.specialize(kSignsLastId, spec_.inverse ? 1 : 0);
    pass.specialize(kOrderId, stages.matrix == nullptr ? 1 : stages.matrix->size);
    VKNORM_TRY(describe_operands(profile_, layout, threads, quads, pass));
    if (stages.matrix != nullptr) {
      pass.specialize(kOrderShiftId, column_bits + stages.bits - (layout.lanes == kSingle ? 0 : 2));
      pass.specialize(kOrderBitsId, stages.matrix_bits());
      pass.specialize(kOrderColumnsId, pass.kernel.specialization_count);
      for (const uint32_t column : stages.matrix->columns) pass.append(column);
    }
    return check_dispatchable(profile_, pass);
  }

  const DeviceProfile& profile_;
  const Problem& problem_;
  const HadamardSpec& spec_;
  Plan& plan_;
  WorkgroupLimits limits_;
  int max_thread_bits_;
  int max_quad_bits_;
  int tile_quad_bits_;
};

}  // namespace

Status plan_hadamard(const DeviceProfile& profile, const Problem& problem, const HadamardSpec& spec,
                     Plan& plan) {
  return HadamardPlanner(profile, problem, spec, plan).run();
}

}  // namespace vknorm
