// What ncnn's built-in layers compute. An installed ncnn has no headers for them and Net keeps no parameters,
// so each is asked by running it on a few numbers.
#pragma once

#include <optional>

#include <layer.h>

#include "vknorm/layers.h"

namespace vknorm::plugin {

/// Whether `layer` is ncnn's own layer of this type, and not one that the program put in its place.
bool is_stock(const ncnn::Layer& layer, int type);

/// A BinaryOp that adds two blobs.
bool is_add(const ncnn::Layer& layer);

/// What a Swish, a GELU, or a ReLU without slope computes; nothing for any other layer.
std::optional<Activation> activation_of(const ncnn::Layer& layer);

/// Whether, on a blob of `dims` axes, the Permute `first` makes the slowest axis the fastest, and the Permute
/// `second` restores the order.
bool moves_channels_last_and_back(const ncnn::Layer& first, const ncnn::Layer& second, int dims);

}  // namespace vknorm::plugin
