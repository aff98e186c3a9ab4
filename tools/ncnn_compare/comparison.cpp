#include "comparison.h"

#include <utility>

#include <benchmark.h>

#include "base/errors.h"
#include "diagnosis.h"
#include "timing.h"
#include "vknorm/ncnn.h"

namespace vknorm::compare {
namespace {

/// The figures are those of a StartUp.
Result<Answer> time_start_up(const ModelFiles& files, const Request& request, Variant variant) {
  announce(concat(name_of(variant), ", in a new process"));
  VKNORM_LET(model, read_model(files, request));
  VKNORM_LET(shared, open_device(request));
  // On Windows this is no new process, and the shared device has ncnn's pipelines already.
  ncnn::VulkanDevice device(shared->info.device_index());

  Answer answer;
  double mark = ncnn::get_current_time();
  const auto note_lap = [&] {
    const double start = std::exchange(mark, ncnn::get_current_time());
    answer.figures.push_back(mark - start);
  };
  VKNORM_LET(net, LoadedNet::on_gpu(model, request, variant, device));
  note_lap();
  for (int run = 0; run < 2; ++run) {
    VKNORM_TRY(net->infer());
    note_lap();
  }
  return answer;
}

}  // namespace

Status Comparison::prepare() {
  for (const Variant variant : {Variant::stock, Variant::plugin, Variant::fused}) {
    if (variant == Variant::plugin && !request_.with_plain_plugin) continue;
    findings_.columns.push_back({.variant = variant});
    const Worker::Step step = [this, variant] { return time_start_up(files_, request_, variant); };
    if (request_.with_start_up) start_ups_.emplace_back(std::vector{step});
  }
  VKNORM_LET(device, open_device(request_));
  device_ = device;
  findings_.device = device->info.device_name();
  VKNORM_LET(model, read_model(files_, request_));
  model_ = std::move(model);
  findings_.norms = model_.norms;
  if (request_.with_reference) VKNORM_TRY(run_reference());
  for (Column& column : findings_.columns) column.failure = load_and_check(column, nets_.emplace_back());

  // These come last, so that a driver's cache on disk has seen the shaders, as from a program's second start.
  for (size_t index = 0; !start_ups_.empty(); ++index, start_ups_.pop_front()) {
    Column& column = findings_.columns[index];
    if (!column.failure.ok()) continue;
    const Result<Answer> times = start_ups_.front().run_step();
    column.failure = times.status();
    if (times.ok()) column.start_up = {times->figures[0], times->figures[1], times->figures[2]};
  }
  return {};
}

Status Comparison::run_reference() {
  announce("on the CPU");
  VKNORM_LET(net, LoadedNet::reference(model_, request_));
  VKNORM_TRY(net->infer());
  const Outputs& cpu = cpu_.emplace(net->outputs());
  for (size_t index = 0; index < model_.expected.size(); ++index) {
    if (model_.expected[index].size() == cpu[index].size()) continue;
    return invalid(files_.expected[index], " has ", model_.expected[index].size(), " values, but output ",
                   net->net().blobs()[model_.outputs[index]].name, " has ", cpu[index].size());
  }
  if (!model_.expected.empty()) findings_.cpu_from_expected = distance(cpu, model_.expected);
  if (request_.with_diagnosis) reference_ = std::move(net);
  return {};
}

Status Comparison::load_and_check(Column& column, std::unique_ptr<LoadedNet>& net) {
  announce(name_of(column.variant));
  VKNORM_LET(loaded, LoadedNet::on_gpu(model_, request_, column.variant, *device_));
  net = std::move(loaded);
  // From the third inference on, the plugin compiles nothing more.
  VKNORM_TRY(net->infer());
  int dispatches = 0;
  VKNORM_TRY(net->infer_without_transfers());
  VKNORM_LET(is_counted, net->watch_dispatches([&] { ++dispatches; }));
  if (is_counted) column.dispatches = dispatches;
  VKNORM_TRY(net->infer());

  column.on_cpu = net->layers_on_cpu();
  if (column.variant == Variant::fused) findings_.fusions = describe_fusions(net->net());
  const Outputs values = net->outputs();
  if (column.variant == Variant::stock) stock_ = values;
  if (stock_) column.from_stock = distance(values, *stock_);
  if (cpu_) column.from_cpu = distance(values, *cpu_);
  if (!model_.expected.empty()) column.from_expected = distance(values, model_.expected);
  return {};
}

Result<Findings> Comparison::measure() {
  announce("timed");
  std::vector<Inference> inferences;
  std::vector<double*> figures;
  for (size_t index = 0; index < nets_.size(); ++index) {
    Column& column = findings_.columns[index];
    if (!column.failure.ok()) continue;
    LoadedNet* net = nets_[index].get();
    inferences.emplace_back([net] { return net->infer(); });
    inferences.emplace_back([net] { return net->infer_without_transfers(); });
    figures.insert(figures.end(), {&column.run_ms, &column.gpu_ms});
  }
  if (inferences.empty()) return findings_;
  VKNORM_TRY(warm_up(inferences.back(), device_->info));
  VKNORM_LET(times, time_in_turns(inferences, request_));
  for (size_t index = 0; index < times.size(); ++index) *figures[index] = times[index];

  if (reference_ && findings_.columns.front().failure.ok() && findings_.columns.back().failure.ok()) {
    const Result<std::string> found =
        diagnose({model_, request_, *device_, *reference_, *nets_.front(), *nets_.back()});
    findings_.diagnosis =
        found.ok() ? *found : "The search for the fault failed: " + found.status().message() + "\n";
  }
  return findings_;
}

}  // namespace vknorm::compare
