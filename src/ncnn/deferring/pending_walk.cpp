// The part of PendingRun that follows ncnn's order of work. An Extractor has two tables of blobs, one on the
// host and one on the GPU, and each layer prefers the table where it runs. The app can *feed* a blob into
// either (Extractor::input), so it would notice a blob in another table than stock ncnn leaves it in. So
// these rules mirror NetPrivate::forward_layer. A *moved* layer runs on the CPU in stock ncnn, and on the GPU
// here.
#include "ncnn/deferring/pending_run.h"

namespace vknorm::plugin {
namespace {

thread_local PendingRun* innermost = nullptr;

/// ncnn walks a net by recursion, and a deferring layer takes more of the stack than one of ncnn's. So once
/// this many runs are nested, `compute_distant_inputs` does the rest of the net in stretches of about this
/// many layers.
constexpr int kMaxDepth = 96;

}  // namespace

PendingRun::PendingRun(const Context& context, int region)
    : state_(context.state),
      graph_(state_.graph),
      blobs_(context.blobs),
      cmd_(context.cmd),
      opt_(blobs_.opt),
      to_gather_(GatheredStatistics::attached_to(blobs_, GatheredStatistics::kGather)),
      to_apply_(GatheredStatistics::attached_to(blobs_, GatheredStatistics::kApply)),
      region_(region),
      decisions_(region < 0 ? nullptr : &state_.regions.at(region)),
      outer_(std::exchange(innermost, this)),
      depth_(outer_ == nullptr ? 0 : outer_->depth_ + 1) {
  // So that most runs allocate only once.
  const size_t room = decisions_ != nullptr ? 2 * decisions_->region().nodes.size() + 2 : 0;
  run_.reserve(room);
  data_.reserve(room);
  blob_uses_.reserve(2 * room);
}

// Only after a failure does a run still hold blobs. They go back, so that a later extraction can go on from
// them.
PendingRun::~PendingRun() {
  for (const BlobUse& use : blob_uses_) {
    if (data_[use.value].uses > 0 && !blobs_.has(use.blob)) blobs_.gpu[use.blob] = data_[use.value].blob;
  }
  for (const int blob : size_lenders_) blobs_.gpu[blob].release();  // See lend_sizes.
  PendingRun** link = &innermost;
  while (*link != this) link = &(*link)->outer_;
  *link = outer_;
}

PendingRun* PendingRun::find(const Extraction& blobs, int region) {
  PendingRun* run = region < 0 ? nullptr : innermost;
  while (run != nullptr && (run->region_ != region || &run->blobs_ != &blobs)) run = run->outer_;
  return run;
}

int PendingRun::run_layer(const Context& context, const Node& node, int wanted) {
  std::optional<PendingRun> own;
  PendingRun* run = find(context.blobs, node.region);
  if (run == nullptr) run = &own.emplace(context, node.region);
  // A Split or a Slice may have been noted already, when a layer outside the region asks for one of its tops.
  const auto is_promised = [&](int top) { return run->promise_of(top) != nullptr; };
  if (std::ranges::none_of(node.layer->tops, is_promised)) VKNORM_TRY_NCNN(run->note_layer(node, wanted));
  VKNORM_TRY_NCNN(run->keep_promises());
  if (ncnn::VkMat& result = context.blobs.gpu[node.top()];
      !result.empty() && run->belongs_on_host(node, wanted))
    VKNORM_TRY_NCNN(download(*node.layer, std::exchange(result, {}), context.blobs.host[node.top()],
                             context.cmd, context.blobs.opt));
  return own ? own->settle_for_app(node) : 0;
}

/// Whether a moved layer's result must be downloaded, so that it is only on the host, as in stock ncnn. A
/// net's output must be, or a Mat that the app feeds over it would lose to the copy on the GPU. So must a
/// MatMul's fp32 result, unless one of the plugin's layers takes it in fp32.
bool PendingRun::belongs_on_host(const Node& node, int wanted) const {
  if (!node.is_moved()) return false;
  const Edge& result = graph_.edges[node.top()];
  // If the app extracts only VkMats, stock ncnn gives it an empty one here, so the result may stay on the
  // GPU.
  if (result.readers.empty()) return !blobs_.has_extracted_only_vkmats();
  return node.is_fp32 && !(result.is_fp32 && wanted != kNoBlob);
}

PendingRun& PendingRun::outermost() {
  PendingRun* found = this;
  for (PendingRun* run = outer_; run != nullptr; run = run->outer_)
    found = &run->blobs_ == &blobs_ ? run : found;
  return *found;
}

int PendingRun::note_layer(const Node& node, int wanted) {
  if (decisions_ != nullptr && node.index == decisions_->region().nodes.back()) decisions_->begin_inference();
  // A moved layer runs on the CPU after all if its result stays in the Extractor for a later extraction: a
  // Mat that the app feeds over that result would be ignored if the result had a copy on the GPU.
  const bool result_stays =
      !opt_.lightmode || (wanted == kNoBlob && !node.is_fp32 && !graph_.edges[node.top()].readers.empty());
  const bool is_on_host = !node.layer->support_vulkan && (result_stays || !node.is_moved());
  for (const int blob : node.layer->bottoms) {
    if (opt_.lightmode && graph_.only_lends_sizes(blob) && !blobs_.has(blob))
      outermost().size_lenders_.push_back(blob);
  }
  VKNORM_TRY_NCNN(prepare_inputs(node, is_on_host));
  if (is_on_host || (node.is_moved() && !prepare_for_gpu(node))) return run_on_host(node);
  state_.originals[node.index]->has_run_on_cpu = false;
  return decisions_ == nullptr && node.type != type::Split ? run_at_once(node, wanted)
                                                           : promise_tops(node, wanted);
}

/// Adds a value to the run for each of the node's tops. A Split's tops are all the value of its input.
int PendingRun::promise_tops(const Node& node, int wanted) {
  Value value = {.node = &node};
  for (size_t position = 0; const int blob : node.layer->bottoms) {
    if (node.type != type::Split && promise_of(blob) == nullptr && blobs_.gpu[blob].empty())
      return log_status(*node.layer, invalid("an input blob is empty"));
    if (decisions_ == nullptr) repack(*node.layer, blobs_.gpu[blob], cmd_, opt_);
    ++data_[value.inputs[position++] = value_of(blob)].uses;
  }
  for (const int blob : node.layer->bottoms) use_up(blob);
  if (node.type == type::MemoryData && !node.weights->host().empty()) value.constant = node.index;
  if (is_reshape(node) && graph_.is_constant(node.top())) value.constant = run_[value.inputs[0]].constant;

  // A layer that runs overwrites those of its tops that were fed, and their readers must see that.
  const bool overwrites = std::ranges::any_of(node.layer->tops, [&](int top) { return blobs_.has(top); });
  for (const int top : node.layer->tops) {
    // Only a deferring layer that has asked for a blob can take it in another type than the net's.
    value.is_fp32 = graph_.edges[top].is_fp32 && opt_.lightmode && top == wanted;
    value.is_unpacked = graph_.edges[top].is_unpacked && opt_.lightmode;
    const int result = node.type == type::Split ? value.inputs[0] : add_value(value);
    ++value.top;
    if (node.type == type::Split && !overwrites && lend_sizes(top, result)) continue;
    ++data_[result].uses;
    blob_uses_.push_back({top, result, /*is_promised=*/true});
  }
  for (const int input : value.used_inputs()) drop_use(input);
  return overwrites ? keep_promises() : 0;
}

/// Converters flatten a Gemm's input, and restore the axes with a Reshape that reads a copy of that input
/// only for its sizes. If such a Reshape is waiting for `blob`, this gives the blob uninitialized memory of
/// the right shape and returns true, so that its values need not be computed.
bool PendingRun::lend_sizes(int blob, int value) {
  if (!run_[value].is_pending() || std::ranges::count(outermost().size_lenders_, blob) == 0) return false;
  const BlobShape shape = decisions_->preview(up_to(value))->run.back().shape;
  if (shape.dims != 0) blobs_.gpu[blob] = shape.allocate(opt_.blob_vkallocator);
  return !blobs_.gpu[blob].empty();
}

/// Afterwards each bottom is promised, or in the Extractor.
int PendingRun::prepare_inputs(const Node& node, bool is_on_host) {
  std::list<PendingRun> waiting_splits;
  GpuBlobs as_found;
  for (const int blob : node.layer->bottoms) {
    if (!blobs_.has(blob) && promise_of(blob) == nullptr)
      VKNORM_TRY_NCNN(prepare(blob, is_on_host, waiting_splits));
    if (!node.layer->support_vulkan && node.layer->bottoms.size() > 1) as_found.push_back(blobs_.gpu[blob]);
    if (!node.layer->support_vulkan || blobs_.gpu[blob].dims != 0 || blobs_.host[blob].dims == 0) continue;
    cmd_.record_upload(blobs_.host[blob], blobs_.gpu[blob], opt_);
    if (opt_.lightmode) blobs_.host[blob].release();
  }
  for (PendingRun& split : waiting_splits) VKNORM_TRY_NCNN(split.keep_promises());
  // For a layer on the CPU, ncnn downloads each input before it computes the next. So it reads a fed input
  // even if computing the next one ran a Split that overwrote it.
  for (size_t position = 0; position < as_found.size(); ++position) {
    const int blob = node.bottom(position);
    const ncnn::VkMat& found = as_found[position];
    if (blobs_.host[blob].dims == 0 && !found.empty() && found.data != blobs_.gpu[blob].data)
      VKNORM_TRY_NCNN(download(*node.layer, found, blobs_.host[blob], cmd_, opt_));
  }
  return 0;
}

/// Computes or promises a missing blob. If another region's Split makes it, that region's new run goes into
/// `waiting_splits`, and the caller finishes it once all the reader's inputs are prepared.
int PendingRun::prepare(int blob, bool is_for_host, std::list<PendingRun>& waiting_splits) {
  const Node* producer = graph_.producer(blob);
  const Context context = {state_, blobs_, cmd_};
  if (depth_ >= kMaxDepth) VKNORM_TRY_NCNN(compute_distant_inputs(blob));
  if (producer == nullptr || !state_.originals[producer->index])
    return blobs_.extract(blob, ncnn::VkMat(), cmd_);
  // Between two layers on the CPU, a blob is not rounded.
  const int wanted = is_for_host && producer->is_moved() ? kNoBlob : blob;
  if (decisions_ != nullptr && (producer->region == region_ || graph_.is_constant(blob)))
    return note_layer(*producer, wanted);
  // In `sum + f(norm(sum))`, the sum is asked for first. Its run waits while the Add's other input is
  // computed, which brings the norm into that run. One call can then store both.
  if (producer->type == type::Split && producer->region >= 0 && find(blobs_, producer->region) == nullptr)
    return waiting_splits.emplace_back(context, producer->region).note_layer(*producer, blob);
  const bool can_adopt = decisions_ != nullptr && opt_.lightmode && !is_for_host && !graph_.edges[blob].kept;
  if (can_adopt && producer->type == type::Slice && producer->region == producer->index)
    return adopt_part(*producer, blob);
  return run_layer(context, *producer, wanted);
}

/// Takes one part of a Slice into this run, whose call then reads it straight from the Slice's input. The
/// other parts stay promised, in a run of the Slice's own that lasts until they have all been asked for.
int PendingRun::adopt_part(const Node& slice, int blob) {
  std::list<PendingRun>& slices = outermost().slices_;
  PendingRun* source = find(blobs_, slice.region);
  if (source == nullptr) source = &slices.emplace_back(Context{state_, blobs_, cmd_}, slice.region);
  if (source->promise_of(blob) == nullptr) VKNORM_TRY_NCNN(source->note_layer(slice, blob));
  const BlobUse* promise = source->promise_of(blob);
  // Only a value in memory can go to another run, since a pending one refers to its own run's values.
  if (promise != nullptr) VKNORM_TRY_NCNN(source->compute(source->run_[promise->value].inputs[0]));
  // Where no call can cut a part out, ncnn's Slice should run once, and not in every run that takes a part.
  if (promise == nullptr || source->decisions_->preview(source->up_to(promise->value))->calls.empty()) {
    VKNORM_TRY_NCNN(source->keep_promises());
  } else {
    Value part = source->run_[promise->value];
    part.inputs[0] = add_value(source->run_[part.inputs[0]], source->data_[part.inputs[0]].blob);
    part.is_fp32 = graph_.edges[blob].is_fp32;
    blob_uses_.push_back({blob, add_value(part), /*is_promised=*/true});
    ++data_.back().uses;
    source->use_up(blob);
  }
  if (std::ranges::none_of(source->blob_uses_, &BlobUse::is_promised))
    slices.remove_if([&](const PendingRun& run) { return &run == source; });
  return 0;
}

/// Bounds the depth of the recursion, which would follow each layer's first missing input down to the net's
/// input. This walks the same path in a loop, and has ncnn compute a blob about every kMaxDepth layers, the
/// most distant first. The layers run in the same order either way.
int PendingRun::compute_distant_inputs(int blob) {
  std::vector<int> stops;
  int stretch = 0;
  // A run that has begun may have promised what seems to be missing.
  for (const Node* node = graph_.producer(blob); node != nullptr && find(blobs_, node->region) == nullptr;) {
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

/// Whether stopping at this blob costs at most one more dispatch, and no precision.
bool PendingRun::can_be_computed_apart(int blob) const {
  const Node& node = *graph_.producer(blob);
  const bool ends_region =
      node.region < 0 || node.index == state_.regions.at(node.region).region().nodes.back();
  return node.layer->support_vulkan && !graph_.edges[blob].is_fp32 && !graph_.is_constant(blob) &&
         (ends_region || (node.type == type::Split && !node.is_in_chain));
}

/// Whether a moved layer can run on the GPU now. Not if an input is on the host, since the upload would round
/// it to 16 bits. A norm is the exception: this uploads its input in fp32.
bool PendingRun::prepare_for_gpu(const Node& moved) {
  if (ncnn::Mat& on_host = blobs_.host[moved.bottom()];
      on_host.dims != 0 && blobs_.gpu[moved.bottom()].dims == 0 && is_norm_layer(moved.type)) {
    // Only if the blob has no copy on the GPU: stock ncnn would leave that copy as it is.
    ncnn::VkMat& on_gpu = blobs_.gpu[moved.bottom()];
    cmd_.record_upload(as_plain_floats(std::exchange(on_host, {}), opt_), on_gpu, in_fp32(opt_));
    return true;
  }
  const bool are_on_gpu = std::ranges::all_of(moved.layer->bottoms, [&](int blob) {
    const ncnn::VkMat& on_gpu = blobs_.gpu[blob];
    return blobs_.host[blob].dims == 0 && (on_gpu.empty() || graph_.edges[blob].is_fp32 ||
                                           on_gpu.elembits() == 8 * element_bytes(storage_type(opt_)));
  });
  if (!are_on_gpu || moved.type != type::MatMul) return are_on_gpu;
  return state_.product_for(moved).suits(blobs_.gpu[moved.bottom(0)], blobs_.gpu[moved.bottom(1)]);
}

int PendingRun::run_on_host(const Node& node) {
  VKNORM_TRY_NCNN(refuse_seam(node));
  VKNORM_TRY_NCNN(keep_promises());
  for (const int blob : node.layer->bottoms) {
    if (blobs_.host[blob].dims != 0 || blobs_.gpu[blob].empty()) continue;
    VKNORM_TRY_NCNN(download(*node.layer, blobs_.gpu[blob], blobs_.host[blob], cmd_, opt_));
    if (opt_.lightmode) blobs_.gpu[blob].release();
  }
  state_.originals[node.index]->has_run_on_cpu = true;
  return state_.originals[node.index]->run_on_host(blobs_.host, opt_);
}

/// For a layer outside all regions: a MatMul, a statistic in fp32, or a reader of a moved layer.
int PendingRun::run_at_once(const Node& node, int wanted) {
  GpuBlobs inputs;
  for (const int blob : node.layer->bottoms) inputs.push_back(blobs_.gpu[blob]);
  GpuBlobs outputs(node.layer->tops.size());
  const bool is_read_in_fp32 = graph_.edges[node.top()].is_fp32 && opt_.lightmode && wanted != kNoBlob;
  const DType type =
      node.is_fp32 && (is_read_in_fp32 || belongs_on_host(node, wanted)) ? DType::f32 : storage_type(opt_);
  if (observer != nullptr) observer->begin_layer(*node.layer);
  if (node.type == type::MatMul) {
    const Result<ncnn::VkMat> product =
        state_.product_for(node).multiply({inputs[0], inputs[1]}, type, cmd_, opt_);
    VKNORM_TRY_NCNN(log_status(*node.layer, product.status()));
    outputs[0] = *product;
  } else {
    const bool is_last_use = !inputs.empty() && opt_.lightmode && has_references(inputs[0], 2);
    VKNORM_TRY_NCNN(state_.originals[node.index]->run(std::move(inputs), outputs, is_last_use, cmd_, opt_));
    if (node.is_fp32 && type != DType::f32) convert(*node.layer, outputs[0], type, cmd_, opt_);
  }
  for (size_t position = 0; const int top : node.layer->tops) blobs_.gpu[top] = outputs[position++];
  for (const int blob : node.layer->bottoms) use_up(blob);
  return 0;
}

/// The value of the run that a blob is, which is added if it is new. Blobs that share their memory, as a
/// Split's copies do, are one value.
int PendingRun::value_of(int blob) {
  if (const BlobUse* promise = promise_of(blob)) return promise->value;
  const ncnn::VkMat& data = blobs_.gpu[blob];
  const BlobShape shape(data, storage_type(opt_));
  int value = 0;
  while (value < std::ssize(run_) &&
         (data.empty() || data_[value].blob.data != data.data ||
          data_[value].blob.buffer_offset() != data.buffer_offset() || run_[value].shape != shape))
    ++value;
  if (value == std::ssize(run_))
    add_value({.shape = shape, .is_fp32 = graph_.edges[blob].is_fp32, .constant = constant_in(blob)}, data);
  blob_uses_.push_back({blob, value, /*is_promised=*/false});
  return value;
}

// Lets constant_in tell a constant's true copy from a blob that the app has fed in its place. A call reads a
// constant from the weights, so it must know. The Split's input is used up by now, so its entry keeps a
// reference to the copies' memory. That has dims 0, so ncnn takes it for absent.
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

/// Drops a blob that a noted layer reads, as ncnn's light mode drops the bottoms of a layer that has run.
void PendingRun::use_up(int blob) {
  if (opt_.lightmode || is_kv_cache(blobs_.gpu[blob], opt_)) blobs_.gpu[blob].release();
  BlobUse* promise = opt_.lightmode ? promise_of(blob) : nullptr;
  if (promise == nullptr) return;
  promise->is_promised = false;
  drop_use(promise->value);
}

PendingRun::BlobUse* PendingRun::promise_of(int blob) {
  const auto is_it = [&](const BlobUse& use) { return use.blob == blob && use.is_promised; };
  const auto use = std::find_if(blob_uses_.rbegin(), blob_uses_.rend(), is_it);
  return use == blob_uses_.rend() ? nullptr : &*use;
}

}  // namespace vknorm::plugin
