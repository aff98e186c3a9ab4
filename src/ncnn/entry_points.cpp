// The functions of <vknorm/ncnn.h>.
#include <cstring>
#include <map>

#include "ncnn/fusion/fuse.h"
#include "ncnn/layers/fwht_layer.h"
#include "ncnn/layers/norm_layer.h"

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

template <bool kProbe>
bool add_creators(ncnn::Net& net, const plugin::Disabled& disabled) {
  namespace type = ncnn::LayerType;
  const auto add = [&](const char* name, ncnn::layer_creator_func creator) {
    const int custom = net.custom_layer_to_index(name);
    const int index = custom >= 0 ? custom | type::CustomBit : ncnn::layer_to_index(name);
    return disabled.contains(name) ||
           (index >= 0 && plugin::registrant_of(net, index) == plugin::Registrant::program) ||
           net.register_custom_layer(name, creator, nullptr, &net) == 0;
  };
  return add("LayerNorm", create_norm<type::LayerNorm, kProbe>) &&
         add("RMSNorm", create_norm<type::RMSNorm, kProbe>) &&
         add("GroupNorm", create_norm<type::GroupNorm, kProbe>) &&
         add("InstanceNorm", create_norm<type::InstanceNorm, kProbe>) && add("FWHT", create_fwht<kProbe>);
}

/// Why nothing may be fused, or an empty string.
std::string obstacle(const ncnn::Net& net, const std::vector<int>& keep) {
  if (net.layers().empty() || std::ranges::count(net.layers(), nullptr) != 0) {
    return "call it after load_param has succeeded";
  }
  const auto is_stock_norm = [](const ncnn::Layer* layer) {
    return plugin::NormLayer::is_norm_type(layer->typeindex) && plugin::is_stock(*layer);
  };
  if (std::ranges::none_of(net.layers(), plugin::GpuLayer::from) &&
      std::ranges::any_of(net.layers(), is_stock_norm)) {
    return "call register_layers before load_param";
  }
  for (ncnn::Layer* layer : net.layers()) {
    const plugin::GpuLayer* ours = plugin::GpuLayer::from(layer);
    if (ours != nullptr && ours->backend() != nullptr) return "call it before load_model";
    if (layer->typeindex == plugin::kAppendedType) return "the net has been fused already";
  }
  for (const int blob : keep) {
    if (blob < 0 || blob >= std::ssize(net.blobs())) return "the net has no blob " + std::to_string(blob);
  }
  return {};
}

std::vector<Fusion> fuse_nothing(const std::string& cause) {
  plugin::log_error("fuse_layers did nothing: " + cause);
  return {};
}

bool can_be_disabled(const std::string& name) {
  return name == "ExpandDims" || name == "Squeeze" || plugin::is_norm_layer_name(name) ||
         std::ranges::count(plugin::kChainKinds, name, &plugin::ChainKind::name) != 0 ||
         std::ranges::count(plugin::patterns(), name, plugin::label_of) != 0;
}

/// On the CPU a fusion would save nothing. In older releases, an int8 layer moves the whole net there.
bool is_on_gpu(const ncnn::Net& net) {
  return net.opt.use_vulkan_compute && net.vulkan_device() != nullptr;
}

Status fuse_loaded(ncnn::Net& net, const plugin::Transcript& transcript, const LoadOptions& options,
                   const plugin::Disabled& disabled) {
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
  if (!is_on_gpu(net)) return {};
  std::shared_ptr<const Tuning> tuning;
  if (!options.tuning_file.empty()) {
    VKNORM_LET(loaded,
               load_tuning_file(options.tuning_file, plugin::profile_of(net.vulkan_device()->info, {})));
    tuning = std::make_shared<const Tuning>(loaded);
  }

  std::vector<std::optional<plugin::Attributes>> attributes = transcript.attributes(net);
  const auto source = [&](const ncnn::Layer& /*layer*/, size_t index) {
    return std::move(attributes[index]);
  };
  plugin::fuse(net, plugin::lift(net, source, keep, disabled), disabled, {&net, options.probe}, false);
  for (ncnn::Layer* layer : net.layers()) {
    if (plugin::GpuLayer* ours = plugin::GpuLayer::from(layer)) ours->use_tuning(tuning);
  }
  return {};
}

int refuse_to_load(ncnn::Net& net, const std::string& cause) {
  plugin::log_error("load_param failed: " + cause);
  net.clear();
  return -1;
}

enum class Encoding { text, binary };

int load(ncnn::Net& net, const ncnn::DataReader& reader, Encoding encoding, const LoadOptions& options) {
  if (!net.layers().empty()) net.clear();
  for (const std::string& name : options.disable) {
    if (!can_be_disabled(name))
      return refuse_to_load(net, "there is no pattern or layer '" + name + "' to disable");
    const int type = ncnn::layer_to_index(name.c_str());
    if (type >= 0 && plugin::registrant_of(net, type) == plugin::Registrant::plugin)
      return refuse_to_load(net, "an earlier call has replaced " + name +
                                     ", and ncnn cannot undo that; disable it in a new Net");
  }
  plugin::Disabled disabled(options.disable.begin(), options.disable.end());
  // On the CPU they would only hand their work back, and make ncnn log four lines.
  if (!net.opt.use_vulkan_compute) disabled.insert({"LayerNorm", "RMSNorm", "GroupNorm", "InstanceNorm"});
  if (!(options.probe ? add_creators<true>(net, disabled) : add_creators<false>(net, disabled))) return -1;
  const plugin::Transcript transcript(reader);
  const int code = encoding == Encoding::text ? net.load_param(transcript) : net.load_param_bin(transcript);
  // Older releases carry on after a layer has refused its parameters, and fail in load_model.
  if (code != 0 || std::ranges::count(net.layers(), nullptr) != 0) return code;
  const Status status = fuse_loaded(net, transcript, options, disabled);
  return status.ok() ? 0 : refuse_to_load(net, status.message());
}

#if NCNN_STDIO
int load_file(ncnn::Net& net, const char* path, Encoding encoding, const LoadOptions& options) {
  std::FILE* file = std::fopen(path, "rb");
  if (file == nullptr) {
    plugin::log_error(concat("cannot open ", path, ": ", std::strerror(errno)));
    return -1;
  }
  const int code = load(net, ncnn::DataReaderFromStdio(file), encoding, options);
  std::fclose(file);
  return code;
}
#endif

}  // namespace

int load_param(ncnn::Net& net, const ncnn::DataReader& reader, const LoadOptions& options) {
  return load(net, reader, Encoding::text, options);
}

int load_param_bin(ncnn::Net& net, const ncnn::DataReader& reader, const LoadOptions& options) {
  return load(net, reader, Encoding::binary, options);
}

int load_param_mem(ncnn::Net& net, const char* text, const LoadOptions& options) {
  const auto* next = reinterpret_cast<const unsigned char*>(text);
  return load_param(net, ncnn::DataReaderFromMemory(next), options);
}

size_t load_param(ncnn::Net& net, const unsigned char* bytes, const LoadOptions& options) {
  const unsigned char* next = bytes;
  load_param_bin(net, ncnn::DataReaderFromMemory(next), options);
  return static_cast<size_t>(next - bytes);
}

#if NCNN_STDIO
int load_param(ncnn::Net& net, const char* path, const LoadOptions& options) {
  return load_file(net, path, Encoding::text, options);
}

int load_param_bin(ncnn::Net& net, const char* path, const LoadOptions& options) {
  return load_file(net, path, Encoding::binary, options);
}

int load_param(ncnn::Net& net, std::FILE* file, const LoadOptions& options) {
  return load_param(net, ncnn::DataReaderFromStdio(file), options);
}

int load_param_bin(ncnn::Net& net, std::FILE* file, const LoadOptions& options) {
  return load_param_bin(net, ncnn::DataReaderFromStdio(file), options);
}
#endif

Report report_fusions(const ncnn::Net& net) {
  return plugin::report_on(net);
}

std::string describe_fusions(const ncnn::Net& net) {
  const Report report = report_fusions(net);
  std::map<std::string, int> fusions;
  for (const FusionReport& fusion : report.fusions) {
    const std::string ran_as = fusion.ran_as.empty() ? "ncnn's layers" : fusion.ran_as;
    ++fusions[fusion.reason.empty() ? fusion.pattern
                                    : concat(ran_as, ", not ", fusion.pattern, ": ", fusion.reason)];
  }
  std::string text;
  for (const auto& [fusion, count] : fusions) text += concat(count, " ", fusion, "\n");
  if (!report.moved_to_gpu.empty())
    text += concat(report.moved_to_gpu.size(), " ExpandDims or Squeeze on the GPU\n");
  for (const LeftNorm& norm : report.left) {
    const std::string& name = net.layers()[norm.layer]->name;
    text += concat("left ", norm.kind, " ", name.empty() ? std::to_string(norm.layer) : name, ": ",
                   norm.reason, "\n");
  }
  return text;
}

int register_layers(ncnn::Net& net, const NcnnOptions& options) {
  if (!net.layers().empty()) {
    plugin::log_error("register_layers did nothing: call it before load_param");
    return -1;
  }
  const bool added = options.probe ? add_creators<true>(net, {}) : add_creators<false>(net, {});
  return added ? 0 : -1;
}

int use_tuning_file(const std::string& path) {
  const Status status = plugin::set_tuning_file(path);
  if (!status.ok()) plugin::log_error(status.message());
  return status.ok() ? 0 : -1;
}

std::vector<Fusion> fuse_layers_by_index(ncnn::Net& net, const std::vector<int>& keep) {
  if (const std::string cause = obstacle(net, keep); !cause.empty()) return fuse_nothing(cause);
  const auto ours = std::ranges::find_if(net.layers(), plugin::GpuLayer::from);
  if (ours == net.layers().end() || !is_on_gpu(net)) return {};
  const plugin::Registration registration = plugin::GpuLayer::from(*ours)->registration();
  plugin::fuse(net, plugin::lift(net, plugin::probe_attributes, keep, {}), {}, registration, true);
  const Report report = report_fusions(net);
  return {report.fusions.begin(), report.fusions.end()};
}

std::vector<Fusion> fuse_layers(ncnn::Net& net, const std::vector<std::string>& keep) {
  std::vector<int> indices;
  for (const std::string& name : keep) {
    const auto blob = std::ranges::find(net.blobs(), name, &ncnn::Blob::name);
    if (!net.blobs().empty() && (name.empty() || blob == net.blobs().end())) {
      return fuse_nothing("the net has no blob " + name + "; for a binary .param, use fuse_layers_by_index");
    }
    indices.push_back(static_cast<int>(blob - net.blobs().begin()));
  }
  return fuse_layers_by_index(net, indices);
}

}  // namespace vknorm
