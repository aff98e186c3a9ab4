// The summaries of tiles, in scratch memory.
//
// A partial is the summary and the count of one row of one tile, at row * tile count + tile. A group is one
// row or, with kChannelRows, several consecutive ones; either way its partials are consecutive. After them
// come the merged summaries, one entry a row, or else a single read's notes, one entry a tile.

layout(constant_id = kPartialsBindingId) const uint kPartialsBinding = 0;
layout(constant_id = kKeptPartialsId) const uint kKeptPartials = 0;  // by each thread of a single read

#define SCRATCH_WORD(entry, word) written32[kPartialsBinding].data[4 * (entry) + (word)]

// What the clear pass writes. It is a NaN that partial_bits never gives, so each word shows by itself whether
// it has been published.
const uint kUnpublished = 0xffffffffu;

// A pass that only reads partials lets them come through the cache, which matters when all threads read one
// entry.
uvec4 read_partial(uint index) {
  if (kPass == kApplyPass || kPass == kPremergedPass) return read128[kPartialsBinding].data[index];
  if (kPass != kSingleReadPass) return written128[kPartialsBinding].data[index];
  uvec4 bits;
  UNROLL for (uint word = 0; word < 4; ++word) bits[word] = ATOMIC_LOAD(SCRATCH_WORD(index, word));
  return bits;
}

void write_partial(uint index, uvec4 bits) {
  if (kPass == kSingleReadPass) {
    UNROLL for (uint word = 0; word < 4; ++word) ATOMIC_STORE(SCRATCH_WORD(index, word), bits[word]);
  } else {
    written128[kPartialsBinding].data[index] = bits;
  }
}

uint group_of_channel(uint channel) {
  return divide(channel, quantity(kGroupChannels), quantity(kGroupMagic));
}

uint groups_per_sample() {
  return group_of_channel(quantity(kSampleChannels) - 1) + 1;
}

// The channel and the sample.
uvec2 place_of_row(uint row) {
  uint batch = divide(row, quantity(kSampleChannels), quantity(kSampleMagic));
  return uvec2(row - batch * quantity(kSampleChannels), batch);
}

// The first row of a group, and how many it has. `sample_row` is the first of its sample.
uvec2 rows_from(uint sample_row, uint channel) {
  return uvec2(sample_row + channel, min(quantity(kGroupChannels), quantity(kSampleChannels) - channel));
}

uvec2 rows_of_group(uint group) {
  if (!HAS(kChannelRows)) return uvec2(group, 1);
  return rows_from(group / groups_per_sample() * quantity(kSampleChannels),
                   group % groups_per_sample() * quantity(kGroupChannels));
}

// The same for the group that this row belongs to.
uvec2 rows_beside(uint row) {
  if (!HAS(kChannelRows)) return uvec2(row, 1);
  uint channel = place_of_row(row).x;
  return rows_from(row - channel, group_of_channel(channel) * quantity(kGroupChannels));
}

// `lane` need not be a constant.
float lane_of(vec4 value, uint lane) {
  return lane < 2 ? (lane == 0 ? value.x : value.y) : (lane == 2 ? value.z : value.w);
}

uvec4 partial_bits(Summary summary, uint lane, uint count) {
  vec4 partial =
      vec4(lane_of(summary.shift, lane), lane_of(summary.first, lane), lane_of(summary.second, lane), count);
  return min(floatBitsToUint(partial), kUnpublished - 1);
}

uint partial_of(Tile tile, uint lane) {
  return quantity(kPartialsOffset) + (tile.row + lane) * quantity(kTileCount) + tile.index;
}

// The threads that write an item's partials. In small kernels four threads write one each, since one store
// compiles faster than four.
const uint kPartialWriters =
    HAS(kRollsRounds) && kPass != kSingleReadPass && kTeamSize >= kRowsPerItem ? kRowsPerItem : 1;

void write_partials(Tile tile, Summary summary) {
  UNROLL for (uint row = 0; row < kRowsPerItem; row += kPartialWriters) {
    uint lane = row + member_index() % kPartialWriters;
    write_partial(partial_of(tile, lane), partial_bits(summary, lane, tile_positions(tile)));
  }
}

// The partials that one thread merges: from `first` to `end`, share_stride() apart. If the item has four
// rows, each fourth thread works for the row in `lane`.
struct Share {
  uint lane;
  uint first;
  uint end;
  float weight;                  // of one element in the group's means
  uvec4 kept[kMaxKeptPartials];  // loaded early: the first one, or in a single read all of them
};

uint share_stride() {
  return team_size() / kRowsPerItem;
}

Share share_of_rows(uvec2 rows) {
  uint first = quantity(kPartialsOffset) + rows.x * quantity(kTileCount);
  Share share;
  share.lane = member_index() % kRowsPerItem;
  share.first = first + member_index() / kRowsPerItem;
  share.end = first + rows.y * quantity(kTileCount);
  share.weight = 1.0 / float(rows.y * quantity(kRowLength));
  if (kPass != kSingleReadPass) share.kept[0] = read_partial(min(share.first, share.end - 1));
  return share;
}

Share share_of_tile(Tile tile) {
  return share_of_rows(rows_beside(tile.row + member_index() % kRowsPerItem));
}

void write_merged(uvec2 rows, Summary summary) {
  ROLLED for (uint row = member_index(); row < rows.y; row += team_size())
      write_partial(quantity(kMergedOffset) + rows.x + row, partial_bits(summary, 0, 0));
}

Summary read_merged(Tile tile) {
  Summary summary;
  UNROLL for (uint lane = 0; lane < 4; ++lane) {
    vec4 merged = uintBitsToFloat(read_partial(quantity(kMergedOffset) + tile.row + lane % kRowsPerItem));
    summary.shift[lane] = merged.x;
    summary.first[lane] = merged.y;
    summary.second[lane] = merged.z;
  }
  return summary;
}
