// Teams, the threads that share a row, and sums over them.
//
// Every member gets a sum with the same bits, so members can branch on it together. A team is a power of
// two within a subgroup, or whole subgroups. The arithmetic module has one team a workgroup, and only the
// shared-memory module interleaves teams.

layout(constant_id = kTeamSizeId) const uint kTeamSize = 1;
layout(constant_id = kReduceSlotsId) const uint kReduceSlots = 1;
layout(constant_id = kGatherersId) const uint kGatherers = 0;  // the width of the tree's middle level

const uint kTeams = kLocalSize / kTeamSize;
const uint kRowsPerItem = kLanes == kAcross ? 4 : 1;
const bool kTeamUsesBarriers = kTeamSize > (SUBGROUPS == 2 ? kSubgroupSize : 1);

shared vec2 reduce_slots[kReduceSlots];
shared bool votes[kMaxRounds];

uint thread;
uint team;
uint member;

void join_team() {
  thread = thread_index();
  team = kTeams == 1 ? 0 : HAS(kInterleaved) ? thread % kTeams : thread / kTeamSize;
  member = kTeams == 1 ? thread : HAS(kInterleaved) ? thread / kTeams : thread % kTeamSize;
  // The first sum's barrier orders this before any vote.
  if (kTeams > 1 && kTeamUsesBarriers && thread < kMaxRounds) votes[thread] = false;
}

// For each row of the item: the sum in x, which RMSNorm skips, and the sum of squares in y.
vec2 sums[4];

#if SUBGROUPS == 2

vec2 from_lane_xor(vec2 value, uint distance) {
  return vec2(HAS(kCentered) ? subgroupShuffleXor(value.x, distance) : 0,
              subgroupShuffleXor(value.y, distance));
}

// Over the lanes whose numbers differ only in the bits from `first` up to `end`, both powers of two.
vec2 subgroup_sum(vec2 value, uint first, uint end) {
  UNROLL for (uint bit = 0; bit < 7; ++bit) {
    if ((1u << bit) >= first && (1u << bit) < end) value += from_lane_xor(value, 1u << bit);
  }
  return value;
}

// Of two lanes that each have both sums, the first gets the total of `low`, and the second that of `high`.
vec2 share_out(vec2 low, vec2 high, uint distance) {
  bool second = (gl_SubgroupInvocationID & distance) != 0;
  return (second ? high : low) + from_lane_xor(second ? low : high, distance);
}

// Four rows are first shared out among four lanes, so that they cost little more than one.
void sum_over_team() {
  if (kTeamSize < kRowsPerItem) {
    UNROLL for (uint row = 0; row < kRowsPerItem; ++row) sums[row] = subgroup_sum(sums[row], 1, kTeamSize);
    return;
  }
  uint lane = gl_SubgroupInvocationID;
  vec2 total = sums[0];
  if (kRowsPerItem == 4) total = share_out(share_out(sums[0], sums[1], 1), share_out(sums[2], sums[3], 1), 2);
  total = subgroup_sum(total, kRowsPerItem, min(kTeamSize, kSubgroupSize));

  if (kTeamUsesBarriers) {
    if (lane < kRowsPerItem) reduce_slots[gl_SubgroupID * kRowsPerItem + lane] = total;
    barrier();
    // kGatherers lanes a row each add up their share of the slots, and shuffles finish.
    const uint team_slots = kTeamSize / kSubgroupSize * kRowsPerItem;
    const uint step = kGatherers * kRowsPerItem;
    uint first = team * team_slots + lane % step;
    total = reduce_slots[first];
    UNROLL for (uint i = step; i < team_slots; i += step) {
      if (i + step <= team_slots || i + lane % step < team_slots) total += reduce_slots[first + i];
    }
    total = subgroup_sum(total, kRowsPerItem, step);
  }
  sums[0] = total;
  UNROLL for (uint row = 0; row < 4; ++row) {
    if (kRowsPerItem == 1) continue;
    uint owner = (lane & ~3u) | row;
    sums[row] = vec2(HAS(kCentered) ? subgroupShuffle(total.x, owner) : 0, subgroupShuffle(total.y, owner));
  }
}

#elif SUBGROUPS == 1

// Trusts nothing about the subgroup size: there may be as many subgroups as threads.
void sum_over_team() {
  UNROLL for (uint row = 0; row < kRowsPerItem; ++row) {
    vec2 total = subgroupAdd(sums[row]);
    if (subgroupElect()) reduce_slots[row * kLocalSize + gl_SubgroupID] = total;
    sums[row] = vec2(0);
  }
  barrier();
  for (uint i = 0; i < gl_NumSubgroups; ++i) {
    UNROLL for (uint row = 0; row < kRowsPerItem; ++row) sums[row] += reduce_slots[row * kLocalSize + i];
  }
}

#else

uint slot_of(uint row, uint of_member) {
  return row * kLocalSize + (HAS(kInterleaved) ? of_member * kTeams + team : team * kTeamSize + of_member);
}

// A tree of at most two wide levels, since barriers cost more than additions.
void sum_over_team() {
  if (!kTeamUsesBarriers) return;
  UNROLL for (uint row = 0; row < kRowsPerItem; ++row) reduce_slots[slot_of(row, member)] = sums[row];
  barrier();
  if (kGatherers < kTeamSize) {
    if (member < kGatherers) {
      UNROLL for (uint row = 0; row < kRowsPerItem; ++row) {
        UNROLL for (uint i = kGatherers; i < kTeamSize; i += kGatherers) {
          sums[row] += reduce_slots[slot_of(row, member + i)];
        }
        reduce_slots[slot_of(row, member)] = sums[row];
      }
    }
    barrier();
  }
  UNROLL for (uint row = 0; row < kRowsPerItem; ++row) {
    sums[row] = reduce_slots[slot_of(row, 0)];
    UNROLL for (uint i = 1; i < kGatherers; ++i) sums[row] += reduce_slots[slot_of(row, i)];
  }
}

#endif

// Whether any team that must stay in step with this one wants another round of sums. If so, the slots of
// this round are free again.
bool another_round(bool wanted, uint round) {
#if SUBGROUPS == 2
  // Also where all lanes agree: in a loop that it cannot prove uniform, a compiler makes shuffles slow.
  if (kTeams == 1 || !kTeamUsesBarriers) wanted = subgroupAny(wanted);
#endif
  if (!kTeamUsesBarriers) return wanted;
  if (kTeams == 1) {
    if (wanted) barrier();
    return wanted;
  }
  if (wanted) votes[round] = true;
  barrier();
  return votes[round];
}
