// The layers that take a part of a blob, repeat it, or join several. Sizes are as in meanings.h.
#pragma once

#include "ncnn/graph/meanings.h"

namespace vknorm::plugin {

/// A box within a blob.
struct Window {
  Dims start;
  Dims sizes;
};

/// Whether a Crop has the one form that `window_of` knows: starts and ends, as in NumPy.
bool has_starts_and_ends(const Node& crop);

/// Part number `part` of a blob of these sizes: a Slice's top, a Crop's result, or one of a GLU's halves.
Result<Window> window_of(const Node& node, const Dims& sizes, int part);

/// Where each input of a Concat lies in its result.
Result<std::vector<Window>> parts_of_concat(const Node& concat, std::span<const BlobShape> inputs);

/// How often a Tile repeats a blob of this rank along each axis of its result, which may have more.
Result<Dims> repeats_of(const Node& tile, int rank);

/// `sizes`, with axes of 1 before them up to that rank.
Dims with_rank(const Dims& sizes, int rank);

}  // namespace vknorm::plugin
