// GRN's second pass, in which a workgroup turns the partials of a sample into a factor for each channel: its
// root mean square over the mean of them all. The planner has scaled eps to match.

// The loads that a thread has in flight. A sample has only one workgroup, so their latency sets its time.
const uint kPooledAtOnce = 4;

shared float pooled[kLocalSize];

// Over `width` neighbouring threads, a power of two.
float pooled_sum(float value, uint width) {
  ROLLED for (uint distance = 1; distance < width; distance *= 2) {
    pooled[thread_index()] = value;
    barrier();
    value += pooled[thread_index() ^ distance];
    barrier();
  }
  return value;
}

void pool_sample(uint batch) {
  uint channels = quantity(kSampleChannels);
  uint sharers = quantity(kPushedGatherers);  // of a channel
  uint tiles = quantity(kTileCount);
  uint share = thread_index() & (sharers - 1);
  uint own = thread_index() / sharers;
  uint merged = quantity(kMergedOffset) + batch * channels;
  vec2 sums[4];
  sums[0] = vec2(0);
  ROLLED for (uint first = 0; first < channels; first += kLocalSize / sharers) {
    uint row = batch * channels + min(first + own, channels - 1);
    vec2 total = vec2(0);
    vec2 lost = vec2(0);
    ROLLED for (uint tile = share; tile < tiles; tile += kPooledAtOnce * sharers) {
      UNROLL for (uint k = 0; k < kPooledAtOnce; ++k) {
        uint own_tile = tile + k * sharers;
        vec4 partial =
            uintBitsToFloat(read_partial(quantity(kPartialsOffset) + row * tiles + min(own_tile, tiles - 1)));
        partial.z = own_tile < tiles ? partial.z : 0;
        gather_partial(partial.xyz, partial.w / float(quantity(kRowLength)), 0, total, lost);
      }
    }
    float root = sqrt(pooled_sum(total.y, sharers));
    if (share == 0 && first + own < channels) {
      write_partial(merged + first + own, uvec4(floatBitsToUint(root)));
      sums[0].y += root;
    }
  }
  sum_over_team(sums);
  float divisor = sums[0].y / float(channels) + eps();
  ROLLED for (uint channel = share == 0 ? own : channels; channel < channels;
              channel += kLocalSize / sharers) {
    float root = uintBitsToFloat(read_partial(merged + channel).z);
    write_partial(merged + channel, uvec4(0, 0, floatBitsToUint(root / divisor), 0));
  }
}

// Two levels of additions, since barriers cost more than those.
float sum_over_workgroup(float value) {
  const uint adders = 16;
  pooled[thread_index()] = value;
  barrier();
  if (thread_index() < adders) {
    UNROLL for (uint i = adders; i < kLocalSize; i += adders) value += pooled[thread_index() + i];
    pooled[thread_index()] = value;
  }
  barrier();
  value = pooled[0];
  UNROLL for (uint i = 1; i < adders; ++i) value += pooled[i];
  return value;
}

// A small tensor goes without that pass: each workgroup adds up the channels of its sample for itself. Each
// channel is then one tile.
Summary pool_for_tile(Tile tile) {
  uint channels = quantity(kSampleChannels);
  uint first = quantity(kPartialsOffset) + place_of_row(tile.row).y * channels;
  vec4 own;
  UNROLL for (uint lane = 0; lane < 4; ++lane) own[lane] =
      uintBitsToFloat(read_partial(partial_of(tile, lane % kRowsPerItem)).z);
  float sum = 0;
  const uint at_once = 8;
  ROLLED for (uint channel = thread_index(); channel < channels; channel += at_once * kLocalSize) {
    UNROLL for (uint k = 0; k < at_once; ++k) {
      uint other = channel + k * kLocalSize;
      float root = sqrt(uintBitsToFloat(read_partial(first + min(other, channels - 1)).z));
      sum += other < channels ? root : 0;
    }
  }
  return Summary(vec4(0), vec4(0), sqrt(own) / (sum_over_workgroup(sum) / float(channels) + eps()));
}
