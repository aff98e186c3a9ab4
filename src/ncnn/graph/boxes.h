// The layers that take a part of a blob, repeat it, or join several. Sizes are as in meanings.h.
#pragma once

#include "ncnn/graph/meanings.h"
#include "program/program.h"

namespace vknorm::plugin {

/// A box within a blob.
struct Box {
  Dims start;
  Dims sizes;
};

/// Whether a Crop has the one form that `box_of` knows: starts and ends, as in NumPy.
bool has_starts_and_ends(const Node& crop);

/// Part number `part` of a blob of these sizes: a Slice's top, a Crop's result, or one of a GLU's halves.
Result<Box> box_of(const Node& node, const Dims& sizes, int part);

/// Where each input of a Concat or a Padding lies in its result.
Result<std::vector<Box>> places_of_inputs(const Node& node, std::span<const BlobShape> inputs);

/// Whether a call can fill this Padding's borders: they lie around h and w, and all channels have the same.
bool pads_images(const Node& padding);

/// The sizes of a Padding's result.
Dims padded_sizes(const Node& padding, Dims sizes);

/// What a call needs to fill the borders of a Padding's `result`, or why it cannot.
Result<Borders> borders_of(const Node& padding, const BlobShape& result);

/// How often a Tile repeats a blob of this rank along each axis of its result, which may have more.
Result<Dims> repeats_of(const Node& tile, int rank);

/// `sizes`, with axes of 1 before them up to that rank.
Dims with_rank(const Dims& sizes, int rank);

}  // namespace vknorm::plugin
