// A team is the threads that share a row. This file numbers them, and sums over them. (For a softmax or a
// maximum, "sum" means whatever the reduction's join does.)
//
// Every member gets a sum with the same bits, so members can branch on it together. A team is a power of two
// within a subgroup, or whole subgroups. SUBGROUPS picks how it sums: 2 by shuffles; 1 by subgroup
// arithmetic, with one team a workgroup; 0 in shared memory, the only way in which teams can be interleaved.
//
// A general kernel rounds each team up to a power of two of threads, called seats. The spare ones add zeros,
// so the sums have the same bits as a fitted kernel's. In a general kernel, kTeamSize is the whole workgroup,
// and the team's true size is a push constant.

layout(constant_id = kTeamSizeId) const uint kTeamSize = 1;
layout(constant_id = kSumCellsId) const uint kSumCells = 1;
layout(constant_id = kGatherersId) const uint kGatherers = 0;  // the width of the tree's middle level

// The workgroup is one team, and the kernel is not general.
const bool kOneTeam = ((kLocalSize ^ kTeamSize) | (kNormFlags & kGeneral)) == 0;
const uint kRowsPerItem = kLanes == kAcross ? 4 : 1;

shared vec2 sum_cells[kSumCells];
shared uint votes[kMaxRounds];

uint team_size() {
  return HAS(kGeneral) ? quantity(kPushedTeam) : kTeamSize;
}

uint seat_bits() {
  return uint(findMSB(team_size() - 1) + 1);
}

uint team_seats() {
  return HAS(kGeneral) ? 1u << seat_bits() : kTeamSize;
}

uint over_seats(const uint value) {
  return HAS(kGeneral) ? value >> seat_bits() : value / kTeamSize;
}

uint team_count() {
  return over_seats(kLocalSize);
}

uint gatherers() {
  return HAS(kGeneral) ? quantity(kPushedGatherers) : kGatherers;
}

bool team_uses_barriers() {
  return team_size() > (SUBGROUPS == 2 ? kSubgroupSize : 1);
}

uint team_index() {
  return kOneTeam ? 0 : HAS(kInterleaved) ? thread_index() & (team_count() - 1) : over_seats(thread_index());
}

uint seat_index() {
  if (kOneTeam) return thread_index();
  if (!HAS(kGeneral)) return HAS(kInterleaved) ? thread_index() / team_count() : thread_index() % kTeamSize;
  return HAS(kInterleaved) ? (thread_index() << seat_bits()) / kLocalSize
                           : thread_index() & (team_seats() - 1);
}

// A spare seat gets an index past the end of any row, so that it loads and stores nothing.
uint member_index() {
  return !HAS(kGeneral) ? seat_index() : seat_index() < team_size() ? seat_index() : 1u << 28;
}

// A reduction sums again, in another round, if the mean is large (rounds.glsl). If sums have barriers, all
// teams of a workgroup must take the same rounds, so they vote in shared memory. Mesa 22's lavapipe needs
// that even for a barrier that no thread reaches, as in a general kernel.
bool teams_vote() {
  return HAS(kGeneral) || (!kOneTeam && team_uses_barriers());
}

// The first sum's barrier orders this before any vote.
void clear_votes() {
  if (teams_vote() && reduction_rounds() > 1 && thread_index() < kMaxRounds) votes[thread_index()] = 0;
  if (HAS(kGeneral) && reduction_rounds() > 1) barrier();  // Its sums may have none.
}

// sum_over_team takes both sums of a reduction for each row of the item.
#if SUBGROUPS == 2

vec2 from_lane_xor(vec2 value, uint distance) {
  return vec2(reduction_has_first() ? subgroupShuffleXor(value.x, distance) : 0,
              subgroupShuffleXor(value.y, distance));
}

// Sums over the lanes whose numbers differ only in the bits from `first` up to `end`, both powers of two. In
// a general kernel `end` is pushed, and the constant `most` bounds it.
vec2 subgroup_sum(vec2 value, uint first, uint end, uint most) {
  UNROLL for (uint distance = first; distance < (HAS(kGeneral) ? most : end); distance *= 2) {
    vec2 joined = join(value, from_lane_xor(value, distance));
    value = distance < end ? joined : value;
  }
  return value;
}

// Two lanes each have a part of two sums. The first lane ends up with all of `low`, and the second with all
// of `high`.
vec2 share_out(vec2 low, vec2 high, uint distance) {
  bool second = (gl_SubgroupInvocationID & distance) != 0;
  return join(second ? high : low, from_lane_xor(second ? low : high, distance));
}

// Four rows are first shared out among four lanes, so that they cost little more than one.
void sum_over_team(inout vec2 sums[4]) {
  if (kTeamSize < kRowsPerItem) {
    UNROLL for (uint row = 0; row < kRowsPerItem; ++row) sums[row] =
        subgroup_sum(sums[row], 1, kTeamSize, kTeamSize);
    return;
  }
  uint lane = gl_SubgroupInvocationID;
  vec2 total = sums[0];
  if (kRowsPerItem == 4) total = share_out(share_out(sums[0], sums[1], 1), share_out(sums[2], sums[3], 1), 2);
  total = subgroup_sum(total, kRowsPerItem, min(team_size(), kSubgroupSize), kSubgroupSize);

  if (team_uses_barriers()) {
    if (lane < kRowsPerItem) sum_cells[gl_SubgroupID * kRowsPerItem + lane] = total;
    barrier();
    // The gatherers of a row each add up their share of the cells, and shuffles finish.
    uint team_cells = team_seats() / kSubgroupSize * kRowsPerItem;
    uint step = gatherers() * kRowsPerItem;
    uint own = lane & (step - 1);
    uint first = team_index() * team_cells + own;
    total = sum_cells[first];
    if (HAS(kGeneral)) {
      ROLLED for (uint i = step; i < team_cells; i += step) total = join(total, sum_cells[first + i]);
    } else {
      UNROLL for (uint i = step; i < team_cells; i += step) {
        if (i + step <= team_cells || i + own < team_cells) total = join(total, sum_cells[first + i]);
      }
    }
    total = subgroup_sum(total, kRowsPerItem, step, kGatherers * kRowsPerItem);
  }
  sums[0] = total;
  UNROLL for (uint row = 0; row < 4; ++row) {
    if (kRowsPerItem == 1) continue;
    uint owner = (lane & ~3u) | row;
    sums[row] =
        vec2(reduction_has_first() ? subgroupShuffle(total.x, owner) : 0, subgroupShuffle(total.y, owner));
  }
}

#elif SUBGROUPS == 1

// Trusts nothing about the subgroup size: there may be as many subgroups as threads.
void sum_over_team(inout vec2 sums[4]) {
  UNROLL for (uint row = 0; row < kRowsPerItem; ++row) {
    vec2 total = join_subgroup(sums[row]);
    if (subgroupElect()) sum_cells[row * kLocalSize + gl_SubgroupID] = total;
    sums[row] = nothing_gathered();
  }
  barrier();
  for (uint i = 0; i < gl_NumSubgroups; ++i) {
    UNROLL for (uint row = 0; row < kRowsPerItem; ++row) sums[row] =
        join(sums[row], sum_cells[row * kLocalSize + i]);
  }
}

#else

uint cell_of(uint row, uint seat) {
  uint team = team_index();
  return row * kLocalSize + (HAS(kInterleaved) ? seat * team_count() + team : team * team_seats() + seat);
}

void add_seat(inout vec2 sums[4], uint seat) {
  UNROLL for (uint row = 0; row < kRowsPerItem; ++row) sums[row] =
      join(sums[row], sum_cells[cell_of(row, seat)]);
}

// Adds the cells of the seats first + step, first + 2 * step and so on, up to first + count.
void add_seats(inout vec2 sums[4], uint first, uint step, uint count) {
  if (HAS(kRollsRounds)) {
    ROLLED for (uint i = step; i < count; i += step) add_seat(sums, first + i);
  } else {
    UNROLL for (uint i = step; i < count; i += step) add_seat(sums, first + i);
  }
}

// A tree of at most two wide levels, since barriers cost more than additions.
void sum_over_team(inout vec2 sums[4]) {
  if (kTeamSize == 1) return;
  uint seat = seat_index();
  UNROLL for (uint row = 0; row < kRowsPerItem; ++row) sum_cells[cell_of(row, seat)] = sums[row];
  barrier();
  if (gatherers() < team_size()) {
    if (seat < gatherers()) {
      add_seats(sums, seat, gatherers(), team_seats());
      UNROLL for (uint row = 0; row < kRowsPerItem; ++row) sum_cells[cell_of(row, seat)] = sums[row];
    }
    barrier();
  }
  UNROLL for (uint row = 0; row < kRowsPerItem; ++row) sums[row] = sum_cells[cell_of(row, 0)];
  add_seats(sums, 0, 1, gatherers());
}

#endif

// Returns whether this team, or any that shares its barriers, wants another round of sums. If so, the shared
// cells of this round are free again. Each round must pass a different `vote`.
bool another_round(bool wanted, uint vote) {
#if SUBGROUPS == 2
  // All lanes agree already. But in a loop that it cannot prove uniform, a compiler makes shuffles slow.
  if (!teams_vote()) wanted = subgroupAny(wanted);
#endif
  if (!teams_vote()) {
    if (team_uses_barriers() && wanted) barrier();
    return wanted;
  }
  if (wanted) atomicOr(votes[vote], 1);
  barrier();
  return votes[vote] != 0;
}
