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

// Over aligned runs of `lanes` lanes.
vec2 subgroup_sum(vec2 value, uint lanes) {
  UNROLL for (uint bit = 0; bit < 7; ++bit) {
    if ((1u << bit) >= lanes) continue;
    if (HAS(kCentered)) value.x += subgroupShuffleXor(value.x, 1u << bit);
    value.y += subgroupShuffleXor(value.y, 1u << bit);
  }
  return value;
}

void sum_over_team() {
  UNROLL for (uint row = 0; row < kRowsPerItem; ++row) {
    sums[row] = subgroup_sum(sums[row], min(kTeamSize, kSubgroupSize));
  }
  if (!kTeamUsesBarriers) return;

  const uint subgroups = kLocalSize / kSubgroupSize;
  const uint team_subgroups = kTeamSize / kSubgroupSize;
  if (gl_SubgroupInvocationID == 0) {
    UNROLL for (uint row = 0; row < kRowsPerItem; ++row) {
      reduce_slots[row * subgroups + gl_SubgroupID] = sums[row];
    }
  }
  barrier();
  // kGatherers lanes each add up their share of the slots, and shuffles finish.
  uint gatherer = gl_SubgroupInvocationID % kGatherers;
  UNROLL for (uint row = 0; row < kRowsPerItem; ++row) {
    uint first = row * subgroups + team * team_subgroups + gatherer;
    vec2 total = reduce_slots[first];
    UNROLL for (uint i = kGatherers; i < team_subgroups; i += kGatherers) {
      if (i + kGatherers <= team_subgroups || i + gatherer < team_subgroups) total += reduce_slots[first + i];
    }
    sums[row] = subgroup_sum(total, kGatherers);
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
  if (!kTeamUsesBarriers) {
#if SUBGROUPS == 2
    if (kTeamSize > 1) return subgroupOr(uint(wanted)) != 0;
#endif
    return wanted;
  }
  if (kTeams == 1) {
    if (wanted) barrier();
    return wanted;
  }
  if (wanted) votes[round] = true;
  barrier();
  return votes[round];
}
