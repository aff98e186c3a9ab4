#include "ncnn/fusion/decisions.h"

namespace vknorm::plugin {
namespace {

constexpr size_t kRemembered = 32;

bool same_operation(const Operation& first, const Operation& second) {
  return first.op == second.op && std::ranges::all_of(kParameters, [&](const Parameter& parameter) {
           return std::visit([&](auto field) { return first.*field == second.*field; }, parameter.field);
         });
}

/// The first of `recent` that `matches`, or else a new one.
template <typename Entry>
std::shared_ptr<Entry> find_or_make(std::vector<std::shared_ptr<Entry>>& recent, const auto& matches,
                                    const auto& make) {
  for (const std::shared_ptr<Entry>& entry : recent) {
    if (matches(*entry)) return entry;
  }
  if (recent.size() == kRemembered) recent.erase(recent.begin());
  return recent.emplace_back(make());
}

/// The values from the last back to the norm, which any call with that norm covers. Empty if the norm is not
/// pending.
std::vector<bool> path_to_norm(const Region& region, const Run& run) {
  std::vector<bool> covered(run.size());
  for (size_t index = run.size() - 1; region.core && run[index].is_pending();) {
    const Node& node = *run[index].node;
    covered[index] = true;
    if (node.index == region.core->nodes.back()) return covered;
    index = static_cast<size_t>(run[index].inputs[node.main_input]);
  }
  return {};
}

}  // namespace

// A hint binds nobody, so what is wrong with it is left for an inference to find on real blobs.
void Decisions::reset(std::shared_ptr<NcnnBackend> backend, DType type) {
  backend_ = std::move(backend);
  net_type_ = type;
  decisions_.clear();
  runners_.clear();
  called_ = refused_ = nullptr;
  has_run_ = false;
  const Run run = backend_ ? hinted_run(graph_, region_, type) : Run();
  if (run.empty()) return;
  const Decision decision = make_decision(run);
  if (decision.call) std::ignore = decision.runner->prepare(decision.call->program());
}

Status Decisions::try_call(const std::vector<bool>& covered, Decision& decision) {
  VKNORM_LET(call, write_call(graph_, region_, decision.run, covered));
  VKNORM_LET(bytes, scratch_bytes(call.operation, backend_->profile(), call.program()));
  // A runner remembers which kernels it has fitted, so it serves every shape that it can.
  decision.runner = find_or_make(
      runners_, [&](const Runner& runner) { return same_operation(runner.operation(), call.operation); },
      [&] { return std::make_shared<Runner>(call.operation, backend_); });
  decision.scratch_bytes = bytes;
  decision.call = std::move(call);
  return {};
}

Decision Decisions::make_decision(std::span<const Value> asked) {
  Decision decision = {{asked.begin(), asked.end()}, {asked.begin(), asked.end()}};
  const std::optional<int> unfit = infer_shapes(decision.run, net_type_);
  if (unfit && *unfit + 1 < std::ssize(asked)) decision.computed_first = unfit;
  if (!unfit && backend_) choose_call(decision);
  for (size_t slot = 0; decision.call && slot < decision.call->operands.size(); ++slot) {
    const FusedCall::Operand& operand = decision.call->operands[slot];
    if (!is_written(operand.use->role) && operand.value >= 0 && asked[operand.value].is_pending())
      decision.computed_first = operand.value;
  }
  return decision;
}

void Decisions::choose_call(Decision& decision) {
  const Run& run = decision.run;
  std::vector<bool> covered = path_to_norm(region_, run);
  if (covered.empty()) {
    // An ExpandDims or a Squeeze has no GPU version in ncnn, so it takes a call of its own to move elements.
    const Value& last = run.back();
    covered.resize(run.size());
    covered.back() = true;
    if (last.node->is_moved() && is_reshape(*last.node) && !last.shape.lies_like(run[last.inputs[0]].shape))
      std::ignore = try_call(covered, decision);
    return;
  }
  decision.refusal = try_call(std::vector(run.size(), true), decision).message();
  if (decision.call || !try_call(covered, decision).ok()) return;
  // The whole run is no call, but that path is. So add each other value with which it stays one.
  for (size_t index = run.size(); index-- > 0;) {
    if (covered[index] || !run[index].is_pending()) continue;
    covered[index] = true;
    covered[index] = try_call(covered, decision).ok();
  }
}

void Decisions::begin_inference() {
  const std::lock_guard lock(mutex_);
  has_run_ = true;
  called_ = refused_ = nullptr;
}

std::shared_ptr<const Decision> Decisions::decide(std::span<const Value> run) {
  const std::lock_guard lock(mutex_);
  std::shared_ptr<const Decision> decision = find_or_make(
      decisions_, [&](const Decision& known) { return std::ranges::equal(known.asked, run); },
      [&] { return std::make_shared<const Decision>(make_decision(run)); });
  if (decision->call && decision->call->has_norm) called_ = decision;
  if (!refused_ && !decision->refusal.empty()) refused_ = decision;
  return decision;
}

void Decisions::withdraw(const Decision& decision, const std::string& reason) {
  const std::lock_guard lock(mutex_);
  const auto without_call = std::make_shared<const Decision>(
      Decision{.asked = decision.asked, .run = decision.run, .refusal = reason});
  std::ranges::replace_if(
      decisions_, [&](const auto& known) { return known->asked == decision.asked; }, without_call);
  called_ = nullptr;
  if (!refused_) refused_ = without_call;
}

FusionReport Decisions::report() const {
  const std::lock_guard lock(mutex_);
  FusionReport result = {{region_.nodes, region_.name(graph_, [](const Node&) { return true; })}};
  if (called_) {
    const std::vector<const Node*>& nodes = called_->call->nodes;
    result.ran_as =
        region_.name(graph_, [&](const Node& node) { return std::ranges::count(nodes, &node) != 0; });
  }
  if (refused_) {
    result.reason = refused_->refusal;
  } else if ((has_run_ || called_) && result.ran_as != result.pattern) {
    result.reason = "a blob inside it was fed, was on the host, or was needed before the rest";
  }
  return result;
}

}  // namespace vknorm::plugin
