#include "test_bed.h"

#include <algorithm>
#include <array>
#include <iostream>
#include <utility>

#include <benchmark.h>
#include <command.h>

#include "base/errors.h"
#include "ncnn_setup.h"
#include "net_workload.h"

namespace vknorm::bench {
namespace {

constexpr int kPulseLayers = 256;
constexpr double kClockDeadlineMs = 5000;

Status checked(int code, const char* step) {
  return code == 0 ? Status() : failure(StatusCode::device_failure, "ncnn failed to ", step);
}

}  // namespace

TestBed::TestBed(int device_index)
    : device_(ncnn::get_gpu_device(device_index)),
      memory_(device_),
      pulse_memory_(device_),
      staging_(device_),
      pipelines_(device_) {
  // Host-visible memory is slow to allocate, so any larger buffer will do.
  staging_.set_size_compare_ratio(0);
}

void TestBed::forget_pipelines() {
  pipelines_.clear();
}

void TestBed::begin_case(DType storage) {
  memory_.clear();
  opt_ = ncnn_setup::options_for(storage);
  opt_.use_vulkan_compute = true;
  opt_.blob_vkallocator = opt_.workspace_vkallocator = &memory_;
  opt_.staging_vkallocator = &staging_;
  opt_.pipeline_cache = &pipelines_;
}

Status TestBed::load(ncnn::Net& net, const std::string& param, const std::vector<float>& weights) {
  net.opt = opt_;
  net.set_vulkan_device(device_);
  VKNORM_TRY(checked(net.load_param_mem(param.c_str()), "load the graph"));
  const auto bytes = net.load_model(reinterpret_cast<const unsigned char*>(weights.data()));
  return checked(std::cmp_equal(bytes, weights.size() * sizeof(float)) ? 0 : -1, "load the weights");
}

Result<ncnn::VkMat> TestBed::upload(const ncnn::Mat& blob) {
  VKNORM_TRY(checked(blob.empty() ? -1 : 0, "allocate the input"));
  ncnn::VkCompute cmd(device_);
  ncnn::VkMat copy;
  cmd.record_clone(blob, copy, opt_);
  VKNORM_TRY(checked(copy.empty() ? -1 : cmd.submit_and_wait(), "upload the input"));
  return copy;
}

Result<Timing> TestBed::run(const ncnn::Net& net, const ncnn::VkMat& input, int last, ncnn::Mat* output) {
  ncnn::VkCompute cmd(device_);
  ncnn::Extractor extractor = net.create_extractor();
  ncnn::VkMat blob;
  cmd.record_clone(input, blob, net.opt);
  VKNORM_TRY(checked(blob.empty() ? -1 : extractor.input(0, blob), "copy the input"));
  blob.release();

  Timing timing;
  const double start = ncnn::get_current_time();
  VKNORM_TRY(checked(extractor.extract(last, blob, cmd), "record"));
  timing.record_ms = ncnn::get_current_time() - start;
  if (output != nullptr) cmd.record_clone(blob, *output, net.opt);
  VKNORM_TRY(checked(output != nullptr && output->empty() ? -1 : cmd.submit_and_wait(), "run"));
  timing.total_ms = ncnn::get_current_time() - start;
  return timing;
}

Status TestBed::load_pulse() {
  pulse_.opt = ncnn_setup::options_for(DType::f32);
  pulse_.opt.use_vulkan_compute = true;
  pulse_.opt.blob_vkallocator = pulse_.opt.workspace_vkallocator = &pulse_memory_;
  pulse_.opt.staging_vkallocator = &staging_;
  pulse_.set_vulkan_device(device_);
  VKNORM_TRY(checked(pulse_.load_param_mem(chain_of("ReLU", "", kPulseLayers).c_str()), "load the graph"));
  constexpr float kNoWeights = 0;
  pulse_.load_model(reinterpret_cast<const unsigned char*>(&kNoWeights));
  pulse_input_.create(1, sizeof(float[4]), 4, &pulse_memory_);
  const bool discrete = info().physicalDeviceProperties().deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
  large_input_.create(discrete ? 1 << 23 : 1 << 16, sizeof(float[4]), 4, &pulse_memory_);
  return {};
}

Result<bool> TestBed::is_at_full_clock() {
  if (ncnn_setup::is_software(info())) return true;
  double pulse_ms = 0;
  for (int pulse = 0; pulse < 3; ++pulse) {
    const Result<Timing> timing = run(pulse_, pulse_input_, kPulseLayers);
    if (!timing.ok()) return timing.status();
    const double ms = timing->total_ms - timing->record_ms;
    pulse_ms = pulse == 0 ? ms : std::min(pulse_ms, ms);
  }
  if (best_pulse_ms_ == 0 || pulse_ms < best_pulse_ms_) best_pulse_ms_ = pulse_ms;
  return pulse_ms < 1.1 * best_pulse_ms_;
}

Status TestBed::wake() {
  if (pulse_.layers().empty()) VKNORM_TRY(load_pulse());
  return run(pulse_, pulse_input_, kPulseLayers).status();
}

Result<Timing> TestBed::empty_layer_cost() {
  VKNORM_TRY(raise_clock());
  std::array<Timing, 11> costs;
  for (Timing& cost : costs) {
    VKNORM_LET(many, run(pulse_, pulse_input_, kPulseLayers));
    VKNORM_LET(one, run(pulse_, pulse_input_, 1));
    cost = {.record_ms = (many.record_ms - one.record_ms) / (kPulseLayers - 1),
            .total_ms = (many.total_ms - one.total_ms) / (kPulseLayers - 1)};
  }
  std::ranges::sort(costs, {}, &Timing::total_ms);
  return costs[costs.size() / 2];
}

Status TestBed::raise_clock() {
  // The first call goes on until its deadline, to learn how fast the pulse is at the full clock.
  const bool learning = pulse_.layers().empty() && !ncnn_setup::is_software(info());
  VKNORM_TRY(wake());
  const double deadline = ncnn::get_current_time() + kClockDeadlineMs;
  while (ncnn::get_current_time() < deadline) {
    const Result<bool> full = is_at_full_clock();
    if (!full.ok() || (*full && !learning)) return full.status();
    for (int round = 0; round < 4; ++round) VKNORM_TRY(run(pulse_, large_input_, kPulseLayers).status());
  }
  if (learning) return {};
  std::cerr << "The GPU no longer reaches its earlier clock, so the times from here on are longer\n";
  best_pulse_ms_ = 0;
  return {};
}

}  // namespace vknorm::bench
