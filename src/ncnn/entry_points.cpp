// The functions of <vknorm/ncnn.h>, but for the loaders that only make a reader, which are in loaders.cpp.
#include <map>

#include "ncnn/deferring/tiles.h"
#include "ncnn/layers/fwht_layer.h"
#include "ncnn/layers/norm_layer.h"
#include "ncnn/standard_library.h"

namespace vknorm {
namespace {

// Net owns what these return. It deletes some layers without asking a destroyer, so none is registered. Nor
// does it free the one pointer that a creator gets, so the options are template arguments.
template <int kKind, bool kProbe>
ncnn::Layer* create_norm(void* net) {
  return new plugin::NormLayer(kKind, {static_cast<const ncnn::Net*>(net), kProbe});
}

template <bool kProbe>
ncnn::Layer* create_fwht(void* net) {
  return new plugin::FwhtLayer({static_cast<const ncnn::Net*>(net), kProbe});
}

enum class Norms { all, those_that_ncnn_lacks };

/// Registers the FWHT and those norms, unless the app has its own.
template <bool kProbe>
bool add_creators(ncnn::Net& net, Norms norms) {
  namespace type = ncnn::LayerType;
  const auto add = [&](const char* name, ncnn::layer_creator_func creator) {
    const int custom = net.custom_layer_to_index(name);
    const int built_in = ncnn::layer_to_index(name);
    const bool is_there =
        custom >= 0 || (built_in >= 0 && std::unique_ptr<ncnn::Layer>(ncnn::create_layer_naive(built_in)));
    if (norms == Norms::those_that_ncnn_lacks && is_there) return true;
    const int index = custom >= 0 ? custom | type::CustomBit : built_in;
    return (index >= 0 && plugin::has_own_layer(net, index)) ||
           net.register_custom_layer(name, creator, nullptr, &net) == 0;
  };
  return add("LayerNorm", create_norm<type::LayerNorm, kProbe>) &&
         add("RMSNorm", create_norm<type::RMSNorm, kProbe>) &&
         add("GroupNorm", create_norm<type::GroupNorm, kProbe>) &&
         add("InstanceNorm", create_norm<type::InstanceNorm, kProbe>) && add("FWHT", create_fwht<kProbe>);
}

bool add_creators(ncnn::Net& net, Norms norms, bool probe) {
  return probe ? add_creators<true>(net, norms) : add_creators<false>(net, norms);
}

bool can_be_disabled(std::string name) {
  if (name == "Run" || std::ranges::count(plugin::kChainKinds, name, &plugin::ChainKind::name) != 0)
    return true;
  const bool is_neighbour = name.starts_with('+') != name.ends_with('+');
  if (is_neighbour) name.erase(name.find('+'), 1);
  if (is_neighbour && (name == "Add" || name == "Mul")) return true;
  const int type = ncnn::layer_to_index(name.c_str());
  return plugin::find_known_type(type) != nullptr && !(is_neighbour && plugin::is_norm_layer(type));
}

/// A line for each pattern and outcome, with its count.
std::string count_fusions(const std::vector<FusionReport>& reports, const char* kind) {
  std::map<std::string, int> counts;
  for (const FusionReport& fusion : reports) {
    const std::string ran_as = fusion.ran_as.empty() ? "ncnn's layers" : fusion.ran_as;
    ++counts[fusion.reason.empty() ? fusion.pattern
                                   : concat(ran_as, ", not ", fusion.pattern, ": ", fusion.reason)];
  }
  std::string text;
  for (const auto& [fusion, count] : counts) text += concat(count, " ", kind, fusion, "\n");
  return text;
}

Status fuse_loaded(ncnn::Net& net, const plugin::Transcript& transcript, const LoadOptions& options) {
  std::vector<int> keep = options.keep_indices;
  for (const int blob : keep) {
    if (blob < 0 || blob >= std::ssize(net.blobs())) return invalid("the net has no blob ", blob, " to keep");
  }
  for (const std::string& name : options.keep) {
    const auto blob = std::ranges::find(net.blobs(), name, &ncnn::Blob::name);
    if (name.empty() || blob == net.blobs().end())
      return invalid("the net has no blob ", name, " to keep; for a binary .param, use keep_indices");
    keep.push_back(static_cast<int>(blob - net.blobs().begin()));
  }
  // On the CPU a fusion would save nothing. In older releases, an int8 layer moves the whole net there.
  if (!net.opt.use_vulkan_compute || net.vulkan_device() == nullptr) return {};
  plugin::Registration registration = {&net, options.probe};
  if (!options.tuning_file.empty()) {
    VKNORM_LET(loaded,
               load_tuning_file(options.tuning_file, plugin::profile_of(net.vulkan_device()->info, {})));
    registration.tuning = std::make_shared<const Tuning>(loaded);
  }

  const plugin::Disabled disabled(options.disable.begin(), options.disable.end());
  plugin::install(net, plugin::lift(net, transcript, keep, disabled, registration), disabled, registration);
  return {};
}

int refuse_to_load(ncnn::Net& net, const std::string& cause) {
  net.clear();
  return plugin::refuse("load_param failed: " + cause);
}

/// Logs why not.
bool can_read(const ncnn::Net& net) {
  if (!plugin::has_larger_vectors_than(net)) return true;
  plugin::log_error("this program's std::vector is not ncnn's. With MSVC, a Debug build needs a Debug ncnn");
  return false;
}

enum class Encoding { text, binary };

int load(ncnn::Net& net, const ncnn::DataReader& reader, Encoding encoding, const LoadOptions& options) {
  if (!can_read(net)) return -1;
  if (!net.layers().empty()) net.clear();
  for (const std::string& name : options.disable) {
    if (!can_be_disabled(name))
      return refuse_to_load(net, "there is no pattern or layer '" + name + "' to disable");
  }
  // The other norms are replaced after the load, since ncnn logs each built-in type that is registered.
  add_creators(net, Norms::those_that_ncnn_lacks, options.probe);
  const plugin::Transcript transcript(reader);
  const int code = encoding == Encoding::text ? net.load_param(transcript) : net.load_param_bin(transcript);
  // Older releases carry on after a layer has refused its parameters, and fail in load_model.
  if (code != 0 || std::ranges::count(net.layers(), nullptr) != 0) return code;
  const Status status = fuse_loaded(net, transcript, options);
  return status.ok() ? 0 : refuse_to_load(net, status.message());
}

}  // namespace

int load_param(ncnn::Net& net, const ncnn::DataReader& reader, const LoadOptions& options) {
  return load(net, reader, Encoding::text, options);
}

int load_param_bin(ncnn::Net& net, const ncnn::DataReader& reader, const LoadOptions& options) {
  return load(net, reader, Encoding::binary, options);
}

Report report_fusions(const ncnn::Net& net) {
  return can_read(net) ? plugin::report_on(net) : Report();
}

std::string describe_fusions(const ncnn::Net& net) {
  const Report report = report_fusions(net);
  std::string text = count_fusions(report.fusions, "") + count_fusions(report.runs, "run of ");
  std::map<std::string, int> moved;
  for (const int index : report.moved_to_gpu) {
    const int type = net.layers()[index]->typeindex;
    const bool is_view = type == ncnn::LayerType::ExpandDims || type == ncnn::LayerType::Squeeze;
    ++moved[is_view ? "ExpandDims or Squeeze" : plugin::name_of_type(type)];
  }
  for (const auto& [type, count] : moved) text += concat(count, " ", type, " on the GPU\n");
  // A binary .param has no names.
  const auto name_of = [&](int index) {
    const std::string& name = net.layers()[index]->name;
    return name.empty() ? std::to_string(index) : name;
  };
  for (const LeftNorm& norm : report.left)
    text += concat("left ", norm.kind, " ", name_of(norm.layer), ": ", norm.reason, "\n");
  for (const int index : report.on_cpu) {
    const std::string& type = net.layers()[index]->type;
    text += concat("on the CPU: ", type, type.empty() ? "" : " ", name_of(index), "\n");
  }
  return text;
}

TileStatistics::TileStatistics(const ncnn::Net& net)
    : state_(std::make_shared<plugin::GatheredStatistics>(net)) {}

int TileStatistics::gather(ncnn::Extractor& extractor) {
  return state_->attach(extractor, plugin::GatheredStatistics::kGather);
}

int TileStatistics::apply(ncnn::Extractor& extractor) const {
  return state_->attach(extractor, plugin::GatheredStatistics::kApply);
}

int register_layers(ncnn::Net& net, const NcnnOptions& options) {
  if (!can_read(net)) return -1;
  if (!net.layers().empty()) return plugin::refuse("register_layers did nothing: call it before load_param");
  return add_creators(net, Norms::all, options.probe) ? 0 : -1;
}

int use_tuning_file(const std::string& path) {
  const Status status = plugin::set_tuning_file(path);
  return status.ok() ? 0 : plugin::refuse(status.message());
}

}  // namespace vknorm
