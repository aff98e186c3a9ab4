// Declares one operand. Include it once for each, with these defined:
//   OPERAND        the prefix of what it declares: `weight` gives weight_present, weight_load and so on
//   OPERAND_INDEX  its binding
//   OPERAND_READ   its memory qualifiers, if it is read; undefined for one that is written
// GLSL cannot pass a buffer to a function, hence the textual template.
//
// Every choice here tests a constant first. A driver unrolls the loops over a thread's quads only while their
// bodies look small, and if it does not, the tile moves from registers to memory.

#ifndef OWN
#define PASTE(prefix, name) prefix##_##name
#define EXPAND_AND_PASTE(prefix, name) PASTE(prefix, name)
#define OWN(name) EXPAND_AND_PASTE(OPERAND, name)
#define OPERAND_ID (kFirstOperandId + kIdsPerOperand * OPERAND_INDEX)
#endif

#ifdef OPERAND_READ
#define OPERAND_BUFFER layout(binding = OPERAND_INDEX) OPERAND_READ buffer
#else
#define OPERAND_BUFFER layout(binding = OPERAND_INDEX) buffer
#endif

// clang-format off
OPERAND_BUFFER OWN(block128) { uvec4 OWN(data128)[]; };
OPERAND_BUFFER OWN(block64) { uvec2 OWN(data64)[]; };
OPERAND_BUFFER OWN(block32) { uint OWN(data32)[]; };
#if STORAGE_16BIT
OPERAND_BUFFER OWN(block16) { uint16_t OWN(data16)[]; };
#endif
// clang-format on

layout(constant_id = OPERAND_ID) const uint OWN(format) = 0;
layout(constant_id = OPERAND_ID + 1) const uint OWN(outer) = 0;
layout(constant_id = OPERAND_ID + 2) const uint OWN(inner) = 0;
const uint OWN(access) = BYTE(OWN(format), kAccessByte);
const uint OWN(type) = BYTE(OWN(format), kTypeByte);
const bool OWN(present) = OWN(access) != kAbsent;
const bool OWN(linear) = BYTE(OWN(inner), kLinearByte) != 0;

View OWN(view);
uvec2 OWN(other_half);  // of a pair: loaded ahead, or waiting to be stored

void OWN(open)() {
  OWN(view) = View(slots[BYTE(OWN(format), kOffsetSlotByte)],
                   uvec4(slots[BYTE(OWN(outer), 0)], slots[BYTE(OWN(outer), 1)], slots[BYTE(OWN(outer), 2)],
                         slots[BYTE(OWN(outer), 3)]),
                   uvec3(slots[BYTE(OWN(inner), 0)], slots[BYTE(OWN(inner), 1)], slots[BYTE(OWN(inner), 2)]),
                   slots[BYTE(OWN(format), kPackSlotByte)]);
}

uint OWN(address)(Site site, uint lane) {
  uint address = row_address(OWN(view), site.outer);
  uint position = site.position + site.step;
  if (kLanes == kAcross) address += lane * OWN(view).outer_strides.x;
  if (kLanes == kAlong) position += lane;
  if (OWN(linear)) return address + position * OWN(view).inner_strides.x;
  return address + distance_to(OWN(view), site.outer, position);
}

// The vector that a lane lies in. The site's step is whole vectors, or the second half of a pair.
uint OWN(vector)(Site site, uint lane) {
  const uint bits = OWN(access) == kPair ? 3 : 2;
  if (!OWN(linear)) return OWN(address)(site, lane) >> bits;
  uint further = (site.step * OWN(view).inner_strides.x) >> bits;
  site.step = 0;
  return (OWN(address)(site, lane) >> bits) + further;
}

#ifdef OPERAND_READ

uint OWN(element)(uint address) {
  if (OWN(type) == kF32) return OWN(data32)[address];
#if STORAGE_16BIT
  return uint(OWN(data16)[address]);
#else
  return (OWN(data32)[address >> 1] >> ((address & 1) * 16)) & 0xffffu;
#endif
}

// The thread's quad number k, as stored. Call it for k = 0, 1, 2... in order.
uvec4 OWN(fetch)(uint k, Site site) {
  if (OWN(access) == kSplat || (kHasSingles && site.single)) {
    return raw_from_elements(uvec4(OWN(element)(OWN(address)(site, 0))), OWN(type));
  }
  if (OWN(access) == kScalars) {
    uvec4 elements;
    UNROLL for (uint lane = 0; lane < 4; ++lane) elements[lane] = OWN(element)(OWN(address)(site, lane));
    return raw_from_elements(elements, OWN(type));
  }
  uint vector = OWN(vector)(site, 0);
  if (OWN(access) == kPair) {
    if ((k & 1) != 0) return uvec4(OWN(other_half), 0, 0);
    uvec4 pair = OWN(data128)[vector];
    OWN(other_half) = pair.zw;
    return uvec4(pair.xy, 0, 0);
  }
  if (OWN(access) == kShifted) {
    uint phase = row_address(OWN(view), site.outer) + site.position;
    return shift_words(OWN(data128)[vector], OWN(data128)[OWN(vector)(site, 3)], phase);
  }
  if (OWN(type) == kF32) return OWN(data128)[vector];
  return uvec4(OWN(data64)[vector], 0, 0);
}

// The site's first element (prefetch.glsl).
uint OWN(touch)(Site site) {
  return OWN(element)(OWN(address)(site, 0));
}

vec4 OWN(load)(uint k, Site site) {
  return widen(OWN(fetch)(k, site), OWN(type));
}

#else

void OWN(set_element)(uint address, uint bits) {
  if (OWN(type) == kF32) {
    OWN(data32)[address] = bits;
    return;
  }
#if STORAGE_16BIT
  OWN(data16)[address] = uint16_t(bits);
#else
  // The word's other half may be another thread's, or not ours at all.
  uint shift = (address & 1) * 16;
  atomicAnd(OWN(data32)[address >> 1], ~(0xffffu << shift));
  atomicOr(OWN(data32)[address >> 1], bits << shift);
#endif
}

// Stores the thread's quad number k if `wanted`. Call it for k = 0, 1, 2... in order.
void OWN(store_raw)(uint k, Site site, uvec4 raw, bool wanted) {
  if (OWN(access) == kScalars || (kHasSingles && site.single)) {
    uvec4 elements = elements_from_raw(raw, OWN(type));
    UNROLL for (uint lane = 0; lane < (OWN(access) == kScalars && kLanes != kSingle ? 4 : 1); ++lane) {
      if (wanted && (lane == 0 || !site.single)) OWN(set_element)(OWN(address)(site, lane), elements[lane]);
    }
    return;
  }
  uint vector = OWN(vector)(site, 0);
  if (OWN(access) == kPair) {
    if ((k & 1) != 0 && wanted) OWN(data128)[vector] = uvec4(OWN(other_half), raw.xy);
    OWN(other_half) = raw.xy;
  } else if (OWN(type) == kF32) {
    if (wanted) OWN(data128)[vector] = raw;
  } else {
    if (wanted) OWN(data64)[vector] = raw.xy;
  }
}

void OWN(store)(uint k, Site site, vec4 value, bool wanted) {
  OWN(store_raw)(k, site, narrow(value, OWN(type), OPERAND_INDEX != kOutput || !kNormalizes), wanted);
}

#endif

#undef OPERAND
#undef OPERAND_INDEX
#undef OPERAND_READ
#undef OPERAND_BUFFER
