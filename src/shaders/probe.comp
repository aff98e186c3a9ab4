// Each thread writes down what the kernels' subgroup operations tell it (probe/answers.cpp judges that).
// There is no barrier and no loop that depends on them, so wrong answers cannot hang the device.
#version 450
#extension GL_GOOGLE_include_directive : require

#include "launch.glsl"
#include "probe_constants.h"

layout(binding = 0) buffer Records {
  uint words[];
};

void main() {
  uint record = (p.first_item + gl_LocalInvocationID.x) * kProbeRecordWords;
  uint question = words[record + kProbeQuestion];
  vec2 sums = subgroupAdd(vec2(1, question));

  words[record + kProbeSubgroup] = gl_SubgroupID;
  words[record + kProbeLane] = gl_SubgroupInvocationID;
  words[record + kProbeSubgroups] = gl_NumSubgroups;
  words[record + kProbeElected] = uint(subgroupElect());
  words[record + kProbeLiveLanes] = uint(sums.x);
  words[record + kProbeSum] = uint(sums.y);
  words[record + kProbeOr] = subgroupOr(1u << (question & 31));
#if SUBGROUPS == 2
  UNROLL for (uint bit = 0; bit < kProbeShuffles; ++bit) {
    if ((1u << bit) >= kSubgroupSize) continue;
    words[record + kProbeFirstShuffle + bit] = uint(subgroupShuffleXor(float(question), 1u << bit));
  }
#endif
}
