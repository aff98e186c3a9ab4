// From a place in the problem to element addresses.
//
// Every operand is a strided view of one index space: rows, numbered over up to four outer axes, by
// positions, numbered over up to three inner axes; axis 0 is the fastest of each kind. A weight is just a
// view with some strides of 0. Addresses wrap modulo 2^32, and the host folds the start of the bound
// window into the offset, so a dispatch over part of a huge tensor needs no other change.

layout(constant_id = kInnerAxesId) const uint kInnerAxes = 1;
layout(constant_id = kOuterAxesId) const uint kOuterAxes = 1;
layout(constant_id = kFirstBakedId + 0) const uint kBaked0 = 0;
layout(constant_id = kFirstBakedId + 1) const uint kBaked1 = 0;
layout(constant_id = kFirstBakedId + 2) const uint kBaked2 = 0;
layout(constant_id = kFirstBakedId + 3) const uint kBaked3 = 0;
layout(constant_id = kFirstBakedId + 4) const uint kBaked4 = 0;
layout(constant_id = kFirstBakedId + 5) const uint kBaked5 = 0;
layout(constant_id = kFirstBakedId + 6) const uint kBaked6 = 0;
layout(constant_id = kFirstBakedId + 7) const uint kBaked7 = 0;
layout(constant_id = kFirstBakedId + 8) const uint kBaked8 = 0;
layout(constant_id = kFirstBakedId + 9) const uint kBaked9 = 0;
layout(constant_id = kFirstBakedId + 10) const uint kBaked10 = 0;
layout(constant_id = kFirstBakedId + 11) const uint kBaked11 = 0;
layout(constant_id = kFirstBakedId + 12) const uint kBaked12 = 0;
layout(constant_id = kFirstBakedId + 13) const uint kBaked13 = 0;
layout(constant_id = kFirstBakedId + 14) const uint kBaked14 = 0;
layout(constant_id = kFirstBakedId + 15) const uint kBaked15 = 0;
layout(constant_id = kFirstBakedId + 16) const uint kBaked16 = 0;
layout(constant_id = kFirstBakedId + 17) const uint kBaked17 = 0;
layout(constant_id = kFirstBakedId + 18) const uint kBaked18 = 0;
layout(constant_id = kFirstBakedId + 19) const uint kBaked19 = 0;

uint slots[kSlotCount];

void read_slots() {
  slots = uint[](0, 1, p.slot0, p.slot1, p.slot2, p.slot3, p.slot4, p.slot5, p.slot6, p.slot7, p.slot8,
                 p.slot9, p.slot10, p.slot11, p.slot12, p.slot13, p.slot14, p.slot15, kBaked0, kBaked1,
                 kBaked2, kBaked3, kBaked4, kBaked5, kBaked6, kBaked7, kBaked8, kBaked9, kBaked10, kBaked11,
                 kBaked12, kBaked13, kBaked14, kBaked15, kBaked16, kBaked17, kBaked18, kBaked19);
}

#define BYTE(word, index) (((word) >> (8 * (index))) & 255)

// One quad of the index space.
struct Site {
  uvec4 outer;
  uint position;
  bool single;  // only the first lane is an element
};

struct View {
  uint offset;
  uvec4 outer_strides;
  uvec3 inner_strides;
  uint pack_gap;  // added once for every four channels, where groups cut through packs
  bool linear;
};

uvec4 outer_coordinates(uint row) {
  uvec4 outer = uvec4(row, 0, 0, 0);
  if (kOuterAxes > 1) outer.xy = uvec2(outer.x % p.outer_size0, outer.x / p.outer_size0);
  if (kOuterAxes > 2) outer.yz = uvec2(outer.y % p.outer_size1, outer.y / p.outer_size1);
  if (kOuterAxes > 3) outer.zw = uvec2(outer.z % p.outer_size2, outer.z / p.outer_size2);
  return outer;
}

// Exact below 2^31, with magic = ceil(2^(31 + ceil(log2(divisor))) / divisor).
uvec4 divide(uvec4 value, uint divisor, uint magic) {
  uvec4 high, low;
  umulExtended(value * 2, uvec4(magic), high, low);
  return high >> (findMSB(divisor - 1) + 1);
}

// The address of each lane. An access that needs only the first leaves the others to be optimized away.
uvec4 lane_addresses(View view, Site site) {
  const uvec4 lanes = uvec4(0, 1, 2, 3);
  uvec4 row_terms = site.outer * view.outer_strides;
  uvec4 address = uvec4(view.offset + row_terms.x + row_terms.y + row_terms.z + row_terms.w);
  uvec4 position = uvec4(site.position);
  if (kLanes == kAcross) address += lanes * view.outer_strides.x;
  if (kLanes == kAlong) position += lanes;
  if (view.linear) return address + position * view.inner_strides.x;

  uvec4 second = kInnerAxes > 1 ? divide(position, p.inner_size0, p.inner_magic0) : uvec4(0);
  uvec4 first = position - second * p.inner_size0;
  uvec4 third = kInnerAxes > 2 ? divide(second, p.inner_size1, p.inner_magic1) : uvec4(0);
  second -= third * p.inner_size1;
  uvec4 channel = p.channel_bound + site.outer.x * p.group_channels + first;
  return address + first * view.inner_strides.x + second * view.inner_strides.y +
         third * view.inner_strides.z + (channel >> 2) * view.pack_gap;
}
