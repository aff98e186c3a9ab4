// The last steps of a row program, which mix the elements of a block: rotary embedding, rotation and
// quantization.
#pragma once

#include <cstdint>

#include "plan/rows/geometry.h"

namespace vknorm {

/// The positions that one team must hold at once for these steps, which is a power of two; 0 if there are no
/// such steps.
int64_t held_block(const RowProgram& program, int64_t row_length);

/// Whether a rotary embedding is the only such step, and its pairs are the two halves of a row whose length
/// is no power of two. Dealt as usual, they would have to meet in shared memory.
bool can_deal_halves(const RowProgram& program, int64_t row_length);

/// Whether a block or a pair would end within a quad that runs along the row.
bool blocks_cut_quads(const RowProgram& program, int64_t row_length);

/// The bytes of shared memory that these steps need.
int64_t block_shared_bytes(const RowProgram& program, const NormGeometry& geometry, int64_t row_length);

/// Sets the kernel's constants for these steps.
void describe_blocks(const DeviceProfile& profile, const RowProgram& program, const NormGeometry& geometry,
                     Exchange exchange, Pass& pass);

}  // namespace vknorm
