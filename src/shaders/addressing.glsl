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
  slots = uint[](0, 1, 4, p.slot0, p.slot1, p.slot2, p.slot3, p.slot4, p.slot5, p.slot6, p.slot7, p.slot8,
                 p.slot9, p.slot10, p.slot11, p.slot12, p.slot13, kBaked0, kBaked1, kBaked2, kBaked3, kBaked4,
                 kBaked5, kBaked6, kBaked7, kBaked8, kBaked9, kBaked10, kBaked11, kBaked12, kBaked13,
                 kBaked14, kBaked15, kBaked16, kBaked17, kBaked18, kBaked19);
}

#define BYTE(word, index) (((word) >> (8 * (index))) & 255)

// One quad of the index space.
struct Site {
  uvec4 outer;
  uint position;
  uint step;    // further positions, known at compile time, so that a thread's quads share one address
  bool single;  // only the first lane is an element
};

struct View {
  uint offset;
  uvec4 outer_strides;
  uvec3 inner_strides;
  uint pack_gap;  // added once for every four channels, where groups cut through packs
};

// Exact below 2^31, with magic = ceil(2^(31 + ceil(log2(divisor))) / divisor).
uint divide(uint value, uint divisor, uint magic) {
  uint high, low;
  umulExtended(value * 2, magic, high, low);
  return high >> (findMSB(divisor - 1) + 1);
}

uvec4 outer_coordinates(uint row) {
  uvec4 outer = uvec4(row, 0, 0, 0);
  if (kOuterAxes > 1) {
    outer.y = divide(row, p.outer_size0, p.outer_magic0);
    outer.x -= outer.y * p.outer_size0;
  }
  if (kOuterAxes > 2) outer.yz = uvec2(outer.y % p.outer_size1, outer.y / p.outer_size1);
  if (kOuterAxes > 3) outer.zw = uvec2(outer.z % p.outer_size2, outer.z / p.outer_size2);
  return outer;
}

uint row_address(View view, uvec4 outer) {
  uint address = view.offset + outer.x * view.outer_strides.x;
  // Statistics by group use two axes, whatever the rows do.
  address += outer.y * view.outer_strides.y;
  if (kOuterAxes > 2) address += outer.z * view.outer_strides.z + outer.w * view.outer_strides.w;
  return address;
}

// From the row's address, in a view that is not linear.
uint distance_to(View view, uvec4 outer, uint position) {
  uint second = kInnerAxes > 1 ? divide(position, p.inner_size0, p.inner_magic0) : 0;
  uint first = position - second * p.inner_size0;
  uint third = kInnerAxes > 2 ? divide(second, p.inner_size1, p.inner_magic1) : 0;
  if (kInnerAxes > 2) second -= third * p.inner_size1;
  uint channel = p.channel_bound + outer.x * p.group_channels + first;
  return first * view.inner_strides.x + second * view.inner_strides.y + third * view.inner_strides.z +
         (channel >> 2) * view.pack_gap;
}
