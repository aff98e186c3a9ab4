#pragma once

#include <random>
#include <span>
#include <vector>

#include <net.h>

namespace vknorm::compare {

/// Uniform in [low, high), and the same on every platform.
void fill_random(std::span<float> values, float low, float high, std::mt19937& random);

/// The contents of a .bin file for `net`, which has had only load_param. It is spent afterwards. Each array
/// is scaled to its place in its layer, so that activations neither die out nor leave fp16's range.
std::vector<unsigned char> random_weights(ncnn::Net& net, unsigned seed);

}  // namespace vknorm::compare
