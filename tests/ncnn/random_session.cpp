#include "random_session.h"

#include <layer_type.h>

#include "base/errors.h"

namespace vknorm::test {
namespace {

constexpr int kAbsent = -1;

/// Follows the two tables of stock ncnn's Extractor. An entry says which of the two sizes its blob has.
class Tables {
 public:
  Tables(const ncnn::Net& net, const std::array<BlobSizes, 2>& sizes, bool light)
      : host(net.blobs().size(), kAbsent), gpu(host), net_(&net), sizes_(&sizes), light_(light) {}

  /// False if stock ncnn could not, and the tables are then undefined.
  bool extract(int blob, bool on_gpu) {
    std::vector<int>& wanted = on_gpu ? gpu : host;
    if (wanted[blob] != kAbsent) return true;
    if (!has(blob)) {
      // From a layer on the CPU, it would give an empty VkMat.
      if (!run(producer_of(blob)) || (on_gpu && gpu[blob] == kAbsent)) return false;
    }
    if (wanted[blob] == kAbsent) wanted[blob] = std::max(host[blob], gpu[blob]);
    return true;
  }

  std::vector<int> host;
  std::vector<int> gpu;

 private:
  bool has(int blob) const { return host[blob] != kAbsent || gpu[blob] != kAbsent; }
  const ncnn::Layer& producer_of(int blob) const { return *net_->layers()[net_->blobs()[blob].producer]; }

  bool run(const ncnn::Layer& layer) {
    if (layer.typeindex == ncnn::LayerType::Input) return false;
    std::vector<int>& own = layer.support_vulkan ? gpu : host;
    std::vector<int>& other = layer.support_vulkan ? host : gpu;
    for (const int bottom : layer.bottoms) {
      if (!has(bottom) && !run(producer_of(bottom))) return false;
      if (own[bottom] == kAbsent)
        own[bottom] = light_ ? std::exchange(other[bottom], kAbsent) : other[bottom];
    }
    int which = layer.bottoms.empty() ? 0 : own[layer.bottoms[0]];
    if (layer.typeindex != ncnn::LayerType::BinaryOp) {
      const auto fits = [&](int option) {
        return std::ranges::all_of(
            layer.bottoms, [&](int blob) { return (*sizes_)[own[blob]][blob] == (*sizes_)[option][blob]; });
      };
      if (!fits(which) && !fits(which = 1 - which)) return false;
    } else if (layer.bottoms.size() == 2) {
      const Dims& first = (*sizes_)[which][layer.bottoms[0]];
      const Dims& second = (*sizes_)[own[layer.bottoms[1]]][layer.bottoms[1]];
      if (which != own[layer.bottoms[1]]) which = broadcast_result(first, second, layer.tops[0]);
      if (which == kAbsent) return false;
    }
    for (const int top : layer.tops) own[top] = which;
    for (const int bottom : layer.bottoms) own[bottom] = light_ ? kAbsent : own[bottom];
    return true;
  }

  int broadcast_result(Dims first, Dims second, int top) const {
    if (element_count(first) == 1) first = second.rank() >= first.rank() ? second : first;
    if (element_count(second) == 1) second = first.rank() >= second.rank() ? first : second;
    if (first.rank() != second.rank()) return kAbsent;
    for (int axis = 0; axis < first.rank(); ++axis) {
      if (first[axis] == 1) first[axis] = second[axis];
      if (second[axis] != 1 && second[axis] != first[axis]) return kAbsent;
    }
    return first == (*sizes_)[0][top] ? 0 : (first == (*sizes_)[1][top] ? 1 : kAbsent);
  }

  const ncnn::Net* net_;
  const std::array<BlobSizes, 2>* sizes_;
  bool light_;
};

}  // namespace

Session random_session(const ncnn::Net& stock, const std::array<BlobSizes, 2>& sizes, Dice& dice) {
  Session session = {.light = !dice.one_in(4)};
  Tables tables(stock, sizes, session.light);
  const bool has_batches = kHasBatches && dice.one_in(5);
  const size_t rarity_of_other_size = dice.among<size_t>({3, 1000});
  const auto feed = [&](int blob) {
    const bool on_gpu = dice.one_in(3);
    const int which = dice.one_in(rarity_of_other_size) ? 1 : 0;
    (on_gpu ? tables.gpu : tables.host)[blob] = which;
    const Dims& shape = sizes[which][blob];
    const BlobSpec spec = {.shape = shape,
                           .pack = dice.one_in(3) ? 1 : blobs::natural_pack(shape),
                           .batch = has_batches && !dice.one_in(4) ? 2 : 1};
    session.actions.push_back(
        {on_gpu ? Action::feed_on_gpu : Action::feed, blob, spec, static_cast<unsigned>(dice.below(1000))});
  };
  const auto try_to_extract = [&](int blob) {
    const bool on_gpu = dice.one_in(4);
    Tables after = tables;
    if (!after.extract(blob, on_gpu)) return false;
    tables = after;
    session.actions.push_back({on_gpu ? Action::extract_on_gpu : Action::extract, blob});
    return true;
  };

  for (const int input : stock.input_indexes()) {
    if (!dice.one_in(12)) feed(input);
  }
  for (size_t count = dice.below(8); count > 0; --count) {
    const auto blob = static_cast<int>(dice.below(stock.blobs().size()));
    const bool is_extracted = !dice.one_in(3) && try_to_extract(blob);
    // As a ControlNet does, it may feed a blob that it has just extracted.
    if (is_extracted && !dice.one_in(3)) continue;
    feed(blob);
    if (tables.host[blob] == kAbsent || dice.one_in(2)) continue;
    tables.gpu[blob] = kAbsent;
    session.actions.push_back({Action::clear_on_gpu, blob});
  }
  std::vector<int> outputs = stock.output_indexes();
  if (!dice.one_in(3)) std::ranges::reverse(outputs);
  std::ranges::for_each(outputs, try_to_extract);
  return session;
}

std::string to_string(const Session& session, const ncnn::Net& net) {
  constexpr std::array kNames = {"feed", "feed on the GPU", "clear on the GPU", "extract",
                                 "extract on the GPU"};
  std::string text = session.light ? "in light mode" : "out of light mode";
  for (const auto& [kind, blob, spec, seed] : session.actions) {
    text += concat("; ", kNames[kind], " ", net.blobs()[blob].name);
    if (kind <= Action::feed_on_gpu) text += concat(" (", spec.batch, " of ", to_string(spec.shape), ")");
  }
  return text;
}

Outcome run_session(const ncnn::Net& net, const Session& session) {
  const ncnn::VulkanDevice* device = net.vulkan_device();
  ncnn::Option opt = net.opt;
  opt.blob_vkallocator = opt.workspace_vkallocator = device->acquire_blob_allocator();
  opt.staging_vkallocator = device->acquire_staging_allocator();
  const DType type = opt.use_bf16_packed ? DType::bf16 : (opt.use_fp16_packed ? DType::f16 : DType::f32);
  Outcome outcome;
  ncnn::Extractor extractor = net.create_extractor();
  extractor.set_light_mode(session.light);
  extractor.set_blob_vkallocator(opt.blob_vkallocator);
  extractor.set_workspace_vkallocator(opt.workspace_vkallocator);
  extractor.set_staging_vkallocator(opt.staging_vkallocator);
  for (const auto& [kind, blob, spec, seed] : session.actions) {
    // They are positive, since a root may be taken of them.
    std::vector<float> values;
    for (const double value : noise(element_count(spec.shape) * spec.batch, seed))
      values.push_back(static_cast<float>(std::abs(value) + 0.25));
    ncnn::VkCompute cmd(device);
    ncnn::VkMat on_gpu;
    ncnn::Mat result;
    if (kind == Action::feed)
      extractor.input(blob, blobs::make_blob({.shape = spec.shape, .batch = spec.batch}, values));
    if (kind == Action::feed_on_gpu)
      cmd.record_clone(blobs::make_blob({spec.shape, type, spec.pack, spec.batch}, values), on_gpu, opt);
    if (kind == Action::feed_on_gpu || kind == Action::clear_on_gpu) extractor.input(blob, on_gpu);
    if (kind == Action::extract) outcome.code = extractor.extract(blob, result);
    if (kind == Action::extract_on_gpu) outcome.code = extractor.extract(blob, on_gpu, cmd);
    if (outcome.code != 0) break;
    if (kind == Action::extract_on_gpu && !on_gpu.empty()) cmd.record_clone(on_gpu, result, opt);
    if (!on_gpu.empty()) {
      EXPECT_EQ(cmd.submit_and_wait(), 0);
    }
    if (kind < Action::extract) continue;
    values = blobs::read_blob(result, kind == Action::extract ? DType::f32 : type);
    outcome.blobs.emplace_back(values.begin(), values.end());
    outcome.shapes.push_back(blobs::shape_of(result));
  }
  extractor.clear();
  device->reclaim_blob_allocator(opt.blob_vkallocator);
  device->reclaim_staging_allocator(opt.staging_vkallocator);
  return outcome;
}

}  // namespace vknorm::test
