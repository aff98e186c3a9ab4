// Padding at no pass of its own. The output is the inside of padded images, and a thread that stores a pixel
// near an edge also stores the pixels of the border that come from it:
//
//     reflected    c b | a b c d | c b
//     replicated   a a | a b c d | d d
//     constant     0 0 | a b c d | 0 0     each 0 is stored by the thread of its mirror image

// The description of the borders follows the steps.
uint borders_id() {
  return step_id(kStepsBefore + kStepsAfter);
}

uint border_field(const uint which) {
  return constant_byte(borders_id() + 1, which);
}

uint border_number(const uint which) {
  return referenced(border_field(which));
}

// The border pixels that come from pixel `at` of an axis: the distance to the first, and how many there are.
// `side` is the field with the width of the border before the axis, and the next has the width after it.
uvec2 copies_along(const uint at, const uint size, const uint side) {
  const uint before = border_field(side);
  const uint after = border_field(side + 1);
  uint from_end = size - 1 - at;
  if (border_field(kFillField) == kReplicated)
    return at == 0 && before > 0 ? uvec2(0 - before, before) : uvec2(1, from_end == 0 ? after : 0);
  // A reflection leaves out the pixel at the edge, for which the subtraction wraps around.
  const uint skipped = border_field(kFillField) == kReflected ? 1 : 0;
  return at - skipped < before ? uvec2(skipped - 1 - 2 * at, 1)
                               : uvec2(2 * from_end + 1 - skipped, from_end - skipped < after ? 1 : 0);
}

// `address` is that of a whole pixel of four channels if `is_pixel`, and else that of the element in `lane`.
void store_copies(const uint address, const uvec4 raw, const bool is_pixel, const uint lane) {
  const uint pack = border_field(kPackField);
  uint pitch = border_number(kPitchField);
  uint image_stride = border_number(kImageStrideField);
  uint distance = address - referenced(field(kOutput, kOffsetField));
  uint pixel =
      (distance - divide(distance, image_stride, border_number(kImageMagicField)) * image_stride) / pack;
  uint y = divide(pixel, pitch, border_number(kPitchMagicField));
  uint width = pitch - (border_field(kLeftField) + border_field(kLeftField + 1));
  uvec2 columns = copies_along(pixel - y * pitch, width, kLeftField);
  uvec2 rows = copies_along(y, border_number(kHeightField), kTopField);
  if (columns.y + rows.y != 0) {
    // Row 0 and column 0 are the pixel's own.
    ROLLED for (uint row = 0; row <= rows.y; ++row) {
      ROLLED for (uint column = row == 0 ? 1 : 0; column <= columns.y; ++column) {
        uint down = row == 0 ? 0 : rows.x + row - 1;
        uint target = address + (down * pitch + (column == 0 ? 0 : columns.x + column - 1)) * pack;
        if (!is_pixel) {
          write_element(kOutput, target, elements_from_raw(raw, type_of(kOutput))[lane]);
        } else if (type_of(kOutput) == kF32) {
          AT(written128, kOutput, target >> 2) = raw;
        } else {
          AT(written64, kOutput, target >> 2) = raw.xy;
        }
      }
    }
  }
}

void store_borders(const Site site, const vec4 value) {
  const bool is_constant = border_field(kFillField) == kConstantFill;
  uvec4 raw =
      narrow(is_constant ? vec4(uintBitsToFloat(constants[borders_id()])) : value, type_of(kOutput), false);
  const uint access = field(kOutput, kAccessField);
  const bool is_pixel =
      border_field(kPackField) == 4 && (access == kVector || access == kPair) && !site.single;
  if (site.real) {
    UNROLL for (uint lane = 0; lane < (is_pixel || site.single ? 1 : 4); ++lane)
        store_copies(element_address(kOutput, site, lane), raw, is_pixel, lane);
  }
}
