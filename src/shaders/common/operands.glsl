// Reads and writes the operand in a slot, whatever its type and layout.

// A binding that the dispatch writes is always used through `written`, which the specializer declares
// Aliased. A compiler must then keep its loads and stores in order.
// clang-format off
#define BUFFERS(qualifiers, type, block, name) \
  layout(binding = 0) qualifiers buffer block { type data[]; } name[16]
BUFFERS(readonly restrict, uvec4, read128_block, read128);
BUFFERS(readonly restrict, uvec2, read64_block, read64);
BUFFERS(readonly restrict, uint, read32_block, read32);
BUFFERS(layout(std430), uvec4, written128_block, written128);
BUFFERS(layout(std430), uvec2, written64_block, written64);
BUFFERS(layout(std430), uint, written32_block, written32);
#if STORAGE_16BIT
BUFFERS(readonly restrict, uint16_t, read16_block, read16);
BUFFERS(layout(std430), uint16_t, written16_block, written16);
#endif
// clang-format on

#define AT(buffers, slot, address) buffers[field(slot, kBindingField)].data[address]
#define READ(type, read, written, slot, address) \
  (field(slot, kWrittenField) != 0 ? type(AT(written, slot, address)) : type(AT(read, slot, address)))
#define ATOMIC_LOAD(word) atomicLoad(word, gl_ScopeDevice, 0, gl_SemanticsRelaxed)
#define ATOMIC_STORE(word, bits) atomicStore(word, bits, gl_ScopeDevice, 0, gl_SemanticsRelaxed)

uint type_of(const uint slot) {
  return field(slot, kTypeField);
}

uint read_element(const uint slot, const uint address) {
  if (type_of(slot) == kF32) return READ(uint, read32, written32, slot, address);
#if STORAGE_16BIT
  return READ(uint, read16, written16, slot, address);
#else
  // In place, another thread may be writing the other half of the word.
  uint word = field(slot, kWrittenField) != 0 ? ATOMIC_LOAD(AT(written32, slot, address >> 1))
                                              : AT(read32, slot, address >> 1);
  return (word >> ((address & 1) * 16)) & 0xffffu;
#endif
}

uvec4 read_vector(const uint slot, const uint vector) {
  return READ(uvec4, read128, written128, slot, vector);
}

// The site's first element.
uint fetch_one(const uint slot, const Site site) {
  return read_element(slot, element_address(slot, site, 0));
}

// The quad as it is stored.
uvec4 fetch(const uint slot, const Site site) {
  uint access = field(slot, kAccessField);
  if (access == kSplat || site.single) return raw_from_elements(uvec4(fetch_one(slot, site)), type_of(slot));
  if (access == kTwoSplats) {
    uint first = fetch_one(slot, site);
    uint last = read_element(slot, element_address(slot, site, 3));
    uint run = quantity(kInnerSize) - inner_coordinates(site.position + site.ahead + 4 * site.second).x;
    return raw_from_elements(uvec4(first, run > 1 ? first : last, run > 2 ? first : last, last),
                             type_of(slot));
  }
  if (access == kScalars || access == kStrided) {
    uvec4 elements;
    UNROLL for (uint lane = 0; lane < 4; ++lane) elements[lane] =
        read_element(slot, element_address(slot, site, lane));
    return raw_from_elements(elements, type_of(slot));
  }
  uint vector = vector_address(slot, site, 0);
  if (access != kPair && type_of(slot) != kF32)
    return uvec4(READ(uvec2, read64, written64, slot, vector), 0, 0);
  uvec4 words = read_vector(slot, vector);
  if (access == kPair) return uvec4(site.second != 0 ? words.zw : words.xy, 0, 0);
  if (access != kShifted) return words;
  uint phase = row_address(slot, site.outer) + site.position;
  return shift_words(words, read_vector(slot, vector_address(slot, site, 3)), phase);
}

vec4 load(const uint slot, const Site site) {
  return widen(fetch(slot, site), type_of(slot));
}

void write_element(const uint slot, const uint address, const uint bits) {
  if (type_of(slot) == kF32) {
    AT(written32, slot, address) = bits;
    return;
  }
#if STORAGE_16BIT
  if (type_of(slot) != kI8) {
    AT(written16, slot, address) = uint16_t(bits);
    return;
  }
#endif
  // The rest of the word may be another thread's, or not ours at all.
  const uint width = type_of(slot) == kI8 ? 8 : 16;
  uint word = address / (32 / width);
  uint shift = address % (32 / width) * width;
  atomicAnd(AT(written32, slot, word), ~(((1u << width) - 1) << shift));
  atomicOr(AT(written32, slot, word), bits << shift);
}

// Does nothing unless the site is real. A pair is stored with its second quad, and `previous` is its first.
void store_raw(const uint slot, const Site site, const uvec4 raw, const uvec4 previous) {
  uint access = field(slot, kAccessField);
  if (access == kAbsent || (access == kPair && !site.single && site.second == 0)) return;
  uint vector = vector_address(slot, site, 0);
  if (site.real) {
    if (access == kScalars || access == kStrided || site.single) {
      uvec4 elements = elements_from_raw(raw, type_of(slot));
      UNROLL for (uint lane = 0; lane < (site.single ? 1 : 4); ++lane) {
        write_element(slot, element_address(slot, site, lane), elements[lane]);
      }
    } else if (access == kPair || type_of(slot) == kF32) {
      AT(written128, slot, vector) = access == kPair ? uvec4(previous.xy, raw.xy) : raw;
    } else if (type_of(slot) == kI8) {
      AT(written32, slot, vector) = raw.x;
    } else {
      AT(written64, slot, vector) = raw.xy;
    }
  }
}

void store(const uint slot, const Site site, const vec4 value, const vec4 previous, const bool ties_to_even) {
  store_raw(slot, site, narrow(value, type_of(slot), ties_to_even),
            narrow(previous, type_of(slot), ties_to_even));
}
