// The state of an ncnn::Extractor: which blobs it has, on the host and on the GPU.
//
// A layer that does the work of several must know whether the app has fed a blob between them, and must
// have its inputs computed only if it has not. ncnn has no API for either. But the Option that it hands a
// layer without a feature mask is a member of the Extractor's private state, so the rest of that can be
// reached.
//
// This file is all that depends on that layout. load_param checks it, and fuses nothing if it differs.
#pragma once

#include <cstddef>
#include <cstring>
#include <new>

#include "ncnn/layers/gpu_layer.h"

namespace vknorm::plugin {

/// Mirrors ExtractorPrivate in ncnn's net.cpp. None is ever constructed.
struct Extraction {
  /// Mirrors ncnn::Extractor.
  struct Handle {
    const void* vtable;
    Extraction* state;
  };

  static Extraction& of(const ncnn::Extractor& extractor) {
    Handle handle = {};
    std::memcpy(&handle, static_cast<const void*>(&extractor), sizeof handle);
    return *handle.state;
  }

  /// Whether this release of ncnn has that layout. The net is on the GPU.
  static bool is_within_reach(const ncnn::Net& net) {
    ncnn::PoolAllocator marker;
    ncnn::Extractor extractor = net.create_extractor();
    extractor.set_blob_allocator(&marker);
    if (sizeof(Handle) != sizeof extractor) return false;
    const Extraction& state = of(extractor);
    return state.net == &net && state.host.size() == net.blobs().size() &&
           state.opt.blob_allocator == &marker && state.gpu.size() == net.blobs().size();
  }

  /// The one that has handed `opt` to a layer of `net`, or null if none has.
  static Extraction* behind(const ncnn::Net& net, const ncnn::Option& opt) {
    const char* start = reinterpret_cast<const char*>(&opt) - offsetof(Extraction, opt);
    auto* state = reinterpret_cast<Extraction*>(const_cast<char*>(start));
    return state->net == &net ? state : nullptr;
  }

  /// Calls Extractor::extract, so that ncnn computes a blob and puts it into a table.
  int extract(int blob, auto&&... arguments) {
    const Handle handle = {nullptr, this};
    alignas(Handle) std::byte extractor[sizeof handle];
    std::memcpy(extractor, &handle, sizeof handle);
    return std::launder(reinterpret_cast<ncnn::Extractor*>(extractor))->extract(blob, arguments...);
  }

  bool has(int blob) const { return gpu[blob].dims != 0 || host[blob].dims != 0; }

  /// Whether the app has asked only for VkMats so far. To extract a Mat, ncnn first fills in the host's
  /// allocator. An app that sets its own allocator, or turns that off, leaves no way to tell.
  bool has_extracted_only_vkmats() const {
    return opt.use_local_pool_allocator && opt.blob_allocator == nullptr;
  }

  const ncnn::Net* net;
  HostBlobs host;  ///< A layer on the CPU prefers this table,
  ncnn::Option opt;
  std::array<ncnn::VkAllocator*, 2> local_allocators;
  GpuBlobs gpu;  ///< and one on the GPU this one.
};

}  // namespace vknorm::plugin
