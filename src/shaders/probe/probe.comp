// Each thread writes down what the kernels' subgroup operations tell it (probe/answers.cpp judges that).
// There is no barrier and no loop that depends on them, so wrong answers cannot hang the device.
#version 450
#extension GL_GOOGLE_include_directive : require

#include "../common/launch.glsl"
#include "probe_constants.h"

layout(binding = 0) buffer Records {
  uint words[];
};

void main() {
  uint record = gl_LocalInvocationID.x * kProbeRecordWords;
  uint question = words[record + kProbeQuestion];
  vec2 sums = subgroupAdd(vec2(1, question));

  words[record + kProbeSubgroup] = gl_SubgroupID;
  words[record + kProbeLane] = gl_SubgroupInvocationID;
  words[record + kProbeSubgroups] = gl_NumSubgroups;
  words[record + kProbeElected] = uint(subgroupElect());
  words[record + kProbeLiveLanes] = uint(sums.x);
  words[record + kProbeSum] = uint(sums.y);
#if SUBGROUPS == 2
  uint votes = 0;
  UNROLL for (uint bit = 0; bit < kProbeVoteCount; ++bit) {
    votes |= uint(subgroupAny((~question & ((2u << bit) - 1)) == 0)) << bit;
  }
  words[record + kProbeVotes] = votes;
  uint next_lane = (gl_SubgroupInvocationID + 1) % kSubgroupSize;
  words[record + kProbeNextLane] = uint(subgroupShuffle(float(question), next_lane));
  UNROLL for (uint bit = 0; bit < kProbeShuffles; ++bit) {
    if ((1u << bit) >= kSubgroupSize) continue;
    words[record + kProbeFirstShuffle + bit] = uint(subgroupShuffleXor(float(question), 1u << bit));
  }
#endif
}
