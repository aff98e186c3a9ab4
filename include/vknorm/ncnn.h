// The plugin for stock ncnn (link vknorm::ncnn). <vknorm/ncnn_c_api.h> has the same for ncnn's C API.
// This header is C++11, so that a program keeps the standard that it has.
#pragma once

#include <cstdio>
#include <memory>
#include <string>
#include <vector>

#include <datareader.h>
#include <net.h>

namespace vknorm {

struct LoadOptions {
  /// Blobs at which fusions end. The layers beside them stay on the processor where stock ncnn runs them.
  std::vector<std::string> keep = {};
  std::vector<int> keep_indices = {};  ///< The same, into Net::blobs(). A binary .param file has no names.

  /// What to leave to ncnn, by its name in a fusion: a layer type such as "Softmax" or "ExpandDims", a chain
  /// such as "[RMSNorm]", or a neighbour before or after a norm, such as "Permute+" or "+RotaryEmbed".
  std::vector<std::string> disable = {};

  std::string tuning_file = {};  ///< Of `vknorm tune`, for this net alone.
  bool probe = true;             ///< As in NcnnOptions.
};

/// Each takes the place of the member of Net that has its name, and returns what that would. It loads the
/// .param file, finds the norms in it however they are spelled, and fuses each with its neighbours. A type
/// for which the program has registered a layer of its own stays the program's.
///
/// A failure is logged. Options that do not fit the net are one, and leave it empty.
int load_param(ncnn::Net& net, const ncnn::DataReader& reader, const LoadOptions& options = {});
int load_param_mem(ncnn::Net& net, const char* text, const LoadOptions& options = {});
int load_param_bin(ncnn::Net& net, const ncnn::DataReader& reader, const LoadOptions& options = {});
size_t load_param(ncnn::Net& net, const unsigned char* bytes, const LoadOptions& options = {});
#if NCNN_STDIO
int load_param(ncnn::Net& net, const char* path, const LoadOptions& options = {});
int load_param(ncnn::Net& net, std::FILE* file, const LoadOptions& options = {});
int load_param_bin(ncnn::Net& net, const char* path, const LoadOptions& options = {});
int load_param_bin(ncnn::Net& net, std::FILE* file, const LoadOptions& options = {});
#ifdef _WIN32
int load_param(ncnn::Net& net, const wchar_t* path, const LoadOptions& options = {});
int load_param_bin(ncnn::Net& net, const wchar_t* path, const LoadOptions& options = {});
#endif
#endif
#if NCNN_PLATFORM_API && __ANDROID_API__ >= 9
int load_param(ncnn::Net& net, AAsset* asset, const LoadOptions& options = {});
int load_param(ncnn::Net& net, AAssetManager* assets, const char* path, const LoadOptions& options = {});
int load_param_bin(ncnn::Net& net, AAsset* asset, const LoadOptions& options = {});
int load_param_bin(ncnn::Net& net, AAssetManager* assets, const char* path, const LoadOptions& options = {});
#endif

/// Layers that now run as one.
struct Fusion {
  std::vector<int> layers;  ///< Into Net::layers(), in the order in which they ran.
  std::string pattern;      ///< Such as "Add+LayerNorm" or "GroupNorm+Swish".
};

/// A fusion, and what became of it in the latest inference. Before the first, both strings are empty.
struct FusionReport : Fusion {
  std::string ran_as = {};  ///< The part of `pattern` that ran as one call, if any did.
  std::string reason = {};  ///< Why that was not all of it.
};

/// A norm, or what looks like one, that is left to its own layers. A layer with a parameter that vknorm does
/// not know is listed too.
struct LeftNorm {
  int layer;  ///< Into Net::layers(); of a chain, the last.
  std::string kind;
  std::string reason;
};

struct Report {
  std::vector<FusionReport> fusions;  ///< Each has a norm.
  std::vector<LeftNorm> left;
  /// The layers that no longer run on the CPU, such as ExpandDims and MatMul.
  std::vector<int> moved_to_gpu;
  std::vector<FusionReport> runs;  ///< The fusions of light layers that have no norm.
  std::vector<int> on_cpu;         ///< The layers that still run there, or did so in the latest inference.
};

/// What load_param has done to `net`. A net on the CPU is not changed.
Report report_fusions(const ncnn::Net& net);

/// The same as lines of text, with like fusions counted.
std::string describe_fusions(const ncnn::Net& net);

namespace plugin {
class GatheredStatistics;
}

/// Lets the tiles of one image share the statistics of the net's norms that span pixels, such as GroupNorm,
/// so that no seams show between them. The statistics stay on the GPU. Each image needs an object of its own.
///
/// The object must outlive the extractions that use it, and its copies share its statistics. Any number of
/// threads may apply it at once, but none while one gathers. After an extraction has failed to gather,
/// discard it.
class TileStatistics {
 public:
  /// For a net that vknorm::load_param has loaded.
  explicit TileStatistics(const ncnn::Net& net);

  /// The extractor's norms will merge the statistics of their inputs into those gathered so far, weighed by
  /// their numbers of pixels. This and `apply` return 0, or log the cause and return -1.
  int gather(ncnn::Extractor& extractor);

  /// The extractor's norms will use the gathered statistics in place of their input's own.
  int apply(ncnn::Extractor& extractor) const;

 private:
  std::shared_ptr<plugin::GatheredStatistics> state_;
};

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

}  // namespace vknorm
