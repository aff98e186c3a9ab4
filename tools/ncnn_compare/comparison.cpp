#include "comparison.h"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <iterator>
#include <utility>

#include <benchmark.h>
#include <datareader.h>
#include <gpu.h>
#include <layer.h>

#include "base/errors.h"
#include "blobs.h"
#include "inputs.h"
#include "ncnn/layers/fwht_layer.h"
#include "ncnn_setup.h"
#include "npy/npy.h"
#include "random_weights.h"
#include "vknorm/ncnn.h"
#include "watch.h"

namespace vknorm::compare {
namespace {

constexpr double kWarmUpMs = 400;

enum class Variant { stock, plugin, fused };

using Outputs = std::vector<std::vector<float>>;

/// Unlike ncnn's own reader from memory, it knows where the file ends.
class Weights : public ncnn::DataReader {
 public:
  explicit Weights(std::span<const unsigned char> file) : rest_(file) {}

  size_t read(void* buffer, size_t bytes) const override {
    const size_t count = std::min(bytes, rest_.size());
    std::copy_n(rest_.begin(), count, static_cast<unsigned char*>(buffer));
    rest_ = rest_.subspan(count);
    return count;
  }

  size_t unread() const { return rest_.size(); }

 private:
  mutable std::span<const unsigned char> rest_;
};

Distance distance(const Outputs& got, const Outputs& reference) {
  double largest = 0;
  double squared_difference = 0;
  double squared_reference = 0;
  for (size_t output = 0; output < reference.size(); ++output) {
    if (got[output].size() != reference[output].size()) return {NAN, NAN};
    for (size_t index = 0; index < reference[output].size(); ++index) {
      const double expected = reference[output][index];
      const double difference = got[output][index] - expected;
      largest = std::max(largest, std::abs(difference));
      squared_difference += difference * difference;
      squared_reference += expected * expected;
    }
  }
  if (std::isnan(squared_difference)) return {NAN, NAN};
  return {largest, squared_difference == 0 ? 0 : std::sqrt(squared_difference / squared_reference)};
}

class Comparison {
 public:
  explicit Comparison(const Request& request) : request_(request) {}

  Result<Findings> run() {
    const Result<int> device = ncnn_setup::choose_device(request_.device);
    if (!device.ok()) return device.status();
    device_index_ = *device;
    findings_.device = ncnn::get_gpu_info(device_index_).device_name();
    software_ = ncnn_setup::is_software(ncnn::get_gpu_info(device_index_));
    VKNORM_TRY(read_model());
    VKNORM_TRY(run_on_cpu());
    for (const Variant variant : {Variant::stock, Variant::plugin, Variant::fused}) {
      findings_.columns.push_back(measure(variant));
    }
    return findings_;
  }

 private:
  Status load_param(ncnn::Net& net, Variant variant) const {
    if (variant == Variant::stock) {
      // Stock ncnn has no FWHT, and could not run the rest of such a model without it.
      const auto create_fwht = [](void* owner) -> ncnn::Layer* {
        return new plugin::FwhtLayer({static_cast<const ncnn::Net*>(owner)});
      };
      net.register_custom_layer("FWHT", create_fwht, nullptr, &net);
    }
    const bool loads_fused = variant == Variant::fused;
    if (variant == Variant::plugin) register_layers(net);
    const char* path = request_.param_path.c_str();
    const int code =
        loads_fused ? vknorm::load_param(net, path, {.disable = request_.disable}) : net.load_param(path);
    if (code != 0 || std::ranges::count(net.layers(), nullptr) != 0) {
      return invalid("ncnn cannot load ", request_.param_path);
    }
    return {};
  }

  Status load_weights(ncnn::Net& net) const {
    const Weights reader(weights_);
    if (net.load_model(reader) != 0) return invalid("ncnn cannot load the weights for ", request_.param_path);
    if (reader.unread() == 0) return {};
    return invalid(request_.bin_path, " has ", reader.unread(), " bytes more than ", request_.param_path,
                   " uses");
  }

  Status read_model() {
    // So that a wrong name among those to disable is refused before anything runs.
    if (ncnn::Net trial; !request_.disable.empty()) VKNORM_TRY(load_param(trial, Variant::fused));
    ncnn::Net net;
    VKNORM_TRY(load_param(net, Variant::stock));
    for (const ncnn::Layer* layer : net.layers()) {
      for (const char* type :
           {"LayerNorm", "RMSNorm", "GroupNorm", "InstanceNorm", "Normalize", "Softmax", "MVN", "FWHT"}) {
        if (layer->type == type) ++findings_.norms[type];
      }
    }
    Result<std::vector<ncnn::Mat>> inputs = make_inputs(net, request_.inputs, request_.seed);
    if (!inputs.ok()) return inputs.status();
    inputs_ = *std::move(inputs);
    if (!request_.expected.empty() && request_.expected.size() != net.output_indexes().size()) {
      return invalid("give an --expect for each of the model's ", net.output_indexes().size(),
                     " outputs, or none");
    }
    for (const std::string& path : request_.expected) {
      const Result<HostTensor> tensor = npy::load(path, DType::f32);
      if (!tensor.ok()) return tensor.status();
      expected_.push_back(decode(*tensor));
    }
    if (request_.bin_path.empty()) {
      weights_ = random_weights(net, request_.seed);
    } else {
      std::ifstream file(request_.bin_path, std::ios::binary);
      if (!file) return invalid("cannot read ", request_.bin_path);
      weights_.assign(std::istreambuf_iterator<char>(file), {});
    }
    return {};
  }

  /// With the plugin, whose CPU norms are ncnn's own, but refuse a blob that their weights do not fit.
  Status run_on_cpu() {
    announce("on the CPU");
    ncnn::Net net;
    net.opt = ncnn_setup::options_for(DType::f32);
    VKNORM_TRY(load_param(net, Variant::plugin));
    VKNORM_TRY(load_weights(net));
    // On packed blobs they use a reciprocal root that is good to 12 bits, which would hide every smaller
    // error.
    for (ncnn::Layer* layer : net.layers())
      layer->support_packing &= plugin::GpuLayer::from(layer) == nullptr;
    std::vector<ncnn::Mat> outputs;
    VKNORM_TRY(infer(net, outputs));
    cpu_ = values_of(outputs);
    for (size_t index = 0; index < expected_.size(); ++index) {
      if (expected_[index].size() == cpu_[index].size()) continue;
      return invalid(request_.expected[index], " has ", expected_[index].size(), " values, but output ",
                     net.output_names()[index], " has ", cpu_[index].size());
    }
    if (!expected_.empty()) findings_.cpu_from_expected = distance(cpu_, expected_);
    return {};
  }

  Status infer(const ncnn::Net& net, std::vector<ncnn::Mat>& outputs) const {
    ncnn::Extractor extractor = net.create_extractor();
    for (size_t index = 0; index < inputs_.size(); ++index)
      extractor.input(net.input_indexes()[index], inputs_[index]);
    outputs.assign(net.output_indexes().size(), {});
    for (size_t index = 0; index < outputs.size(); ++index) {
      if (extractor.extract(net.output_indexes()[index], outputs[index]) != 0 || outputs[index].empty()) {
        return invalid("ncnn cannot compute ", net.output_names()[index], " from these inputs");
      }
    }
    return {};
  }

  static Outputs values_of(const std::vector<ncnn::Mat>& outputs) {
    Outputs values;
    for (const ncnn::Mat& output : outputs) values.push_back(blobs::read_blob(output));
    return values;
  }

  Column measure(Variant variant) {
    constexpr std::array kNames = {"stock", "plugin", "fused"};
    Column column = {.name = kNames[static_cast<size_t>(variant)]};
    announce(column.name);
    // Each column loads as a program does from its second start on: the driver's cache has seen the shaders,
    // and ncnn's, which belong to the device, are empty.
    Status status = fill(column, variant, 0);
    if (status.ok()) status = fill(column, variant, request_.runs);
    column.failure = status.message();
    return column;
  }

  Status fill(Column& column, Variant variant, int runs) {
    ncnn::VulkanDevice device(device_index_);
    ncnn::Net net;
    net.opt = ncnn_setup::options_for(request_.storage);
    net.opt.use_fp16_arithmetic &= request_.fp16_arithmetic;
    net.opt.use_bf16_storage &= device.info.support_bf16_storage();  // Release 20260113 does not check.
    net.opt.use_vulkan_compute = true;
    net.set_vulkan_device(&device);
    double mark = ncnn::get_current_time();
    const auto lap = [&mark] {
      const double start = std::exchange(mark, ncnn::get_current_time());
      return mark - start;
    };

    VKNORM_TRY(load_param(net, variant));
    VKNORM_TRY(load_weights(net));
    column.load_ms = lap();
    std::vector<ncnn::Mat> outputs;
    VKNORM_TRY(infer(net, outputs));
    column.first_run_ms = lap();
    if (runs == 0) return {};
    VKNORM_TRY(infer(net, outputs));  // The plugin may compile fitted kernels in this one.
    lap();

    // A driver slows a GPU that idles while the host loads, and takes a while to speed it up.
    for (double spent = 0; spent < kWarmUpMs && !software_; spent += lap()) VKNORM_TRY(infer(net, outputs));

    const auto median_of = [&](const auto& once) -> Result<double> {
      std::vector<double> times;
      for (lap(); std::ssize(times) < runs; times.push_back(lap())) VKNORM_TRY(once());
      std::ranges::sort(times);
      return times[times.size() / 2];
    };
    VKNORM_LET(run_ms, median_of([&] { return infer(net, outputs); }));
    GpuRun on_gpu(net, device, inputs_);
    VKNORM_LET(dispatches, on_gpu.count_dispatches());
    VKNORM_LET(gpu_ms, median_of([&] { return on_gpu.infer(); }));
    column.run_ms = run_ms;
    column.gpu_ms = gpu_ms;
    column.dispatches = dispatches;
    column.on_cpu = layers_on_cpu(net);
    if (variant == Variant::fused) findings_.fusions = describe_fusions(net);
    const Outputs values = values_of(outputs);
    column.from_cpu = distance(values, cpu_);
    if (!expected_.empty()) column.from_expected = distance(values, expected_);
    return {};
  }

  const Request& request_;
  int device_index_ = 0;
  bool software_ = false;
  std::vector<unsigned char> weights_;
  std::vector<ncnn::Mat> inputs_;
  Outputs expected_;
  Outputs cpu_;
  Findings findings_;
};

}  // namespace

Result<Findings> run_comparison(const Request& request) {
  return Comparison(request).run();
}

}  // namespace vknorm::compare
