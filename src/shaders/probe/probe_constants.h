// The numbers that the subgroup probe and its judge agree on. This file is both C++ and GLSL.
#ifndef VKNORM_SHADERS_PROBE_CONSTANTS_H
#define VKNORM_SHADERS_PROBE_CONSTANTS_H

#ifdef __cplusplus
namespace vknorm::shader {
using uint = unsigned;
#endif

// Each thread has a record of words. The host fills in the question, and the thread the rest.
const uint kProbeQuestion = 0;  // a whole number, small enough that any sum of them is exact as a float
const uint kProbeSubgroup = 1;
const uint kProbeLane = 2;
const uint kProbeSubgroups = 3;
const uint kProbeElected = 4;
const uint kProbeLiveLanes = 5;
const uint kProbeSum = 6;
const uint kProbeVotes = 7;     // whether any question is odd, and whether any has each of the next bits too
const uint kProbeNextLane = 8;  // the question of the next lane, or of the first
const uint kProbeFirstShuffle = 9;  // the question of the lane whose number differs in bit 0, 1, ...
const uint kProbeShuffles = 7;
const uint kProbeVoteCount = 8;
const uint kProbeRecordWords = kProbeFirstShuffle + kProbeShuffles;

#ifdef __cplusplus
}  // namespace vknorm::shader
#endif

#endif
