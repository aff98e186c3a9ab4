// GRN's second pass, in which a workgroup turns the partials of a sample into a factor for each channel: its
// root mean square over the mean of them all. The planner has scaled eps to match.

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
  uint share = thread_index() & (sharers - 1);
  uint own = thread_index() / sharers;
  uint merged = quantity(kMergedOffset) + batch * channels;
  vec2 sums[4];
  sums[0] = vec2(0);
  ROLLED for (uint first = 0; first < channels; first += kLocalSize / sharers) {
    uint row = batch * channels + min(first + own, channels - 1);
    vec2 total = vec2(0);
    vec2 lost = vec2(0);
    ROLLED for (uint tile = share; tile < quantity(kTileCount); tile += sharers) {
      vec4 partial =
          uintBitsToFloat(read_partial(quantity(kPartialsOffset) + row * quantity(kTileCount) + tile));
      gather_partial(partial.xyz, partial.w / float(quantity(kRowLength)), 0, total, lost);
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
    float root = uintBitsToFloat(live_partials[kPartialsBinding].data[merged + channel].z);
    write_partial(merged + channel, uvec4(0, 0, floatBitsToUint(root / divisor), 0));
  }
}
