// Rotary embedding of the quads that a workgroup holds, numbered as in butterflies.glsl.
//
// The two elements of a pair are kRopeDistance apart: 1, or half the last axis. The tables are viewed as if
// they had the input's last axis, and are read at the position that has the pair's number there.

layout(constant_id = kRopeDistanceId) const uint kRopeDistance = 0;  // 0 for no embedding
layout(constant_id = kLastAxisId) const uint kLastAxis = 1;

const uint kPartnerQuads = kRopeDistance / kQuadPositions;  // 0 if a quad holds whole pairs

uint rope_byte(const uint which) {
  return constant_byte(kRopeId, which);
}

uint position_of(const Site site) {
  return site.position + site.ahead + site.second * kQuadPositions;
}

// Where a thread holds both quads of each pair, how far apart their numbers are; otherwise 0.
uint own_partner_distance() {
  if (HAS(kDealsHalves)) return kQuads / 2;
  uint found = 0;
  UNROLL for (uint bit = 1; bit < kQuads; bit *= 2) {
    if (quad_part(bit, window_after(0)) == kPartnerQuads) found = bit;
  }
  return found;
}

// The number of the quad's partner if the thread holds that, and otherwise its own.
uint own_partner(const uint k) {
  const uint distance = own_partner_distance();
  if (distance == 0) return k;
  return k / distance % 2 != 0 ? k - distance : k + distance;
}

bool is_second_of_pair(const Tile tile, const uint k) {
  if (own_partner_distance() != 0) return own_partner(k) < k;
  return (position_of(entry_site(tile, k)) / kRopeDistance & 1) != 0;
}

void fetch_partners(Tile tile, vec4 values[kQuads], out vec4 partners[kQuads]) {
  UNROLL for (uint k = 0; k < kQuads; ++k) {
    partners[k] = kPartnerQuads == 0 ? values[k].yxwz : values[own_partner(k)];
#if SUBGROUPS >= 2
    if (rope_byte(kRopeRouteByte) == kByShuffles)
      partners[k] = subgroupShuffleXor(values[k], kPartnerQuads >> kPaired);
#endif
  }
  if (rope_byte(kRopeRouteByte) != kBySharedMemory) return;
  UNROLL for (uint lane = 0; lane < 4; ++lane) {
    share_lane(values, window_after(0), lane);
    UNROLL for (uint k = 0; k < kQuads; ++k) {
      uint index = thread_part(window_after(0)) | quad_part(k, window_after(0));
      if (entry_site(tile, k).real)
        index = is_second_of_pair(tile, k) ? index - kPartnerQuads : index + kPartnerQuads;
      partners[k][lane] = shared_lane(shared_place(index));
    }
  }
}

vec4 load_table(const uint slot, const Tile tile, const uint k) {
  if (rope_byte(kRopeWideByte) != 0) return load(slot, entry_site(tile, k));
  // Partners then share their loads.
  if (kRopeDistance > 1 && own_partner_distance() != 0)
    return load(slot, entry_site(tile, min(k, own_partner(k))));
  uint position = position_of(entry_site(tile, k));
  position -= kRopeDistance == 1           ? (position % kLastAxis + 1) / 2
              : is_second_of_pair(tile, k) ? kRopeDistance
                                           : 0;
  if (kPartnerQuads != 0) return load(slot, Site(tile.outer, position, 0, 0, kLanes == kSingle, true));
  return vec4(load(slot, Site(tile.outer, position, 0, 0, true, true)).xx,
              load(slot, Site(tile.outer, position, 1, 0, true, true)).xx);
}

// All threads must call it.
void embed_positions(Tile tile, inout vec4 values[kQuads]) {
  vec4 partners[kQuads];
  fetch_partners(tile, values, partners);
  UNROLL for (uint k = 0; k < kQuads; ++k) {
    // Loaded all at once, the tables would not fit the registers of a small GPU.
    tile.lap += late_zero(values[(k + kQuads - 1) % kQuads].w);
    vec4 turned = partners[k] * load_table(rope_byte(kRopeSinByte), tile, k);
    turned = kPartnerQuads == 0 ? turned * vec4(-1, 1, -1, 1) : is_second_of_pair(tile, k) ? turned : -turned;
    values[k] = fma(values[k], load_table(rope_byte(kRopeCosByte), tile, k), turned);
  }
}
