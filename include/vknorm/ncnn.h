// The plugin for stock ncnn (link vknorm::ncnn). <vknorm/ncnn_c_api.h> has the same for ncnn's C API.
#pragma once

#include <string>
#include <vector>

#include <net.h>

namespace vknorm {

struct NcnnOptions {
  /// False trusts the driver's subgroup operations without checking them in load_model. NVIDIA's always are.
  bool probe = true;
};

/// Makes `net` run LayerNorm, RMSNorm, GroupNorm and InstanceNorm with vknorm, and adds the layer type FWHT.
/// A type for which the program registers a layer of its own, earlier or later, stays the program's.
/// Call it before load_param. Returns 0, or logs the cause and returns -1, as ncnn's own functions do.
int register_layers(ncnn::Net& net, const NcnnOptions& options = {});

/// Gives the GPUs that a file of `vknorm tune` is for its launch settings, in every model that is loaded from
/// now on. An empty path brings the built-in ones back. Returns 0, or logs why the file is refused and
/// returns -1.
int use_tuning_file(const std::string& path);

/// Layers that now run as one.
struct Fusion {
  std::vector<int> layers;  ///< Into Net::layers(), in the order in which they ran.
  std::string pattern;      ///< Such as "Add+LayerNorm" or "GroupNorm+Swish".
};

/// Lets each norm on the GPU absorb an add before it, a Permute on either side, and a Swish, GELU or ReLU
/// after it. Call it between load_param and load_model, on a net that register_layers has seen.
///
/// A fusion no longer computes the blobs between its layers. If the program feeds or extracts such a blob,
/// name it in `keep`, and nothing is fused across it. The net's own outputs are always kept.
std::vector<Fusion> fuse_layers(ncnn::Net& net, const std::vector<std::string>& keep = {});

/// The same, with `keep` as indices into Net::blobs(). The blobs of a binary .param file have no names.
std::vector<Fusion> fuse_layers_by_index(ncnn::Net& net, const std::vector<int>& keep);

}  // namespace vknorm
