// The largest magnitude, in second.

const float kLargestInt8 = 127;

Summary largest_gather(Summary gathered, vec4 value, bvec4 counted) {
  return Summary(gathered.shift, gathered.first, larger(gathered.second, mix(vec4(0), abs(value), counted)));
}

// What scales a block to int8. If the block is so small that this would overflow, it becomes zeros.
vec4 int8_factor(vec4 largest) {
  return mix(kLargestInt8 / largest, vec4(0), lessThan(largest, vec4(1e-36)));
}
