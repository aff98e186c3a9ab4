#include "measure.h"

#include <algorithm>
#include <utility>
#include <vector>

#include <benchmark.h>
#include <command.h>
#include <gpu.h>
#include <pipelinecache.h>

#include "ncnn/gpu_layer.h"
#include "ncnn_setup.h"
#include "plan/support.h"
#include "vknorm/ncnn.h"

namespace vknorm::bench {
namespace {

constexpr int kShortChain = 2;
constexpr int kWarmUpRounds = 4;
constexpr int kRounds = 9;

struct Timing {
  double record_ms = 0;
  double total_ms = 0;
};

Status checked(int code, const char* step) {
  return code == 0 ? Status() : failure(StatusCode::device_failure, "ncnn failed to ", step);
}

double median(std::vector<Timing> timings, double Timing::*part) {
  std::ranges::sort(timings, {}, part);
  return timings[timings.size() / 2].*part;
}

class Bench {
 public:
  Bench(const NetWorkload& workload, int device_index)
      : workload_(workload),
        device_(device_index),
        memory_(&device_),
        staging_(&device_),
        pipelines_(&device_),
        opt_(ncnn_setup::options_for(workload.type())) {
    opt_.use_vulkan_compute = true;
    opt_.blob_vkallocator = opt_.workspace_vkallocator = &memory_;
    opt_.staging_vkallocator = &staging_;
    opt_.pipeline_cache = &pipelines_;
  }

  Result<Measurements> run() {
    ncnn::VkCompute cmd(&device_);
    cmd.record_clone(workload_.input(), input_, opt_);
    VKNORM_TRY(checked(input_.empty() ? -1 : cmd.submit_and_wait(), "upload the input"));
    VKNORM_TRY(warm_up());

    Measurements measurements;
    VKNORM_TRY(measure(true, measurements.plugin));
    // The stock layers launch a workgroup for each channel along Z, whatever the device's limit.
    if (workload_.packed_channels() <= device_.info.max_workgroup_count_z()) {
      VKNORM_TRY(measure(false, measurements.stock.emplace()));
    }
    return measurements;
  }

 private:
  /// So that neither side pays for the first allocations and the first compilation on this device.
  Status warm_up() {
    ncnn::Net net;
    net.opt = opt_;
    net.set_vulkan_device(&device_);
    VKNORM_TRY(checked(net.load_param_mem("7767517\n2 2\nInput input 0 1 0\nReLU relu 1 1 0 1\n"), "load"));
    constexpr float kNoWeights = 0;
    net.load_model(reinterpret_cast<const unsigned char*>(&kNoWeights));
    Timing ignored;
    return time(net, 1, ignored);
  }

  /// The net refers to `weights` for as long as it lives.
  Status load(ncnn::Net& net, bool plugin, int layers, const std::vector<float>& weights) {
    net.opt = opt_;
    net.set_vulkan_device(&device_);
    if (plugin) register_layers(net);
    VKNORM_TRY(checked(net.load_param_mem(workload_.param_text(layers).c_str()), "load the graph"));
    const auto bytes = net.load_model(reinterpret_cast<const unsigned char*>(weights.data()));
    return checked(std::cmp_equal(bytes, weights.size() * sizeof(float)) ? 0 : -1, "load the weights");
  }

  /// Runs the first `layers` of the net.
  Status time(const ncnn::Net& net, int layers, Timing& timing) {
    ncnn::VkCompute cmd(&device_);
    ncnn::Extractor extractor = net.create_extractor();
    ncnn::VkMat output;
    const double start = ncnn::get_current_time();
    extractor.input(0, input_);
    VKNORM_TRY(checked(extractor.extract(layers, output, cmd), "record"));
    timing.record_ms = ncnn::get_current_time() - start;
    VKNORM_TRY(checked(cmd.submit_and_wait(), "run"));
    timing.total_ms = ncnn::get_current_time() - start;
    return {};
  }

  Status measure_creation(bool plugin, Measurement& measurement) {
    const std::vector<float> weights = workload_.weight_file(1);
    ncnn::Net net;
    const double start = ncnn::get_current_time();
    VKNORM_TRY(load(net, plugin, 1, weights));
    const double load_ms = ncnn::get_current_time() - start;
    Timing first;
    Timing second;
    VKNORM_TRY(time(net, 1, first));
    VKNORM_TRY(time(net, 1, second));
    measurement.create_ms = load_ms + first.total_ms - second.total_ms;
    return {};
  }

  /// On a copy that the net alone holds, so that the layer runs in place, as it does within the chain.
  Status check_first_layer(const ncnn::Net& net, Measurement& measurement) {
    const plugin::GpuLayer* ours = plugin::GpuLayer::from(net.layers()[1]);
    const uint64_t before = ours != nullptr ? ours->backend()->dispatch_count() : 0;
    ncnn::VkCompute cmd(&device_);
    ncnn::Extractor extractor = net.create_extractor();
    ncnn::VkMat blob;
    cmd.record_clone(input_, blob, opt_);
    extractor.input(0, blob);
    blob.release();
    VKNORM_TRY(checked(extractor.extract(1, blob, cmd), "record"));
    ncnn::Mat output;
    cmd.record_clone(blob, output, opt_);
    VKNORM_TRY(checked(output.empty() ? -1 : cmd.submit_and_wait(), "download the output"));
    measurement.accuracy = workload_.check(output);
    if (ours != nullptr) measurement.dispatches = ours->backend()->dispatch_count() - before;
    return {};
  }

  Status measure(bool plugin, Measurement& measurement) {
    VKNORM_TRY(measure_creation(plugin, measurement));
    // Long enough to dwarf the jitter of a submission, and on a software driver no longer than that.
    const bool software = ncnn_setup::is_software(device_.info);
    const auto extra = static_cast<int>(
        std::clamp<int64_t>((int64_t{1} << 30) / workload_.elements(), 8, software ? 8 : 256));
    const std::vector<float> weights = workload_.weight_file(kShortChain + extra);
    ncnn::Net net;
    VKNORM_TRY(load(net, plugin, kShortChain + extra, weights));
    VKNORM_TRY(check_first_layer(net, measurement));

    std::vector<Timing> long_chain(kRounds);
    std::vector<Timing> short_chain(kRounds);
    // The first rounds bring the clocks up, and are overwritten.
    for (size_t round = 0; round < kWarmUpRounds + kRounds; ++round) {
      VKNORM_TRY(time(net, kShortChain + extra, long_chain[round % kRounds]));
      VKNORM_TRY(time(net, kShortChain, short_chain[round % kRounds]));
    }
    const auto us_a_call = [&](double Timing::*part) {
      return 1000 * (median(long_chain, part) - median(short_chain, part)) / extra;
    };
    measurement.us = us_a_call(&Timing::total_ms);
    measurement.record_us = us_a_call(&Timing::record_ms);
    return {};
  }

  const NetWorkload& workload_;
  ncnn::VulkanDevice device_;
  ncnn::VkBlobAllocator memory_;
  ncnn::VkStagingAllocator staging_;
  ncnn::PipelineCache pipelines_;
  ncnn::Option opt_;
  ncnn::VkMat input_;
};

}  // namespace

Result<Measurements> measure(const NetWorkload& workload, int device_index) {
  VKNORM_TRY(checked(workload.input().empty() ? -1 : 0, "allocate the input"));
  return Bench(workload, device_index).run();
}

}  // namespace vknorm::bench
