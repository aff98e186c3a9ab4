#include "plan/common/butterflies.h"

#include <algorithm>
#include <bit>

#include "base/sizes.h"

namespace vknorm {
namespace {

using namespace shader;  // NOLINT(google-build-using-namespace)

/// Four neighbouring threads fill whole memory sectors when they store.
constexpr int kMinStoreWindow = 2;

struct Schedule {
  uint32_t shuffled = 0;
  uint32_t windows = 0;
  int exchanges = 0;

  /// An exchange through shared memory takes as long as two and a half shuffles, on an H100.
  int cost() const { return 2 * std::popcount(shuffled) + 5 * exchanges; }
  void move_to(int window) { windows |= static_cast<uint32_t>(window) << (4 * ++exchanges); }
};

/// Plans the exchanges for the stages that are not shuffled. The window starts at the lowest stage and moves
/// up, since a high window makes the stores wide.
Schedule schedule_with(const ButterflyTile& tile, int window_bits, uint32_t thread_stages,
                       uint32_t shuffled) {
  Schedule schedule{shuffled, static_cast<uint32_t>(tile.load_window), 0};
  int window = tile.load_window;
  for (uint32_t pending = thread_stages & ~shuffled; pending != 0; pending &= ~0U << (window + window_bits)) {
    window = std::countr_zero(pending);
    schedule.move_to(window);
  }
  if (window != tile.load_window && (window < kMinStoreWindow || tile.keeps_window))
    schedule.move_to(tile.load_window);
  return schedule;
}

}  // namespace

const char* schedule_butterflies(const DeviceProfile& profile, Exchange exchange, const ButterflyTile& tile,
                                 Pass& pass) {
  const int lane_bits = tile.layout.lanes == kSingle ? 0 : 2;
  const int pair_bits = tile.layout.paired ? 1 : 0;
  const int window_bits = floor_log2(tile.quads) - pair_bits;
  const uint32_t quad_stages = tile.stages >> lane_bits;
  const uint32_t thread_stages = (quad_stages >> pair_bits) & ((1U << tile.load_window) - 1);

  // A thread with few units gains nothing from an exchange, so shuffles must do all its stages.
  const bool may_exchange = tile.quads >> pair_bits >= kMinButterflyUnits;
  Schedule best = schedule_with(tile, window_bits, thread_stages, may_exchange ? 0 : thread_stages);
  const int lane_number_bits =
      exchange == Exchange::shuffle && may_exchange ? floor_log2(profile.subgroup_size) : 0;
  for (int bits = 1; bits <= lane_number_bits; ++bits) {
    const uint32_t shuffled = thread_stages & ((1U << bits) - 1);
    if (static_cast<uint32_t>(std::popcount(shuffled)) > profile.tuning.hadamard_shuffles) break;
    const Schedule candidate = schedule_with(tile, window_bits, thread_stages, shuffled);
    if (candidate.cost() < best.cost()) best = candidate;
  }

  const bool shares = best.exchanges > 0 || tile.is_shared_anyway;
  pass.specialize(kLaneStagesId, tile.stages & ((1U << lane_bits) - 1));
  pass.specialize(kQuadStagesId, quad_stages & ~(best.shuffled << pair_bits));
  pass.specialize(kShuffleStagesId, best.shuffled);
  pass.specialize(kWindowBitsId, window_bits);
  pass.specialize(kWindowsId, best.windows);
  pass.specialize(kExchangesId, best.exchanges);
  const int64_t places = tile.threads * (tile.quads + (tile.padded ? 1 : 0));
  if (shares) pass.specialize(kExchangedLanesId, places);
  if (shares) return "hadamard/shared";
  return best.shuffled != 0 ? "hadamard/shuffle" : "hadamard/registers";
}

}  // namespace vknorm
