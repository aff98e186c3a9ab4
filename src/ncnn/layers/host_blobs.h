// An Extractor has two tables of blobs, one on the host and one on the GPU. A layer on the CPU prefers the
// first, and one on the GPU the second. So a layer that the plugin has moved to the GPU must see the host's
// table, or it would miss a Mat that the program feeds over a blob that is already on the GPU.
//
// ncnn has no API for that. But the Option that it hands a layer without a feature mask is a member of the
// Extractor's private state, and the table lies just before it.
#pragma once

#include <cstddef>
#include <cstring>

#include <net.h>

namespace vknorm::plugin {

/// How that private state begins.
struct ExtractorState {
  const ncnn::Net* net;
  std::vector<ncnn::Mat> host_blobs;
  ncnn::Option opt;
};

/// Whether this release of ncnn has that layout. If not, no layer is moved.
inline bool can_reach_host_blobs(const ncnn::Net& net) {
  ncnn::PoolAllocator marker;
  ncnn::Extractor extractor = net.create_extractor();
  extractor.set_blob_allocator(&marker);
  struct {
    const void* vtable;
    const ExtractorState* state;
  } members = {};
  if (sizeof members != sizeof extractor) return false;
  std::memcpy(&members, static_cast<const void*>(&extractor), sizeof members);
  return members.state->net == &net && members.state->host_blobs.size() == net.blobs().size() &&
         members.state->opt.blob_allocator == &marker;
}

/// The table of the Extractor that has handed `opt` to a layer of `net`, or null if none has.
inline std::vector<ncnn::Mat>* host_blobs(const ncnn::Net& net, const ncnn::Option& opt) {
  const char* start = reinterpret_cast<const char*>(&opt) - offsetof(ExtractorState, opt);
  auto* state = reinterpret_cast<ExtractorState*>(const_cast<char*>(start));
  return state->net == &net ? &state->host_blobs : nullptr;
}

}  // namespace vknorm::plugin
