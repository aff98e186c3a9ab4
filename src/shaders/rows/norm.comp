// Runs a row program: steps, a reduction, and more steps. Norms differ only in those and in their views
// (addressing.glsl): a row norm's weight follows the position, and a channel norm's the channel. An item is
// one tile of one row, or of four rows where the lanes run across rows, and a team of threads does one item.
#version 450
#extension GL_GOOGLE_include_directive : require

#include "../common/launch.glsl"

layout(constant_id = kPassId) const uint kPass = 0;
layout(constant_id = kNormFlagsId) const uint kNormFlags = 0;
#define HAS(flag) ((kNormFlags & (flag)) != 0)

// Each builds on those before it.
// clang-format off
#include "../common/addressing.glsl"
#include "../common/formats.glsl"
#include "../common/operands.glsl"
#include "../common/ordering.glsl"
#include "../common/butterflies.glsl"
#include "../steps/steps.h"
#include "../reductions/reductions.h"
#include "program.glsl"
#include "team.glsl"
#include "tile.glsl"
#include "staging.glsl"
#include "weights.glsl"
#include "partials.glsl"
#include "rounds.glsl"
#include "pool.glsl"
#include "statistics.glsl"
#include "../steps/rope.glsl"
#include "../steps/quantize.glsl"
#include "borders.glsl"
#include "results.glsl"
#include "single_read.glsl"
// clang-format on

bool is_pass(const uint kind) {
  if (kReduction == kGiven && kind != kPremergedPass) return false;
  return (kPass == kAnyPass ? quantity(kPushedPass) : kPass) == kind;
}

// Reduces the tile or, in the second of two reads, the partials. A general kernel does both with one copy of
// the code.
Summary reduce_either(Tile tile, uvec4 held[kEntries]) {
  bool merges = kReduction != kResponse && is_pass(kApplyPass);
  Share share;
  if (merges) share = share_of_tile(tile);
  return reduce(Source(!merges, tile, touch_weights(tile), share), held);
}

// The passes that read the tensor.
void process_tile(uint item, bool has_item) {
  Tile tile = locate_tile(item);
  uvec4 held[kEntries];
  if (kStaged) {
    load_staged_tile(held);
  } else {
    load_tile(tile, held);
  }
  Summary summary;
  if (kReduction == kGiven) {
    summary = read_given(tile);
  } else if (kReduction == kResponse && is_pass(kApplyPass)) {
    summary = pool_for_tile(tile);
  } else {
    summary = is_pass(kPremergedPass) ? read_merged(tile) : reduce_either(tile, held);
  }

  if (is_pass(kPartialPass)) {
    if (has_item && member_index() / kPartialWriters == 0) write_partials(tile, summary);
  } else if (HAS(kHoldsBlocks) || kStaged) {
    // Here finish_tile has barriers, so a team without an item calls it too, and stores nothing.
    finish_tile(tile, held, summary, 0, has_item);
  } else if (has_item) {
    finish_tile(tile, held, summary, 0, true);
  }
}

void main() {
  uint item = first_item() + workgroup_index() * team_count();
  // The whole workgroup, so no barrier is left waiting.
  if ((kOneTeam || kStaged) && item >= end_item()) return;
  if (kPass != kPremergedPass) clear_votes();
  // A team without an item repeats the last, to keep its place at the barriers.
  bool has_item = kOneTeam || item + team_index() < end_item();
  if (!kOneTeam) item = min(item + team_index(), end_item() - 1);

  if (kPass == kClearPass) {
    write_partial(quantity(kPartialsOffset) + item, uvec4(kUnpublished));
  } else if (kPass == kSingleReadPass) {
    read_once(item);
  } else if (kPass == kPoolPass) {
    pool_sample(item);
  } else if (kPass == kMergePass) {
    write_merged(rows_of_group(item), reduce_partials(share_of_rows(rows_of_group(item))));
  } else {
    // The second read goes backwards, to start with what the first left in the cache.
    bool backwards = is_pass(kApplyPass) || is_pass(kPremergedPass);
    process_tile(backwards ? end_item() - 1 - (item - first_item()) : item, has_item);
  }
}
