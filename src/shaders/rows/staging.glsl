// Dense rows of a few elements. A thread takes four of them, which are kQuads whole quads in memory, and
// holds them with a row in each lane. The quads pass through shared memory on their way in and out, so that
// neighbouring threads move neighbouring quads.

const uint kStagedStride = kQuads | 1;  // odd, so that threads use different banks

shared uvec2 staged[kStagedCells];

void put_staged(uint cell, uvec4 raw, uint type) {
  staged[cell] = raw.xy;
  if (type == kF32) staged[cell + kLocalSize * kStagedStride] = raw.zw;
}

uvec4 get_staged(uint cell, uint type) {
  return uvec4(staged[cell], type == kF32 ? staged[cell + kLocalSize * kStagedStride] : uvec2(0));
}

uint staged_cell(uint quad) {
  return quad + quad / kQuads * (kStagedStride - kQuads);
}

// The workgroup's rows, as if they were one.
struct Span {
  uvec4 outer;
  uint quads;
  uint remainder;  // elements after them, where the tensor ends
};

Span own_span() {
  uint first = first_item() + workgroup_index() * kLocalSize;
  uint rows = min(min(first + kLocalSize, end_item()) * 4, quantity(kRowCount)) - first * 4;
  return Span(uvec4(first * 4, 0, 0, 0), rows * kQuads / 4, rows * kQuads % 4);
}

Site staged_site(Span span, uint k) {
  uint thread = thread_index();
  return Site(span.outer, 4 * thread, 4 * k * kLocalSize, 0, false, k * kLocalSize + thread < span.quads);
}

void load_staged_tile(out uvec4 held[kEntries]) {
  uint thread = thread_index();
  Span span = own_span();
  UNROLL for (uint k = 0; k < kQuads; ++k) {
    held[k] = uvec4(0);
    Site site = staged_site(span, k);
    if (site.real) held[k] = fetch(kInput, site);
  }
  UNROLL for (uint k = 0; k < kQuads; ++k)
      put_staged(staged_cell(k * kLocalSize + thread), held[k], type_of(kInput));
  if (span.remainder != 0 && thread == span.quads % kLocalSize) {
    uint first = row_address(kInput, span.outer) + 4 * span.quads;
    uvec4 elements = uvec4(0);
    UNROLL for (uint i = 0; i < 3; ++i) elements[i] =
        read_element(kInput, first + min(i, span.remainder - 1));
    put_staged(staged_cell(span.quads), raw_from_elements(elements, type_of(kInput)), type_of(kInput));
  }
  barrier();
  UNROLL for (uint quad = 0; quad < kQuads; ++quad) {
    uvec4 bits =
        floatBitsToUint(widen(get_staged(thread * kStagedStride + quad, type_of(kInput)), type_of(kInput)));
    UNROLL for (uint i = 0; i < 4; ++i) held[(4 * quad + i) % kQuads][(4 * quad + i) / kQuads] = bits[i];
  }
}

// All threads must call it.
void store_staged_tile(vec4 values[kQuads]) {
  uint thread = thread_index();
  UNROLL for (uint quad = 0; quad < kQuads; ++quad) {
    vec4 value;
    UNROLL for (uint i = 0; i < 4; ++i) value[i] = values[(4 * quad + i) % kQuads][(4 * quad + i) / kQuads];
    put_staged(thread * kStagedStride + quad, narrow(value, type_of(kOutput), false), type_of(kOutput));
  }
  barrier();
  Span span = own_span();
  UNROLL for (uint k = 0; k < kQuads; ++k) {
    uvec4 raw = get_staged(staged_cell(k * kLocalSize + thread), type_of(kOutput));
    store_raw(kOutput, staged_site(span, k), raw, raw);
  }
  if (thread < span.remainder) {
    uvec4 elements =
        elements_from_raw(get_staged(staged_cell(span.quads), type_of(kOutput)), type_of(kOutput));
    uint address = row_address(kOutput, span.outer) + 4 * span.quads + thread;
    write_element(kOutput, address, thread == 0 ? elements.x : (thread == 1 ? elements.y : elements.z));
  }
}
