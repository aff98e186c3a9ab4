#include "measure.h"

#include <algorithm>
#include <vector>

#include <benchmark.h>

#include "base/errors.h"
#include "ncnn/layers/gpu_layer.h"
#include "ncnn_setup.h"
#include "vknorm/ncnn.h"

namespace vknorm::bench {
namespace {

constexpr int kShortChain = 2;
constexpr int kRounds = 11;
constexpr int kAttempts = 3;

double median(std::vector<Timing> timings, double Timing::*part) {
  std::ranges::sort(timings, {}, part);
  return timings[timings.size() / 2].*part;
}

/// Stock ncnn or the plugin, on one workload.
class Side {
 public:
  Side(TestBed& bed, const NetWorkload& workload, const ncnn::VkMat& input, bool plugin)
      : bed_(bed),
        workload_(workload),
        input_(input),
        plugin_(plugin),
        // The chain must take far longer than submissions vary. On a software driver, 8 layers do.
        extra_layers_(static_cast<int>(std::clamp<int64_t>((int64_t{1} << 30) / workload.elements(), 8,
                                                           ncnn_setup::is_software(bed.info()) ? 8 : 256))),
        weights_(workload.weight_file(kShortChain + extra_layers_)) {}

  const Measurement& measurement() const { return measurement_; }

  Status measure_creation() {
    VKNORM_TRY(time_creation(measurement_.create_ms, measurement_.second_run_ms));
    double unused = 0;
    return time_creation(measurement_.recreate_ms, unused);
  }

  Status prepare() {
    VKNORM_TRY(load(chain_, kShortChain + extra_layers_, weights_));
    // The plugin may switch to a faster kernel after a layer's first run, so that run is not timed.
    VKNORM_TRY(bed_.run(chain_, input_, kShortChain + extra_layers_).status());
    return check_first_layer();
  }

  Status measure_calls() {
    std::vector<Timing> long_chain;
    std::vector<Timing> short_chain;
    for (int round = 0; round < kRounds; ++round) {
      VKNORM_TRY(time(chain_, kShortChain + extra_layers_, long_chain));
      VKNORM_TRY(time(chain_, kShortChain, short_chain));
    }
    const auto us_a_call = [&](double Timing::*part) {
      return 1000 * (median(long_chain, part) - median(short_chain, part)) / extra_layers_;
    };
    measurement_.us = us_a_call(&Timing::total_ms);
    measurement_.record_us = us_a_call(&Timing::record_ms);
    return {};
  }

 private:
  Status load(ncnn::Net& net, int layers, const std::vector<float>& weights) {
    if (plugin_) register_layers(net);
    return bed_.load(net, workload_.param_text(layers), weights);
  }

  Status time(const ncnn::Net& net, int layers, std::vector<Timing>& timings) {
    const Result<Timing> timing = bed_.run(net, input_, layers);
    if (timing.ok()) timings.push_back(*timing);
    return timing.status();
  }

  Status time_creation(double& ms, double& second_run_ms) {
    bed_.forget_pipelines();
    const std::vector<float> weights = workload_.weight_file(1);
    ncnn::Net net;
    const double start = ncnn::get_current_time();
    VKNORM_TRY(load(net, 1, weights));
    const double load_ms = ncnn::get_current_time() - start;
    std::vector<Timing> runs;
    for (int run = 0; run < 3; ++run) VKNORM_TRY(time(net, 1, runs));
    ms = load_ms + runs[0].total_ms - runs[2].total_ms;
    second_run_ms = runs[1].total_ms - runs[2].total_ms;
    return {};
  }

  Status check_first_layer() {
    const plugin::GpuLayer* ours = plugin::GpuLayer::from(chain_.layers()[1]);
    const uint64_t before = ours != nullptr ? ours->backend()->dispatch_count() : 0;
    ncnn::Mat output;
    VKNORM_TRY(bed_.run(chain_, input_, 1, &output).status());
    measurement_.accuracy = workload_.check(output);
    if (ours != nullptr) measurement_.dispatches = ours->backend()->dispatch_count() - before;
    return {};
  }

  TestBed& bed_;
  const NetWorkload& workload_;
  const ncnn::VkMat& input_;
  bool plugin_;
  int extra_layers_;
  std::vector<float> weights_;
  ncnn::Net chain_;
  Measurement measurement_;
};

}  // namespace

Result<Measurements> measure(TestBed& bed, const NetWorkload& workload, bool creation_only) {
  bed.begin_case(workload.type());
  const Result<ncnn::VkMat> input = bed.upload(workload.input());
  if (!input.ok()) return input.status();
  // So that neither side pays for starting the compilers, or for waking the GPU.
  VKNORM_TRY(creation_only ? bed.wake() : bed.raise_clock());

  Side plugin(bed, workload, *input, /*plugin=*/true);
  VKNORM_TRY(plugin.measure_creation());
  // The stock layers launch a workgroup for each channel along Z, whatever the device's limit.
  std::optional<Side> stock;
  if (workload.packed_channels() <= bed.info().max_workgroup_count_z()) {
    VKNORM_TRY(stock.emplace(bed, workload, *input, /*plugin=*/false).measure_creation());
    VKNORM_TRY(stock->prepare());
  }
  VKNORM_TRY(plugin.prepare());
  for (int attempt = 0; attempt < kAttempts && !creation_only; ++attempt) {
    VKNORM_TRY(bed.raise_clock());
    VKNORM_TRY(plugin.measure_calls());
    if (stock) VKNORM_TRY(stock->measure_calls());
    const Result<bool> held = bed.is_at_full_clock();
    if (!held.ok()) return held.status();
    if (*held) break;
  }
  return Measurements{.stock = stock ? std::optional(stock->measurement()) : std::nullopt,
                      .plugin = plugin.measurement()};
}

}  // namespace vknorm::bench
