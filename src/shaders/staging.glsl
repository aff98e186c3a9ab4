// Dense rows of a few elements. A thread takes four of them, which are kQuads whole quads in memory, and
// holds them with a row in each lane. The quads pass through shared memory on their way in and out, so that
// neighbouring threads move neighbouring quads.

const uint kStagedStride = kQuads | 1;  // odd, so that threads use different banks

shared uvec2 staged[kStagedSlots];

void put_staged(uint slot, uvec4 raw, uint type) {
  staged[slot] = raw.xy;
  if (type == kF32) staged[slot + kLocalSize * kStagedStride] = raw.zw;
}

uvec4 get_staged(uint slot, uint type) {
  return uvec4(staged[slot], type == kF32 ? staged[slot + kLocalSize * kStagedStride] : uvec2(0));
}

uint staged_slot(uint quad) {
  return quad + quad / kQuads * (kStagedStride - kQuads);
}

// The workgroup's rows, as if they were one.
struct Span {
  uvec4 outer;
  uint quads;
  uint remainder;  // elements after them, where the tensor ends
};

Span own_span() {
  uint first = p.first_item + workgroup_index() * kLocalSize;
  uint rows = min(min(first + kLocalSize, p.end_item) * 4, p.channel_bound) - first * 4;
  return Span(uvec4(first * 4, 0, 0, 0), rows * kQuads / 4, rows * kQuads % 4);
}

void load_staged_tile() {
  Span span = own_span();
  UNROLL for (uint k = 0; k < kQuads; ++k) {
    held[k] = uvec4(0);
    Site site = Site(span.outer, 4 * thread, 4 * k * kLocalSize, false);
    if (k * kLocalSize + thread < span.quads) held[k] = source_fetch(k, site);
  }
  UNROLL for (uint k = 0; k < kQuads; ++k)
      put_staged(staged_slot(k * kLocalSize + thread), held[k], source_type);
  if (span.remainder != 0 && thread == span.quads % kLocalSize) {
    uint first = row_address(source_view, span.outer) + 4 * span.quads;
    uvec4 elements = uvec4(0);
    UNROLL for (uint i = 0; i < 3; ++i) elements[i] = source_element(first + min(i, span.remainder - 1));
    put_staged(staged_slot(span.quads), raw_from_elements(elements, source_type), source_type);
  }
  barrier();
  UNROLL for (uint quad = 0; quad < kQuads; ++quad) {
    uvec4 bits = floatBitsToUint(widen(get_staged(thread * kStagedStride + quad, source_type), source_type));
    UNROLL for (uint i = 0; i < 4; ++i) held[(4 * quad + i) % kQuads][(4 * quad + i) / kQuads] = bits[i];
  }
}

// Stores `values`. All threads must call it.
void store_staged_tile() {
  UNROLL for (uint quad = 0; quad < kQuads; ++quad) {
    vec4 value;
    UNROLL for (uint i = 0; i < 4; ++i) value[i] = values[(4 * quad + i) % kQuads][(4 * quad + i) / kQuads];
    put_staged(thread * kStagedStride + quad, narrow(value, result_type, false), result_type);
  }
  barrier();
  Span span = own_span();
  UNROLL for (uint k = 0; k < kQuads; ++k) {
    uint quad = k * kLocalSize + thread;
    Site site = Site(span.outer, 4 * thread, 4 * k * kLocalSize, false);
    result_store_raw(k, site, get_staged(staged_slot(quad), result_type), quad < span.quads);
  }
  if (thread < span.remainder) {
    uvec4 elements = elements_from_raw(get_staged(staged_slot(span.quads), result_type), result_type);
    uint address = row_address(result_view, span.outer) + 4 * span.quads + thread;
    result_set_element(address, thread == 0 ? elements.x : (thread == 1 ? elements.y : elements.z));
  }
}
