// What every kernel starts from: extensions, push constants, launch geometry and thread numbering.
//
// A module is compiled with SUBGROUPS = 0 (none), 1 (arithmetic) or 2 (also shuffles and votes, for
// subgroups of a known size), and with STORAGE_16BIT = 0 or 1. Everything else is specialization.

#extension GL_EXT_control_flow_attributes : require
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

#include "constants.h"

#define UNROLL [[unroll]]
#define ROLLED [[dont_unroll]]

// Mirrors PushConstants in plan/pass.h. ncnn needs this block's name, and scalars only.
layout(push_constant) uniform parameter {
  uint first_item;  // this dispatch does the items from here
  uint end_item;    // up to here, which is below 2^31
  uint row_length;
  uint tile_count, tile_magic;  // of a row
  float factor;                 // a norm's eps, or a transform's scale
  uint partials_offset;
  uint merged_offset;
  uint group_channels;
  uint channel_bound;  // the channels with kChannelRows, the rows with kStaged, else the first channel
  uint inner_size0, inner_size1;
  uint inner_magic0, inner_magic1;
  uint outer_size0, outer_size1, outer_size2;
  uint outer_magic0;
  uint slot0, slot1, slot2, slot3, slot4, slot5, slot6, slot7;
  uint slot8, slot9, slot10, slot11, slot12, slot13;
}
p;

layout(constant_id = kLocalSizeId) const uint kLocalSize = 1;
layout(constant_id = kSubgroupSizeId) const uint kSubgroupSize = 1;
layout(constant_id = kLanesId) const uint kLanes = 0;
layout(constant_id = kQuadsId) const uint kQuads = 1;  // of one thread
// 1 if a thread's quads come in adjacent twos, so that 16-bit data moves 16 bytes at a time.
layout(constant_id = kPairedId) const uint kPaired = 0;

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
