// The statistics of tiles, in scratch memory.
//
// A partial is (shift, correction, variance, count) of one row of one tile, at row * tile_count + tile.
// A group is one row or, with kChannelRows, several consecutive ones; either way its partials are
// consecutive. After them come the merged statistics, one entry a group.

layout(binding = kPartialsBinding) coherent volatile buffer partials_block {
  uvec4 partials[];
};
layout(binding = kPartialsBinding) coherent buffer partial_words_block {
  uint partial_words[];
};
layout(binding = kPartialsBinding) readonly buffer finished_partials_block {
  uvec4 finished_partials[];
};

// What an earlier pass wrote can come through the cache, which matters when all threads read one entry.
uvec4 read_partial(uint index) {
  if (kPass == kSingleReadPass) return partials[index];
  return finished_partials[index];
}

// A NaN that no published word has. Each word thus shows by itself whether it has arrived.
const uint kUnpublished = 0xffffffffu;

// The mean is shift + correction, kept apart because one float cannot place it finely enough among
// values whose spread is tiny. Where lanes are positions, all four hold the same.
struct Moments {
  vec4 shift;
  vec4 correction;
  vec4 variance;
};

uint groups_per_sample() {
  return (p.channel_bound + p.group_channels - 1) / p.group_channels;
}

uint group_of_row(uint row) {
  if (!HAS(kChannelRows)) return row;
  return row / p.channel_bound * groups_per_sample() + row % p.channel_bound / p.group_channels;
}

// The first row of a group, and how many it has.
uvec2 rows_of_group(uint group) {
  if (!HAS(kChannelRows)) return uvec2(group, 1);
  uint channel = group % groups_per_sample() * p.group_channels;
  return uvec2(group / groups_per_sample() * p.channel_bound + channel,
               min(p.group_channels, p.channel_bound - channel));
}

uvec4 partial_bits(Moments moments, uint lane, uint count) {
  vec4 partial = vec4(moments.shift[lane], moments.correction[lane], moments.variance[lane], float(count));
  return min(floatBitsToUint(partial), kUnpublished - 1);
}

uint own_partial(uint lane) {
  return p.partials_offset + (tile.row + lane) * p.tile_count + tile.index;
}

void write_partials(Moments moments) {
  UNROLL for (uint lane = 0; lane < kRowsPerItem; ++lane) {
    partials[own_partial(lane)] = partial_bits(moments, lane, tile_positions());
  }
}

// The partials that one thread merges. The team is divided among the rows of its item.
struct Share {
  uint lane;
  uint first;
  uint end;
  float weight;  // of one element in the group's mean
};

const uint kShareStep = kTeamSize / kRowsPerItem;

Share share;
uvec4 first_partial;  // of the share; kept, since each further look at memory delays the whole group

void take_share(uint group) {
  uvec2 rows = rows_of_group(group);
  uint first = p.partials_offset + rows.x * p.tile_count;
  share = Share(member % kRowsPerItem, first + member / kRowsPerItem, first + rows.y * p.tile_count,
                1.0 / float(rows.y * p.row_length));
}

void load_first_partial() {
  first_partial = read_partial(min(share.first, share.end - 1));
}

void take_share_of_tile() {
  take_share(group_of_row(tile.row + member % kRowsPerItem));
}

Moments read_merged() {
  Moments moments;
  UNROLL for (uint lane = 0; lane < 4; ++lane) {
    if (lane >= kRowsPerItem) {
      moments.shift[lane] = moments.shift.x;
      moments.correction[lane] = moments.correction.x;
      moments.variance[lane] = moments.variance.x;
      continue;
    }
    vec4 merged = uintBitsToFloat(read_partial(p.merged_offset + group_of_row(tile.row + lane)));
    moments.shift[lane] = merged.x;
    moments.correction[lane] = merged.y;
    moments.variance[lane] = merged.z;
  }
  return moments;
}
