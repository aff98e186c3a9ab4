// The part of PendingRun that follows ncnn's order of work, and its rules for the two tables of blobs.
#include "ncnn/deferring/pending_run.h"

namespace vknorm::plugin {
namespace {

thread_local PendingRun* innermost = nullptr;

/// ncnn walks a net by recursion, and a deferring layer takes more of the stack than one of ncnn's. So once
/// this many runs are nested, the rest of the net is computed in stretches of about this many layers.
constexpr int kMaxDepth = 96;

}  // namespace

PendingRun::PendingRun(const Context& context, int owner)
    : ledger_(context.ledger),
      graph_(ledger_.graph),
      blobs_(context.blobs),
      cmd_(context.cmd),
      opt_(blobs_.opt),
      to_gather_(GatheredStatistics::attached_to(blobs_, GatheredStatistics::kGather)),
      to_apply_(GatheredStatistics::attached_to(blobs_, GatheredStatistics::kApply)),
      owner_(owner),
      decisions_(owner < 0 ? nullptr : &ledger_.regions.at(owner)),
      outer_(std::exchange(innermost, this)),
      depth_(outer_ == nullptr ? 0 : outer_->depth_ + 1) {
  // So that most runs allocate only once.
  const size_t room = decisions_ != nullptr ? 2 * decisions_->region().nodes.size() + 2 : 0;
  run_.reserve(room);
  slots_.reserve(room);
  entries_.reserve(2 * room);
}

// Data is left only after a failure. It goes back, and a later extraction can go on from there.
PendingRun::~PendingRun() {
  for (const Entry& entry : entries_) {
    if (slots_[entry.value].uses > 0 && !blobs_.has(entry.blob))
      blobs_.gpu[entry.blob] = slots_[entry.value].data;
  }
  for (const int blob : size_lenders_) blobs_.gpu[blob].release();  // They may have no values.
  PendingRun** link = &innermost;
  while (*link != this) link = &(*link)->outer_;
  *link = outer_;
}

PendingRun* PendingRun::find(const Extraction& blobs, int owner) {
  PendingRun* run = owner < 0 ? nullptr : innermost;
  while (run != nullptr && (run->owner_ != owner || &run->blobs_ != &blobs)) run = run->outer_;
  return run;
}

int PendingRun::run_layer(const Context& context, const Node& node, int wanted) {
  std::optional<PendingRun> own;
  PendingRun* run = find(context.blobs, node.owner);
  if (run == nullptr) run = &own.emplace(context, node.owner);
  // ncnn asks for a Split that is noted already if a layer outside the region needs its sum.
  const auto is_promised = [&](int top) { return run->promise_of(top) != nullptr; };
  if (std::ranges::none_of(node.layer->tops, is_promised)) VKNORM_TRY_NCNN(run->note_layer(node, wanted));
  VKNORM_TRY_NCNN(run->keep_promises());
  if (ncnn::VkMat& result = context.blobs.gpu[node.top()];
      !result.empty() && run->belongs_on_host(node, wanted))
    VKNORM_TRY_NCNN(download(*node.layer, std::exchange(result, {}), context.blobs.host[node.top()],
                             context.cmd, context.blobs.opt));
  return own ? own->settle_for_program() : 0;
}

/// Stock ncnn leaves the result of a layer on the CPU only on the host. A program could tell the difference
/// where that is an output: a Mat that is fed over it would be ignored if it had a copy on the GPU. And a
/// product must reach the program, or a layer on the CPU, in fp32.
bool PendingRun::belongs_on_host(const Node& node, int wanted) const {
  if (!node.is_moved()) return false;
  const Edge& result = graph_.edges[node.top()];
  // Stock ncnn would give an empty VkMat, so one with the result takes nothing from any program.
  if (result.readers.empty()) return !blobs_.has_extracted_only_vkmats();
  return node.is_wide && !(result.is_wide && wanted != kNoBlob);
}

PendingRun& PendingRun::outermost() {
  PendingRun* found = this;
  for (PendingRun* run = outer_; run != nullptr; run = run->outer_)
    found = &run->blobs_ == &blobs_ ? run : found;
  return *found;
}

int PendingRun::note_layer(const Node& node, int wanted) {
  if (decisions_ != nullptr && node.index == decisions_->region().nodes.back()) decisions_->begin_inference();
  // Wherever a program could tell that a layer has moved, it runs on the CPU as in stock ncnn. That is so for
  // a result that remains in the Extractor: a Mat that is fed over it would be ignored if it had a copy on
  // the GPU.
  const bool remains =
      !opt_.lightmode || (wanted == kNoBlob && !node.is_wide && !graph_.edges[node.top()].readers.empty());
  const bool is_on_host = !node.layer->support_vulkan && (remains || !node.is_moved());
  for (const int blob : node.layer->bottoms) {
    if (opt_.lightmode && graph_.only_lends_sizes(blob) && !blobs_.has(blob))
      outermost().size_lenders_.push_back(blob);
  }
  VKNORM_TRY_NCNN(prepare_inputs(node, is_on_host));
  if (is_on_host || (node.is_moved() && !can_run_on_gpu(node))) return run_on_host(node);
  ledger_.originals[node.index]->has_run_on_cpu = false;
  return decisions_ == nullptr && node.type != type::Split ? run_at_once(node, wanted)
                                                           : promise_tops(node, wanted);
}

int PendingRun::promise_tops(const Node& node, int wanted) {
  Value value = {.node = &node};
  for (size_t position = 0; const int blob : node.layer->bottoms) {
    if (node.type != type::Split && promise_of(blob) == nullptr && blobs_.gpu[blob].empty())
      return report(*node.layer, invalid("an input blob is empty"));
    if (decisions_ == nullptr) repack(*node.layer, blobs_.gpu[blob], cmd_, opt_);
    ++slots_[value.inputs[position++] = value_of(blob)].uses;
  }
  for (const int blob : node.layer->bottoms) use_up(blob);
  if (node.type == type::MemoryData && !node.weights->host().empty()) value.constant = node.index;
  if (is_reshape(node) && graph_.is_constant(node.top())) value.constant = run_[value.inputs[0]].constant;

  // A layer that runs overwrites those of its tops that were fed, and their readers must see that.
  const bool overwrites = std::ranges::any_of(node.layer->tops, [&](int top) { return blobs_.has(top); });
  for (const int top : node.layer->tops) {
    // Only a deferring layer that has asked for a blob can take it in another type than the net's.
    value.is_wide = graph_.edges[top].is_wide && opt_.lightmode && top == wanted;
    value.is_unpacked = graph_.edges[top].is_unpacked && opt_.lightmode;
    const int result = node.type == type::Split ? value.inputs[0] : add_value(value);
    ++value.top;
    if (node.type == type::Split && !overwrites && lend_sizes(top, result)) continue;
    ++slots_[result].uses;
    entries_.push_back({top, result, /*is_promised=*/true});
  }
  for (const int input : value.used_inputs()) drop_use(input);
  return overwrites ? keep_promises() : 0;
}

/// A converter flattens the input of a Gemm, and gives the result its axes back with a Reshape that reads a
/// copy of that input for its sizes alone. If that Reshape is already waiting, nobody will see the copy's
/// values, so it only gets memory of the right shape. Returns whether that is so.
bool PendingRun::lend_sizes(int blob, int value) {
  if (!run_[value].is_pending() || std::ranges::count(outermost().size_lenders_, blob) == 0) return false;
  const BlobShape shape = decisions_->preview(up_to(value))->run.back().shape;
  if (shape.dims != 0) blobs_.gpu[blob] = shape.allocate(opt_.blob_vkallocator);
  return !blobs_.gpu[blob].empty();
}

int PendingRun::prepare_inputs(const Node& node, bool is_on_host) {
  std::list<PendingRun> sums;
  GpuBlobs as_found;
  for (const int blob : node.layer->bottoms) {
    if (!blobs_.has(blob) && promise_of(blob) == nullptr) VKNORM_TRY_NCNN(prepare(blob, is_on_host, sums));
    if (!node.layer->support_vulkan && node.layer->bottoms.size() > 1) as_found.push_back(blobs_.gpu[blob]);
    if (!node.layer->support_vulkan || blobs_.gpu[blob].dims != 0 || blobs_.host[blob].dims == 0) continue;
    cmd_.record_upload(blobs_.host[blob], blobs_.gpu[blob], opt_);
    if (opt_.lightmode) blobs_.host[blob].release();
  }
  for (PendingRun& sum : sums) VKNORM_TRY_NCNN(sum.keep_promises());
  // For a layer on the CPU, ncnn downloads each input before it computes the next. So a fed input counts even
  // if the Split that makes the next one has overwritten it since.
  for (size_t position = 0; position < as_found.size(); ++position) {
    const int blob = node.bottom(position);
    const ncnn::VkMat& found = as_found[position];
    if (blobs_.host[blob].dims == 0 && !found.empty() && found.data != blobs_.gpu[blob].data)
      VKNORM_TRY_NCNN(download(*node.layer, found, blobs_.host[blob], cmd_, opt_));
  }
  return 0;
}

int PendingRun::prepare(int blob, bool is_for_host, std::list<PendingRun>& sums) {
  const Node* producer = graph_.producer(blob);
  const Context context = {ledger_, blobs_, cmd_};
  if (depth_ >= kMaxDepth) VKNORM_TRY_NCNN(compute_distant_inputs(blob));
  if (producer == nullptr || !ledger_.originals[producer->index])
    return blobs_.extract(blob, ncnn::VkMat(), cmd_);
  // Between two layers on the CPU, a blob is not rounded.
  const int wanted = is_for_host && producer->is_moved() ? kNoBlob : blob;
  if (decisions_ != nullptr && (producer->owner == owner_ || graph_.is_constant(blob)))
    return note_layer(*producer, wanted);
  // In `sum + f(norm(sum))`, the sum is asked for first. It waits while the other bottoms are computed, so
  // that the norm's call can store it.
  if (producer->type == type::Split && producer->owner >= 0 && find(blobs_, producer->owner) == nullptr)
    return sums.emplace_back(context, producer->owner).note_layer(*producer, blob);
  const bool can_adopt = decisions_ != nullptr && opt_.lightmode && !is_for_host && !graph_.edges[blob].kept;
  if (can_adopt && producer->type == type::Slice && producer->owner == producer->index)
    return adopt_part(*producer, blob);
  return run_layer(context, *producer, wanted);
}

/// Takes one part of a Slice into this run, whose call then reads it straight from the Slice's input. The
/// other parts stay promised, in a run of the Slice's own that lasts until they have all been asked for.
int PendingRun::adopt_part(const Node& slice, int blob) {
  std::list<PendingRun>& slices = outermost().slices_;
  PendingRun* source = find(blobs_, slice.owner);
  if (source == nullptr) source = &slices.emplace_back(Context{ledger_, blobs_, cmd_}, slice.owner);
  if (source->promise_of(blob) == nullptr) VKNORM_TRY_NCNN(source->note_layer(slice, blob));
  const Entry* promise = source->promise_of(blob);
  // Where no call can cut a part out, ncnn's Slice should run once, and not in every run that takes a part.
  if (promise == nullptr || source->decisions_->preview(source->up_to(promise->value))->calls.empty()) {
    VKNORM_TRY_NCNN(source->keep_promises());
  } else {
    Value part = source->run_[promise->value];
    part.inputs[0] = add_value(source->run_[part.inputs[0]], source->slots_[part.inputs[0]].data);
    part.is_wide = graph_.edges[blob].is_wide;
    entries_.push_back({blob, add_value(part), /*is_promised=*/true});
    ++slots_.back().uses;
    source->use_up(blob);
  }
  if (std::ranges::none_of(source->entries_, &Entry::is_promised))
    slices.remove_if([&](const PendingRun& run) { return &run == source; });
  return 0;
}

/// The walk would first go down through the first missing input of each layer. So computing blobs on that
/// path, from its far end, changes nothing in the order of the work.
int PendingRun::compute_distant_inputs(int blob) {
  std::vector<int> stops;
  int stretch = 0;
  // A run that has begun may have promised what seems to be missing.
  for (const Node* node = graph_.producer(blob); node != nullptr && find(blobs_, node->owner) == nullptr;) {
    if (stretch++ >= kMaxDepth && can_be_computed_apart(blob)) {
      stops.push_back(blob);
      stretch = 0;
    }
    const std::vector<int>& bottoms = node->layer->bottoms;
    const auto missing = std::ranges::find_if(bottoms, [&](int bottom) { return !blobs_.has(bottom); });
    // A layer on the CPU would download its earlier inputs first.
    if (missing == bottoms.end() || (!node->layer->support_vulkan && missing != bottoms.begin())) break;
    node = graph_.producer(blob = *missing);
  }
  for (; !stops.empty(); stops.pop_back()) VKNORM_TRY_NCNN(blobs_.extract(stops.back(), ncnn::VkMat(), cmd_));
  return 0;
}

/// Whether that costs a dispatch at most, and no precision.
bool PendingRun::can_be_computed_apart(int blob) const {
  const Node& node = *graph_.producer(blob);
  const bool ends_region =
      node.owner < 0 || node.index == ledger_.regions.at(node.owner).region().nodes.back();
  return node.layer->support_vulkan && !graph_.edges[blob].is_wide && !graph_.is_constant(blob) &&
         (ends_region || (node.type == type::Split && !node.is_in_chain));
}

// An input on the host stays there, since 16 bits would round it.
bool PendingRun::can_run_on_gpu(const Node& moved) {
  if (ncnn::Mat& on_host = blobs_.host[moved.bottom()];
      on_host.dims != 0 && blobs_.gpu[moved.bottom()].dims == 0 && is_norm_layer(moved.type)) {
    // It is worth the upload, which need not round. A copy on the GPU would have to stay, as stock's does.
    ncnn::VkMat& on_gpu = blobs_.gpu[moved.bottom()];
    cmd_.record_upload(as_plain_floats(std::exchange(on_host, {}), opt_), on_gpu, in_fp32(opt_));
    return true;
  }
  const bool are_on_gpu = std::ranges::all_of(moved.layer->bottoms, [&](int blob) {
    const ncnn::VkMat& on_gpu = blobs_.gpu[blob];
    return blobs_.host[blob].dims == 0 && (on_gpu.empty() || graph_.edges[blob].is_wide ||
                                           on_gpu.elembits() == 8 * element_bytes(storage_type(opt_)));
  });
  if (!are_on_gpu || moved.type != type::MatMul) return are_on_gpu;
  return ledger_.product_for(moved).suits(blobs_.gpu[moved.bottom(0)], blobs_.gpu[moved.bottom(1)]);
}

int PendingRun::run_on_host(const Node& node) {
  VKNORM_TRY_NCNN(refuse_seam(node));
  VKNORM_TRY_NCNN(keep_promises());
  for (const int blob : node.layer->bottoms) {
    if (blobs_.host[blob].dims != 0 || blobs_.gpu[blob].empty()) continue;
    VKNORM_TRY_NCNN(download(*node.layer, blobs_.gpu[blob], blobs_.host[blob], cmd_, opt_));
    if (opt_.lightmode) blobs_.gpu[blob].release();
  }
  ledger_.originals[node.index]->has_run_on_cpu = true;
  return ledger_.originals[node.index]->run_on_host(blobs_.host, opt_);
}

/// For a layer outside all regions, which may have any number of blobs.
int PendingRun::run_at_once(const Node& node, int wanted) {
  GpuBlobs inputs;
  for (const int blob : node.layer->bottoms) inputs.push_back(blobs_.gpu[blob]);
  GpuBlobs outputs(node.layer->tops.size());
  const bool is_read_wide = graph_.edges[node.top()].is_wide && opt_.lightmode && wanted != kNoBlob;
  const DType type =
      node.is_wide && (is_read_wide || belongs_on_host(node, wanted)) ? DType::f32 : storage_type(opt_);
  if (observer != nullptr) observer->begin_layer(*node.layer);
  if (node.type == type::MatMul) {
    const Result<ncnn::VkMat> product =
        ledger_.product_for(node).multiply({inputs[0], inputs[1]}, type, cmd_, opt_);
    VKNORM_TRY_NCNN(report(*node.layer, product.status()));
    outputs[0] = *product;
  } else {
    const bool is_last_use = !inputs.empty() && opt_.lightmode && has_references(inputs[0], 2);
    VKNORM_TRY_NCNN(ledger_.originals[node.index]->run(std::move(inputs), outputs, is_last_use, cmd_, opt_));
    if (node.is_wide && type != DType::f32) convert(*node.layer, outputs[0], type, cmd_, opt_);
  }
  for (size_t position = 0; const int top : node.layer->tops) blobs_.gpu[top] = outputs[position++];
  for (const int blob : node.layer->bottoms) use_up(blob);
  return 0;
}

/// The copies that a Split has made are one value.
int PendingRun::value_of(int blob) {
  if (const Entry* promise = promise_of(blob)) return promise->value;
  const ncnn::VkMat& data = blobs_.gpu[blob];
  const BlobShape shape(data, storage_type(opt_));
  int value = 0;
  while (value < std::ssize(run_) &&
         (data.empty() || slots_[value].data.data != data.data ||
          slots_[value].data.buffer_offset() != data.buffer_offset() || run_[value].shape != shape))
    ++value;
  if (value == std::ssize(run_))
    add_value({.shape = shape, .is_wide = graph_.edges[blob].is_wide, .constant = constant_in(blob)}, data);
  entries_.push_back({blob, value, false});
  return value;
}

// A call reads a constant from the weights, in fp32, and a chain is a norm only if it knows its constants.
// But a Split's copies may wait in the Extractor for a later extraction, and the program may feed others in
// their place. So the Split's used-up input keeps a reference to the true copies' memory. With no dims, that
// counts as absent to ncnn.
void PendingRun::remember_constant(int copy) {
  const Node& split = *graph_.producer(copy);
  if (split.type != type::Split || blobs_.gpu[split.bottom()].dims != 0) return;
  ncnn::VkMat& reference = blobs_.gpu[split.bottom()] = blobs_.gpu[copy];
  reference.dims = reference.c = 0;
}

/// The MemoryData whose values the Extractor has for this blob, or -1.
int PendingRun::constant_in(int blob) const {
  if (!graph_.is_constant(blob) || graph_.producer(blob)->type != type::Split) return -1;
  const ncnn::VkMat& reference = blobs_.gpu[graph_.producer(blob)->bottom()];
  const bool is_true_copy = reference.dims == 0 && reference.data == blobs_.gpu[blob].data &&
                            BlobShape(blobs_.gpu[blob]).sizes() == graph_.edges[blob].sizes;
  return is_true_copy ? graph_.edges[blob].constant : -1;
}

/// As ncnn does with the bottoms of a layer that has run.
void PendingRun::use_up(int blob) {
  if (opt_.lightmode || is_kv_cache(blobs_.gpu[blob], opt_)) blobs_.gpu[blob].release();
  Entry* promise = opt_.lightmode ? promise_of(blob) : nullptr;
  if (promise == nullptr) return;
  promise->is_promised = false;
  drop_use(promise->value);
}

PendingRun::Entry* PendingRun::promise_of(int blob) {
  const auto is_it = [&](const Entry& entry) { return entry.blob == blob && entry.is_promised; };
  const auto entry = std::find_if(entries_.rbegin(), entries_.rend(), is_it);
  return entry == entries_.rend() ? nullptr : &*entry;
}

}  // namespace vknorm::plugin
