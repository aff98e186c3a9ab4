#include "ncnn/fusion/fused_layer.h"

#include "layer/operators.h"

namespace vknorm::plugin {
namespace {

constexpr size_t kRemembered = 12;

bool same_operation(const Operation& first, const Operation& second) {
  return first.op == second.op && std::ranges::all_of(kParameters, [&](const Parameter& parameter) {
           return std::visit([&](auto field) { return first.*field == second.*field; }, parameter.field);
         });
}

void remember(auto& recent, auto entry) {
  if (recent.size() == kRemembered) recent.erase(recent.begin());
  recent.push_back(std::move(entry));
}

}  // namespace

FusedLayer::FusedLayer(std::shared_ptr<const Graph> graph, Region region, std::vector<int> reads,
                       std::vector<int> writes, const Registration& registration)
    : GpuLayer(registration),
      graph_(std::move(graph)),
      region_(std::move(region)),
      reads_(std::move(reads)),
      writes_(std::move(writes)) {
  const ncnn::Layer& norm = *graph_->nodes[region_.core.nodes.back()].layer;
  one_blob_only = false;
  type = region_.name(region_.before.size(), region_.after.size());
  name = norm.name;
  vkdev = registration.net->vulkan_device();
  featmask = norm.featmask;

  std::vector<int> sources;
  const auto add_source = [&](std::vector<int>& list, int blob) {
    if (!graph_->is_constant(blob)) list.push_back(blob);
  };
  for (const Neighbour& step : region_.after) {
    for (const SideInput& input : step.inputs) add_source(sources, input.source);
  }
  for (size_t steps = 0; steps <= region_.before.size(); ++steps) {
    if (steps > 0 && !region_.before[steps - 1].inputs.empty())
      add_source(sources, region_.before[steps - 1].inputs[0].source);
    add_source(sources_.emplace_back(sources), region_.input(steps));
  }

  std::vector<ncnn::Mat> numbers;
  for (const float number : numbers_of(region_)) numbers.emplace_back(1).fill(number);
  weights_.keep(std::move(numbers));
}

const FusedLayer* FusedLayer::from(ncnn::Layer* layer) {
  return layer->typeindex == kAppendedType ? static_cast<FusedLayer*>(GpuLayer::from(layer)) : nullptr;
}

// A hint binds nobody, so what is wrong with it is left for forward to find on a real blob.
int FusedLayer::create_pipeline(const ncnn::Option& opt) {
  forget_decisions();  // They hold numbers from the weights, which a second load_model replaces.
  if (const int code = GpuLayer::create_pipeline(opt); code != 0 || !support_vulkan) return code;
  for (size_t steps = sources_.size(); steps-- > 0;) {
    KnownBlobs known;
    for (const int blob : sources_[steps]) {
      const Dims& hint = graph_->edges[blob].sizes;
      if (hint.rank() == 0) return 0;
      known.emplace_back(blob, BlobShape::on_gpu(hint, blob_type(opt)));
    }
    const Decision decision = decide(steps, known);
    if (decision.call && decision.core->prepare(decision.call->operands).ok()) break;
  }
  return 0;
}

int FusedLayer::destroy_pipeline(const ncnn::Option& opt) {
  forget_decisions();
  return GpuLayer::destroy_pipeline(opt);
}

void FusedLayer::forget_decisions() {
  decisions_.clear();
  cores_.clear();
  first_tried_ = ran_ = nullptr;
}

Status FusedLayer::try_call(Decision& decision) const {
  VKNORM_LET(call, CallWriter(*graph_, region_, decision.known, weights_)
                       .write(decision.steps_before, decision.steps_after));
  // A core remembers which kernels it has fitted, so it serves every shape that it can.
  auto core = std::ranges::find_if(
      cores_, [&](const auto& entry) { return same_operation(entry.first, call.operation); });
  if (core == cores_.end()) {
    const auto created = std::make_shared<vknorm::Layer>(make_layer(call.operation));
    VKNORM_TRY(created->create_pipeline(backend()));
    remember(cores_, std::pair(call.operation, created));
    core = cores_.end() - 1;
  }
  VKNORM_LET(scratch_bytes, core->second->scratch_bytes(backend()->profile(), call.operands));
  decision.call = call;
  decision.core = core->second;
  decision.scratch_bytes = scratch_bytes;
  return {};
}

FusedLayer::Decision FusedLayer::decide(size_t steps_before, const KnownBlobs& known) const {
  Decision decision = {.steps_before = steps_before, .known = known, .steps_after = region_.after.size()};
  for (;; --decision.steps_after) {
    const Status status = try_call(decision);
    if (decision.refusal.empty()) decision.refusal = status.message();
    if (status.ok() || decision.steps_after == 0) return decision;
  }
}

std::shared_ptr<const FusedLayer::Decision> FusedLayer::decision_for(size_t steps_before,
                                                                     const KnownBlobs& known) const {
  const std::lock_guard lock(mutex_);
  for (const std::shared_ptr<const Decision>& decision : decisions_) {
    if (decision->steps_before == steps_before && decision->known == known) return decision;
  }
  remember(decisions_, std::make_shared<const Decision>(decide(steps_before, known)));
  return decisions_.back();
}

Status FusedLayer::run(const Decision& decision, GpuReplay& blobs, ncnn::VkCompute& cmd,
                       const ncnn::Option& opt) const {
  const FusedCall& call = *decision.call;
  Operands operands = call.operands;
  for (const auto& [slot, blob] : call.reads)
    (slot == nullptr ? operands.input : *(operands.*slot)).memory = memory_of(*blobs.find(blob));
  const auto make = [&](const BlobShape& shape, int under, Tensor& tensor) {
    ncnn::VkMat blob =
        under >= 0 && blobs.is_spent(under) ? *blobs.find(under) : shape.allocate(opt.blob_vkallocator);
    shape.assign_to(blob);
    if (!blob.empty()) tensor.memory = memory_of(blob);
    return blob;
  };
  const ncnn::VkMat output = make(*call.output, call.under_output, operands.output);
  const ncnn::VkMat sum = call.sum ? make(*call.sum, call.under_sum, *operands.sum) : output;
  if (output.empty() || sum.empty()) return out_of_memory();
  VKNORM_TRY(record(*decision.core, operands, decision.scratch_bytes, cmd, opt));
  blobs.put(region_.output(*graph_, decision.steps_after), output);
  for (size_t top = 0; call.sum && top < call.split->layer->tops.size(); ++top)
    blobs.put(call.split->layer->tops[top], sum);
  return {};
}

int FusedLayer::forward(const std::vector<ncnn::VkMat>& inputs, std::vector<ncnn::VkMat>& outputs,
                        ncnn::VkCompute& cmd, const ncnn::Option& opt) const {
  if (!backend()) return report(*this, invalid("it was not loaded for Vulkan"));
  if (std::ranges::any_of(inputs, &ncnn::VkMat::empty))
    return report(*this, invalid("an input blob is empty"));
  GpuReplay blobs(*graph_, reads_, inputs, opt, cmd);
  std::shared_ptr<const Decision> first;
  std::shared_ptr<const Decision> ran;
  for (size_t steps = sources_.size(); steps-- > 0 && !ran;) {
    KnownBlobs known;
    known.reserve(sources_[steps].size());
    for (const int blob : sources_[steps]) {
      if (const int code = blobs.compute(blob); code != 0) return code;
      known.emplace_back(blob, BlobShape(*blobs.find(blob), blob_type(opt)));
    }
    const std::shared_ptr<const Decision> decision = decision_for(steps, known);
    if (!first) first = decision;
    // A call that fails records nothing. If the fault is not the fusion's own, one of its layers reports it.
    if (decision->call && run(*decision, blobs, cmd, opt).ok()) ran = decision;
  }
  {
    const std::lock_guard lock(mutex_);
    first_tried_ = first;
    ran_ = ran;
  }
  return blobs.deliver(writes_, outputs);
}

FusionReport FusedLayer::outcome() const {
  const std::lock_guard lock(mutex_);
  FusionReport result = {{region_.nodes(), type}};
  if (ran_) result.ran_as = region_.name(ran_->steps_before, ran_->steps_after);
  if (first_tried_ && first_tried_ != ran_ && first_tried_->refusal.empty()) {
    result.reason = "the device could not run it";
  } else if (first_tried_) {
    result.reason = first_tried_->refusal;
  }
  return result;
}

}  // namespace vknorm::plugin
