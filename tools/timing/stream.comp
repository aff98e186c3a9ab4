// The yardstick, a copy of 16-byte vectors; or, with kFill, the random data that is timed.
#version 450
#extension GL_EXT_control_flow_attributes : require

layout(constant_id = 0) const uint kLoads = 1;
layout(constant_id = 1) const uint kLocalSize = 1;
layout(constant_id = 2) const uint kFill = 0;

layout(binding = 0) readonly buffer source_block {
  uvec4 source[];
};
layout(binding = 1) buffer target_block {
  uvec4 target[];
};

layout(push_constant) uniform parameter {
  uint count;
  uint first_word;
  uint random_bits;
  uint fixed_bits;
}
p;

// Mirrors random_word in arena.cpp.
uvec4 random_words(uint vector) {
  uvec4 word = (p.first_word + 4 * vector + uvec4(1, 2, 3, 4)) * 0x9e3779b1u;
  word = (word ^ (word >> 15)) * 0x85ebca6bu;
  word = (word ^ (word >> 13)) * 0xc2b2ae35u;
  return ((word ^ (word >> 16)) & p.random_bits) | p.fixed_bits;
}

void main() {
  uint workgroup = gl_WorkGroupID.x + gl_NumWorkGroups.x * gl_WorkGroupID.y;
  uint first = workgroup * kLocalSize * kLoads + gl_LocalInvocationID.x;
  uvec4 held[kLoads];
  [[unroll]] for (uint k = 0; k < kLoads; ++k) {
    uint at = min(first + k * kLocalSize, p.count - 1);
    held[k] = kFill != 0 ? random_words(at) : source[at];
  }
  [[unroll]] for (uint k = 0; k < kLoads; ++k) {
    if (first + k * kLocalSize < p.count) target[first + k * kLocalSize] = held[k];
  }
}
