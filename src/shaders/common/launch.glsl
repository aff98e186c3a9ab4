// What every kernel starts from: extensions, constants, launch geometry and thread numbering.
//
// A module is compiled with SUBGROUPS = 0 (none), 1 (arithmetic) or 2 (also shuffles and votes, for
// subgroups of a known size), and with STORAGE_16BIT = 0 or 1. All else is decided by kernel/specializer.h,
// which also gives the rules that a shader must keep to.

#extension GL_EXT_control_flow_attributes : require
#extension GL_KHR_memory_scope_semantics : require
#if STORAGE_16BIT
#extension GL_EXT_shader_16bit_storage : require
// Comes with 16-bit storage even on Vulkan 1.0; validation layers take the older form for a uniform block.
#pragma use_storage_buffer
#endif
#if SUBGROUPS >= 1
#extension GL_KHR_shader_subgroup_basic : require
#extension GL_KHR_shader_subgroup_arithmetic : require
#endif
#if SUBGROUPS >= 2
#extension GL_KHR_shader_subgroup_shuffle : require
#extension GL_KHR_shader_subgroup_vote : require
#endif

#include "../constants.h"

#define UNROLL [[unroll]]
#define ROLLED [[dont_unroll]]

layout(push_constant) uniform push_block {
  uint pushed[kFirstBaked - kFirstPushed];
};

// All specialization constants, by id.
layout(set = 1, binding = 0) readonly buffer constants_block {
  uint constants[];
};

layout(constant_id = kLocalSizeId) const uint kLocalSize = 1;
layout(constant_id = kSubgroupSizeId) const uint kSubgroupSize = 1;
layout(constant_id = kLanesId) const uint kLanes = 0;
layout(constant_id = kQuadsId) const uint kQuads = 1;  // of one thread
// 1 if a thread's quads come in adjacent twos, so that 16-bit data moves 16 bytes at a time.
layout(constant_id = kPairedId) const uint kPaired = 0;
layout(constant_id = kSlotCountId) const uint kSlotCount = 0;

const uint kQuadPositions = kLanes == kAlong ? 4 : 1;

// Byte `index` of the constants that begin at `first_id`.
uint constant_byte(const uint first_id, const uint index) {
  return (constants[first_id + index / 4] >> (8 * (index % 4))) & 255;
}

uint referenced(const uint reference) {
  if (reference < kFirstPushed) return reference * reference;
  if (reference < kFirstBaked) return pushed[reference - kFirstPushed];
  return constants[kFirstSlotId + kIdsPerSlot * kSlotCount + reference - kFirstBaked];
}

uint quantity(const uint which) {
  return referenced(constant_byte(kQuantitiesId, which));
}

bool has_quirk(const uint quirk) {
  return (constants[kQuirksId] & quirk) != 0;
}

uint first_item() {
  return pushed[kFirstItemWord];
}

uint end_item() {
  return pushed[kEndItemWord];
}

uint workgroup_index() {
  return gl_WorkGroupID.x + gl_NumWorkGroups.x * (gl_WorkGroupID.y + gl_NumWorkGroups.y * gl_WorkGroupID.z);
}

uint thread_index() {
#if SUBGROUPS >= 2
  // Vulkan does not say which invocations form a subgroup, so shuffling kernels number them by subgroup.
  return gl_SubgroupID * kSubgroupSize + gl_SubgroupInvocationID;
#else
  return gl_LocalInvocationID.x;
#endif
}
