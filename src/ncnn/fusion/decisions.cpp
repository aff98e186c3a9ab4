// To decide, the whole run is tried as one call. If the program writer or the planner refuses that, the call
// starts from the norm, or else from the last layer, and takes in each further layer that is still accepted.
// `covered` marks the values that a call computes. It reads the others from memory, so those are computed
// first.
#include "ncnn/fusion/decisions.h"

namespace vknorm::plugin {
namespace {

/// How many decisions, and how many runners, a region caches.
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

/// Marks the values from the last back to the norm. Any call with that norm must cover them. Empty if the
/// norm is not pending.
std::vector<bool> path_to_norm(const Region& region, const Run& run) {
  std::vector<bool> covered(run.size());
  for (size_t index = run.size() - 1; region.norm && run[index].is_pending();) {
    const Node& node = *run[index].node;
    covered[index] = true;
    if (node.index == region.norm->nodes.back()) return covered;
    index = static_cast<size_t>(run[index].inputs[node.main_input]);
  }
  return {};
}

/// Sets `same_as` if the last value needs no work at all.
void find_alias(Decision& decision) {
  const Run& run = decision.run;
  std::set<const Node*> reshapes;
  for (const Value* value = &run.back(); value->node != nullptr && is_reshape(*value->node);) {
    reshapes.insert(value->node);
    const int input = value->inputs[0];
    value = &run[input];
    if (value->is_pending() && !value->is_needed_later) continue;
    if (!value->shape.lies_like(run.back().shape)) continue;
    decision.same_as = input;
    decision.nodes = reshapes;
    return;
  }
}

/// Whether ncnn's own layer would need more than one dispatch for the last value, or lose precision.
bool gains_alone(const Run& run) {
  const Value& last = run.back();
  const auto is_fp32 = [&](int input) { return run[input].is_fp32; };
  if (last.is_fp32 || std::ranges::any_of(last.used_inputs(), is_fp32)) return true;
  const bool is_repacked = last.shape != BlobShape::on_gpu(last.shape.sizes(), last.shape.type, last.shape.n);
  // ncnn's Slice would write all its parts, and not only this one.
  return is_slow_in_ncnn(*last.node) || is_repacked || last.node->type == type::Slice;
}

}  // namespace

// A shape hint may be wrong, so only an inference reports errors, on real blobs.
void Decisions::reset(std::shared_ptr<NcnnBackend> backend, DType type) {
  backend_ = std::move(backend);
  net_type_ = type;
  decisions_.clear();
  runners_.clear();
  called_ = refused_ = nullptr;
  has_run_ = false;
  const Run run = backend_ ? hinted_run(graph_, region_, type) : Run();
  if (run.empty()) return;
  Decision decision = make_decision(run);
  for (Decision::Call& each : decision.calls) {
    for (auto& [use, tensor, value, replaces] : each.call.operands) {
      if (tensor.memory.handle == 0) tensor.memory = future_memory(replaces >= 0 ? replaces : value);
    }
    std::ignore = each.runner->prepare(each.call.program());
  }
}

/// If calls can compute the covered values, they replace the decision's.
Status Decisions::try_calls(const std::vector<bool>& covered, Decision& decision) {
  VKNORM_LET(written, write_calls(graph_, region_, decision.run, covered));
  std::vector<Decision::Call> calls;
  std::set<const Node*> nodes;
  for (FusedCall& call : written) {
    VKNORM_LET(bytes, scratch_bytes(call.operation, backend_->profile(), call.program()));
    const auto make_runner = [&] { return std::make_shared<Runner>(call.operation, backend_); };
    const auto suits = [&](const Runner& known) { return same_operation(known.operation(), call.operation); };
    // A runner bounds the number of kernels that its operation compiles, so all shapes share one. But it
    // caches only its latest plan, so each further part of a Concat gets its own.
    std::shared_ptr<Runner> runner =
        calls.empty() ? find_or_make(runners_, suits, make_runner) : make_runner();
    nodes.insert(call.nodes.begin(), call.nodes.end());
    calls.push_back({std::move(call), std::move(runner), bytes});
  }
  decision.calls = std::move(calls);
  decision.nodes = std::move(nodes);
  return {};
}

Decision Decisions::make_decision(std::span<const Value> asked) {
  Decision decision = {{asked.begin(), asked.end()}, {asked.begin(), asked.end()}};
  // The first value whose shape the plugin cannot tell. Only its original layer can compute that.
  const std::optional<int> unfit = infer_shapes(decision.run, net_type_);
  if (unfit && *unfit + 1 < std::ssize(asked)) decision.computed_first = unfit;
  if (!unfit) find_alias(decision);
  if (!unfit && !decision.same_as && backend_ && asked.back().is_pending()) choose_calls(decision);
  // Memory can be shared only once it exists. The layer that makes it may also choose another packing than
  // expected.
  if (decision.same_as && asked[*decision.same_as].node != nullptr)
    decision.computed_first = decision.same_as;
  // A Reshape that is no call may still turn out to share its input's memory.
  const Value& last = asked.back();
  if (!unfit && decision.nodes.empty() && is_reshape(*last.node) && asked[last.inputs[0]].is_pending())
    decision.computed_first = last.inputs[0];
  for (const Decision::Call& each : decision.calls) {
    for (const FusedCall::Operand& operand : each.call.operands) {
      if (!is_written(operand.use->role) && operand.value >= 0 && asked[operand.value].is_pending())
        decision.computed_first = operand.value;
    }
  }
  return decision;
}

void Decisions::choose_calls(Decision& decision) {
  const Run& run = decision.run;
  const std::vector<bool> to_norm = path_to_norm(region_, run);
  const Status whole = try_calls(std::vector(run.size(), true), decision);
  if (!to_norm.empty() || !region_.norm) decision.refusal = whole.message();
  if (!whole.ok()) choose_part(to_norm, decision);
  // A single layer without a norm is left to ncnn, unless a call does better.
  if (decision.nodes.size() != 1 || decision.calls[0].call.has_norm || gains_alone(run)) return;
  decision.calls.clear();
  decision.nodes.clear();
}

/// For a run that cannot be one call.
void Decisions::choose_part(const std::vector<bool>& to_norm, Decision& decision) {
  if (!to_norm.empty() && try_calls(to_norm, decision).ok()) return extend(to_norm, decision);
  // If the norm cannot reach the last layer, that runs alone. The layers before it then get another try with
  // the norm.
  std::vector<bool> only_last(decision.run.size());
  only_last.back() = true;
  if (try_calls(only_last, decision).ok() && to_norm.empty()) extend(only_last, decision);
}

/// Tries to cover each other pending value too, from the last to the first.
void Decisions::extend(std::vector<bool> covered, Decision& decision) {
  for (size_t index = covered.size(); index-- > 0;) {
    if (covered[index] || !decision.run[index].is_pending()) continue;
    covered[index] = true;
    covered[index] = try_calls(covered, decision).ok();
  }
}

void Decisions::begin_inference() {
  const std::lock_guard lock(mutex_);
  has_run_ = true;
  called_ = refused_ = nullptr;
}

std::shared_ptr<const Decision> Decisions::preview(std::span<const Value> run) {
  const std::lock_guard lock(mutex_);
  return find_or_make(
      decisions_, [&](const Decision& known) { return std::ranges::equal(known.asked, run); },
      [&] { return std::make_shared<const Decision>(make_decision(run)); });
}

std::shared_ptr<const Decision> Decisions::decide(std::span<const Value> run) {
  std::shared_ptr<const Decision> decision = preview(run);
  const std::lock_guard lock(mutex_);
  const int last = region_.norm ? region_.norm->nodes.back() : region_.nodes.back();
  if (decision->nodes.contains(&graph_.nodes[last])) called_ = decision;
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
  if (called_)
    result.ran_as = region_.name(graph_, [&](const Node& node) { return called_->nodes.contains(&node); });
  if (refused_) {
    result.reason = refused_->refusal;
  } else if ((has_run_ || called_) && result.ran_as != result.pattern) {
    result.reason = "a blob inside it was fed, was on the host, or was needed before the rest";
  }
  return result;
}

}  // namespace vknorm::plugin
