// All four norms. They differ only in their views (addressing.glsl): a row norm's weight follows the
// position, and a channel norm's the channel. An item is one tile of one row, or of four rows where the
// lanes run across rows, and a team of threads does one item.
#version 450
#extension GL_GOOGLE_include_directive : require

#include "launch.glsl"

layout(constant_id = kPassId) const uint kPass = 0;
layout(constant_id = kNormFlagsId) const uint kNormFlags = 0;
layout(constant_id = kEdgesId) const uint kEdges = 0;  // of one thread (tile.glsl)
const bool kNormalizes = true;
const bool kHasSingles = kEdges != 0 || kLanes == kSingle;
#define HAS(flag) ((kNormFlags & (flag)) != 0)

// Each builds on those before it.
// clang-format off
#include "addressing.glsl"
#include "formats.glsl"
#include "prefetch.glsl"
#include "butterflies.glsl"
#include "norm_operands.glsl"
#include "team.glsl"
#include "tile.glsl"
#include "staging.glsl"
#include "weights.glsl"
#include "partials.glsl"
#include "moments.glsl"
#include "single_read.glsl"
#include "epilogue.glsl"
// clang-format on

// The passes that read the tensor.
void process_tile(uint item, bool wanted) {
  open_operands();
  if (kPass == kSingleReadPass) {
    load_and_meet_peers(item);
  } else {
    locate_tile(item);
    if (kStaged) {
      load_staged_tile();
    } else {
      load_tile();
    }
    if (HAS(kTouchesWeights)) touch_weights();
  }

  Moments moments;
  if (HAS(kPremerged)) {
    moments = read_merged();
  } else {
    if (kPass == kApplyPass) {
      take_share_of_tile();
      load_first_partial();
    }
    moments = find_moments(kPass == kApplyPass || kPass == kSingleReadPass);
  }

  if (kPass == kPartialPass) {
    if (wanted && member == 0) write_partials(moments);
  } else if (wanted || kRotates || kStaged) {
    normalize_tile(moments, wanted);
  }
}

void main() {
  uint item = p.first_item + workgroup_index() * kTeams;
  // The whole workgroup, so no barrier is left waiting.
  if ((kTeams == 1 || kStaged) && item >= p.end_item) return;
  join_team();
  // A team without an item repeats the last, to keep its place at the barriers.
  bool wanted = kTeams == 1 || item + team < p.end_item;
  if (kTeams > 1) item = min(item + team, p.end_item - 1);

  if (kPass == kClearPass) {
    partials[p.partials_offset + item] = uvec4(kUnpublished);
  } else if (kPass == kMergePass) {
    take_share(item);
    load_first_partial();
    Moments moments = find_moments(true);
    if (member == 0) partials[p.merged_offset + item] = partial_bits(moments, 0, 0);
  } else {
    // The second read goes backwards, to start with what the first left in the cache.
    process_tile(kPass == kApplyPass ? p.end_item - 1 - (item - p.first_item) : item, wanted);
  }
}
