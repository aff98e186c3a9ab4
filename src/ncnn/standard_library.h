// ncnn's API hands out std::vectors, so the plugin must have been built with the same ones.
#pragma once

#include <cstdint>
#include <cstdlib>

#include <net.h>

namespace vknorm::plugin {

/// Whether ours are larger, as in a Debug build by MSVC that uses a Release ncnn.dll. The linker refuses that
/// mixture only for a static library. Two vectors that are neighbours in a net then seem to overlap.
inline bool has_larger_vectors_than(const ncnn::Net& net) {
  const intptr_t apart = reinterpret_cast<intptr_t>(&net.layers()) - reinterpret_cast<intptr_t>(&net.blobs());
  // NOLINTNEXTLINE(bugprone-sizeof-container): the size of the vector itself is meant.
  return std::abs(apart) < static_cast<intptr_t>(sizeof net.blobs());
}

}  // namespace vknorm::plugin
