// Teams, the threads that share a row, and sums over them.
//
// Every member gets a sum with the same bits, so members can branch on it together. A team is a power of
// two within a subgroup, or whole subgroups. The arithmetic module has one team a workgroup, and only the
// shared-memory module interleaves teams. A team that varies is a power of two, of at most kTeamSize.

layout(constant_id = kTeamSizeId) const uint kTeamSize = 1;
layout(constant_id = kSumCellsId) const uint kSumCells = 1;
layout(constant_id = kGatherersId) const uint kGatherers = 0;  // the width of the tree's middle level

const bool kOneTeam = ((kLocalSize ^ kTeamSize) | (kNormFlags & kTeamVaries)) == 0;
const uint kRowsPerItem = kLanes == kAcross ? 4 : 1;

shared vec2 sum_cells[kSumCells];
shared bool votes[kMaxRounds];

uint team_size() {
  return HAS(kTeamVaries) ? 1u << quantity(kTeamBits) : kTeamSize;
}

uint over_team_size(const uint value) {
  return HAS(kTeamVaries) ? value >> quantity(kTeamBits) : value / kTeamSize;
}

uint team_count() {
  return over_team_size(kLocalSize);
}

bool team_uses_barriers() {
  return team_size() > (SUBGROUPS == 2 ? kSubgroupSize : 1);
}

uint team_index() {
  return kOneTeam ? 0 : HAS(kInterleaved) ? thread_index() & (team_count() - 1) : over_team_size(thread_index());
}

uint member_index() {
  if (kOneTeam) return thread_index();
  if (!HAS(kInterleaved)) return thread_index() - team_index() * team_size();
  return thread_index() * team_size() / kLocalSize;
}

// The first sum's barrier orders this before any vote.
void clear_votes() {
  if (!kOneTeam && team_uses_barriers() && reduction_rounds() > 1 && thread_index() < kMaxRounds)
    votes[thread_index()] = false;
}

// sum_over_team takes both sums of a reduction for each row of the item.
#if SUBGROUPS == 2

vec2 from_lane_xor(vec2 value, uint distance) {
  return vec2(reduction_has_first_sum() ? subgroupShuffleXor(value.x, distance) : 0,
              subgroupShuffleXor(value.y, distance));
}

// Over the lanes whose numbers differ only in the bits from `first` up to `end`, both powers of two.
vec2 subgroup_sum(vec2 value, uint first, uint end) {
  UNROLL for (uint bit = 0; bit < 7; ++bit) {
    if ((1u << bit) < first || (1u << bit) >= kSubgroupSize) continue;
    if ((1u << bit) < end) value += from_lane_xor(value, 1u << bit);
  }
  return value;
}

// Of two lanes that each have both sums, the first gets the total of `low`, and the second that of `high`.
vec2 share_out(vec2 low, vec2 high, uint distance) {
  bool second = (gl_SubgroupInvocationID & distance) != 0;
  return (second ? high : low) + from_lane_xor(second ? low : high, distance);
}

// Four rows are first shared out among four lanes, so that they cost little more than one.
void sum_over_team(inout vec2 sums[4]) {
  if (kTeamSize < kRowsPerItem) {
    UNROLL for (uint row = 0; row < kRowsPerItem; ++row) sums[row] = subgroup_sum(sums[row], 1, kTeamSize);
    return;
  }
  uint lane = gl_SubgroupInvocationID;
  vec2 total = sums[0];
  if (kRowsPerItem == 4) total = share_out(share_out(sums[0], sums[1], 1), share_out(sums[2], sums[3], 1), 2);
  total = subgroup_sum(total, kRowsPerItem, team_size());

  if (team_uses_barriers()) {
    if (lane < kRowsPerItem) sum_cells[gl_SubgroupID * kRowsPerItem + lane] = total;
    barrier();
    // kGatherers lanes a row each add up their share of the cells, and shuffles finish.
    const uint most_cells = kTeamSize / kSubgroupSize * kRowsPerItem;
    const uint step = kGatherers * kRowsPerItem;
    uint cells = team_size() / kSubgroupSize * kRowsPerItem;
    uint first = team_index() * cells + lane % step;
    total = vec2(0);
    UNROLL for (uint i = 0; i < most_cells; i += step) {
      if ((i + step <= most_cells && !HAS(kTeamVaries)) || i + lane % step < cells)
        total = i == 0 ? sum_cells[first] : total + sum_cells[first + i];
    }
    total = subgroup_sum(total, kRowsPerItem, step);
  }
  sums[0] = total;
  UNROLL for (uint row = 0; row < 4; ++row) {
    if (kRowsPerItem == 1) continue;
    uint owner = (lane & ~3u) | row;
    sums[row] = vec2(reduction_has_first_sum() ? subgroupShuffle(total.x, owner) : 0,
                     subgroupShuffle(total.y, owner));
  }
}

#elif SUBGROUPS == 1

// Trusts nothing about the subgroup size: there may be as many subgroups as threads.
void sum_over_team(inout vec2 sums[4]) {
  UNROLL for (uint row = 0; row < kRowsPerItem; ++row) {
    vec2 total = subgroupAdd(sums[row]);
    if (subgroupElect()) sum_cells[row * kLocalSize + gl_SubgroupID] = total;
    sums[row] = vec2(0);
  }
  barrier();
  for (uint i = 0; i < gl_NumSubgroups; ++i) {
    UNROLL for (uint row = 0; row < kRowsPerItem; ++row) sums[row] += sum_cells[row * kLocalSize + i];
  }
}

#else

uint cell_of(uint row, uint of_member) {
  uint team = team_index();
  return row * kLocalSize + (HAS(kInterleaved) ? of_member * team_count() + team : team * team_size() + of_member);
}

// A tree of at most two wide levels, since barriers cost more than additions.
void sum_over_team(inout vec2 sums[4]) {
  if (kTeamSize == 1) return;
  uint member = member_index();
  UNROLL for (uint row = 0; row < kRowsPerItem; ++row) sum_cells[cell_of(row, member)] = sums[row];
  barrier();
  if (kGatherers < team_size()) {
    if (member < kGatherers) {
      UNROLL for (uint row = 0; row < kRowsPerItem; ++row) {
        UNROLL for (uint i = kGatherers; i < kTeamSize; i += kGatherers) {
          if (i < team_size()) sums[row] += sum_cells[cell_of(row, member + i)];
        }
        sum_cells[cell_of(row, member)] = sums[row];
      }
    }
    barrier();
  }
  UNROLL for (uint row = 0; row < kRowsPerItem; ++row) {
    sums[row] = sum_cells[cell_of(row, 0)];
    UNROLL for (uint i = 1; i < kGatherers; ++i) {
      if (i < team_size()) sums[row] += sum_cells[cell_of(row, i)];
    }
  }
}

#endif

// Whether any team that must stay in step with this one wants another round of sums. If so, the cells of
// this round are free again.
bool another_round(bool wanted, uint round) {
#if SUBGROUPS == 2
  // Also where all lanes agree: in a loop that it cannot prove uniform, a compiler makes shuffles slow.
  if (kOneTeam || !team_uses_barriers()) wanted = subgroupAny(wanted);
#endif
  if (team_uses_barriers() && kOneTeam) {
    if (wanted) barrier();
  } else if (team_uses_barriers()) {
    if (wanted) votes[round] = true;
    barrier();
    wanted = votes[round];
  }
  return wanted;
}
