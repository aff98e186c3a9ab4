// How a single read tells this dispatch's partials from whatever scratch held before, with nothing cleared.
// That saves a dispatch, but slows each tile a little, so large tensors have a clear pass instead.
//
// Each partial has a seal: two words of a hash, and between them a nonce, which is whatever lay there. The
// hash covers the partial and the nonce, so old or half-written words pass with a chance of 2^-63. Every tile
// notes its group's nonces before it publishes. One that then sees all tiles published knows that they all
// have, and changes its own nonce. That voids its seal for the next dispatch, even a resubmitted one.
//
// A tile that went on with a helper's partial cannot do so. Whichever later finds a helper's signature, and
// all owners' too, changes all nonces. The last owner does, provided that a fence keeps a load behind an
// earlier store.

// The hash's first word is word 0. Its second is the signature, which has a place for either writer.
const uint kNonceWord = 1;
const uint kOwnerWord = 2;
const uint kHelperWord = 3;

uint seal_of(uint partial) {
  return partial - quantity(kPartialsOffset) + quantity(kMergedOffset);
}

uint seal_word(uint partial, uint word) {
  return 4 * seal_of(partial) + word;
}

uint read_nonce(uint partial) {
  return !HAS(kSealed) ? 0 : partial_words[kPartialsBinding].data[seal_word(partial, kNonceWord)];
}

void write_seal_word(uint partial, uint word, uint bits) {
  partial_words[kPartialsBinding].data[seal_word(partial, word)] = bits;
}

uvec2 hash_of(uvec4 bits, uint nonce) {
  const uvec4 kOdd = uvec4(0x9e3779b1u, 0x85ebca77u, 0xc2b2ae3du, 0x27d4eb2fu);
  uvec4 mixed = (bits + (nonce + 1) * kOdd.yzwx + kOdd.wxyz) * kOdd;
  mixed ^= mixed >> 15;
  uvec4 first = mixed * kOdd.zwxy;
  uvec4 second = (mixed ^ (mixed >> 11)) * kOdd.wzyx;
  return uvec2((first.x + first.y) + (first.z + first.w), (second.x + second.y) ^ (second.z + second.w));
}

struct Sighting {
  uvec4 bits;
  bool is_published;
  bool by_owner;
  bool by_helper;
};

Sighting look_at(uint partial, uint nonce) {
  uvec4 bits = read_partial(partial);
  if (!HAS(kSealed)) return Sighting(bits, all(notEqual(bits, uvec4(kUnpublished))), true, false);
  uvec4 seal = live_partials[kPartialsBinding].data[seal_of(partial)];
  uvec2 hash = hash_of(bits, nonce);
  bvec2 signers = equal(uvec2(seal[kOwnerWord], seal[kHelperWord]), hash.yy);
  return Sighting(bits, all(bvec2(seal.x == hash.x, any(signers))), signers.x, signers.y);
}

void publish(uint partial, uint nonce, uvec4 bits, bool own) {
  write_partial(partial, bits);
  if (HAS(kSealed)) {
    uvec2 hash = hash_of(bits, nonce);
    write_seal_word(partial, 0, hash.x);
    write_seal_word(partial, own ? kOwnerWord : kHelperWord, hash.y);
  }
  memoryBarrierBuffer();
}
