// From a place in the problem to element addresses.
//
// Every operand is a strided view of one index space: rows, numbered over up to four outer axes, by
// positions, numbered over up to four inner axes; axis 0 is the fastest of each kind. A weight is just a
// view with some strides of 0. Addresses wrap modulo 2^32, and the host folds the start of the binding
// into the offset, so a dispatch over part of a huge tensor needs no other change.

layout(constant_id = kInnerAxesId) const uint kInnerAxes = 1;
layout(constant_id = kOuterAxesId) const uint kOuterAxes = 1;

// One quad of the index space.
struct Site {
  uvec4 outer;
  uint position;
  uint ahead;   // further positions, known at compile time, so that a thread's quads share one address
  uint second;  // 1 for the quad after that, in a pair
  bool single;  // only the first lane is an element
  bool real;    // false past the end, where a valid address stands in, so that loads need no branch
};

uint field(const uint slot, const uint which) {
  return constant_byte(kFirstSlotId + kIdsPerSlot * slot, which);
}

uint outer_stride(const uint slot, const uint axis) {
  return referenced(field(slot, kOuterStrideField + axis));
}

uint inner_stride(const uint slot, const uint axis) {
  return referenced(field(slot, kInnerStrideField + axis));
}

// Exact below 2^31, with magic = ceil(2^(31 + ceil(log2(divisor))) / divisor).
uint divide(const uint value, const uint divisor, const uint magic) {
  uint high, low;
  umulExtended(value * 2, magic, high, low);
  return high >> (findMSB(divisor - 1) + 1);
}

uvec4 outer_coordinates(const uint row) {
  uvec4 outer = uvec4(row, 0, 0, 0);
  if (kOuterAxes > 1) {
    outer.y = divide(row, quantity(kOuterSize), quantity(kOuterMagic));
    outer.x -= outer.y * quantity(kOuterSize);
  }
  UNROLL for (uint axis = 2; axis < kOuterAxes; ++axis) {
    outer[axis] = outer[axis - 1] / quantity(kOuterSize + axis - 1);
    outer[axis - 1] %= quantity(kOuterSize + axis - 1);
  }
  return outer;
}

uint row_address(const uint slot, const uvec4 outer) {
  uint address = referenced(field(slot, kOffsetField));
  // Statistics by group use two axes, whatever the rows do.
  UNROLL for (uint axis = 0; axis < max(kOuterAxes, 2); ++axis) address +=
      outer[axis] * outer_stride(slot, axis);
  return address;
}

uvec4 inner_coordinates(const uint position) {
  uvec4 inner = uvec4(position, 0, 0, 0);
  UNROLL for (uint axis = 1; axis < kInnerAxes; ++axis) {
    uint size = quantity(kInnerSize + axis - 1);
    inner[axis] = divide(inner[axis - 1], size, quantity(kInnerMagic + axis - 1));
    inner[axis - 1] -= inner[axis] * size;
  }
  return inner;
}

// The position's distance from the row's address.
uint distance_to(const uint slot, const uvec4 outer, const uint position) {
  if (field(slot, kLinearField) != 0) return position * inner_stride(slot, 0);
  uvec4 inner = inner_coordinates(position);
  uint channel = quantity(kFirstChannel) + outer.x * quantity(kGroupChannels) + inner.x;
  uint distance = (channel >> 2) * referenced(field(slot, kPackGapField));
  UNROLL for (uint axis = 0; axis < kInnerAxes; ++axis) distance += inner[axis] * inner_stride(slot, axis);
  return distance;
}

uint element_address(const uint slot, const Site site, const uint lane) {
  uint address = row_address(slot, site.outer);
  const bool strided = field(slot, kAccessField) == kStrided;
  if (kLanes == kAcross) address += lane * outer_stride(slot, 0);
  if (strided) address += lane * inner_stride(slot, 0);
  uint ahead = site.ahead + site.second * kQuadPositions + (kLanes == kAlong && !strided ? lane : 0);
  return address + distance_to(slot, site.outer, site.position + ahead);
}

// The index of the aligned vector that a lane lies in.
uint vector_address(const uint slot, Site site, const uint lane) {
  bool pair = field(slot, kAccessField) == kPair;
  uint bits = pair ? 3 : 2;
  if (pair) site.second = 0;
  if (field(slot, kLinearField) == 0) return element_address(slot, site, lane) >> bits;
  uint further = ((site.ahead + site.second * kQuadPositions) * inner_stride(slot, 0)) >> bits;
  site.ahead = site.second = 0;
  return (element_address(slot, site, lane) >> bits) + further;
}
