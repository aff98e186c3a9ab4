#include "test_net.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <iterator>
#include <map>
#include <random>
#include <set>
#include <sstream>

#include <datareader.h>

#include "conformance/accuracy.h"
#include "named_parameters.h"
#include "ncnn_setup.h"

#ifdef __SANITIZE_ADDRESS__
// ncnn unloads the driver as it exits, and Mesa leaks a little when it is unloaded.
extern "C" int dlclose(void* /*library*/) {
  return 0;
}
#endif

namespace vknorm::test {
namespace {

/// A .bin file of plain floats.
class WeightFile : public ncnn::DataReader {
 public:
  explicit WeightFile(const Values& values) : values_(values.begin(), values.end()) {}

  size_t read(void* buffer, size_t bytes) const override {
    const size_t count = std::min(bytes / sizeof(float), values_.size() - position_);
    std::copy_n(values_.data() + position_, count, static_cast<float*>(buffer));
    position_ += count;
    return count * sizeof(float);
  }

 private:
  std::vector<float> values_;
  mutable size_t position_ = 0;
};

ncnn::Mat blob_of(const BlobSpec& spec, const Values& values) {
  return blobs::make_blob(spec, std::vector<float>(values.begin(), values.end()));
}

void append(const ncnn::Mat& blob, DType type, Outcome& outcome) {
  const std::vector<float> values = blobs::read_blob(blob, type);
  outcome.blobs.emplace_back(values.begin(), values.end());
  outcome.shapes.push_back(blobs::shape_of(blob));
}

struct StrategyObserver : plugin::Observer {
  StrategyObserver() noexcept { plugin::observer = this; }
  ~StrategyObserver() override { plugin::observer = nullptr; }

  void begin_layer(const ncnn::Layer& /*layer*/) override {}
  void begin_call(const ncnn::Layer& /*layer*/, const Operands& /*operands*/) override {}
  void begin_call(const std::string& /*fusion*/, const plugin::FusedCall& /*call*/) override {}
  void recorded(const Dispatch& dispatch) override { latest = dispatch.strategy; }

  static inline thread_local const char* latest = "";
} strategy_observer;

}  // namespace

std::string TestNet::last_strategy() {
  return StrategyObserver::latest;
}

std::shared_ptr<plugin::DeviceState> narrowed_state(const ncnn::Option& opt,
                                                    const conformance::Narrowing& narrowing) {
  const Result<DeviceProfile> profile = narrow(plugin::profile_of(ncnn::get_gpu_info(), opt), narrowing);
  EXPECT_TRUE(profile.ok()) << profile.status().message();
  return profile.ok() ? std::make_shared<plugin::DeviceState>(*profile) : nullptr;
}

ncnn::Option gpu_options(DType storage) {
  ncnn::Option opt = ncnn_setup::options_for(storage);
  opt.num_threads = 1;
  opt.use_vulkan_compute = true;
  opt.use_fp16_arithmetic = false;
  opt.use_subgroup_ops = true;  // Not the default in release 20260113.
  return opt;
}

ncnn::Option cpu_options() {
  ncnn::Option opt = gpu_options();
  opt.use_vulkan_compute = false;
  opt.use_packing_layout = false;  // ncnn's packed norms use a reciprocal root that is good to 12 bits.
  return opt;
}

Values noise(int64_t count, unsigned seed, double mean) {
  std::minstd_rand random(seed + 1);
  Values values(static_cast<size_t>(count));
  for (double& value : values) value = mean + (static_cast<double>(random() % 127) - 63) / 32;
  return values;
}

Values joined(Values first, const Values& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

std::string param_text(const std::vector<std::string>& layers) {
  std::set<std::string> blobs;
  std::vector<std::string> lines;
  for (const std::string& layer : layers) {
    std::istringstream words(layer);
    std::string word;
    int bottoms = 0;
    int tops = 0;
    words >> word >> word >> bottoms >> tops;
    for (int index = 0; index < bottoms + tops && words >> word; ++index) {
      if (blobs.insert(word).second && index < bottoms) lines.push_back("Input " + word + " 0 1 " + word);
    }
    lines.push_back(with_ids(layer));
  }
  std::ostringstream text;
  text << "7767517\n" << lines.size() << ' ' << blobs.size() << '\n';
  std::ranges::copy(lines, std::ostream_iterator<std::string>(text, "\n"));
  return text.str();
}

std::vector<int> param_words(const std::vector<std::string>& layers) {
  std::istringstream text(param_text(layers));
  std::vector<int> words(3);
  text >> words[0] >> words[1] >> words[2] >> std::ws;
  std::map<std::string, int> blobs;
  for (std::string line; std::getline(text, line); words.push_back(-233)) {
    std::istringstream fields(line);
    std::string type;
    std::string field;
    int bottoms = 0;
    int tops = 0;
    fields >> type >> field >> bottoms >> tops;
    const int built_in = ncnn::layer_to_index(type.c_str());
    words.insert(words.end(), {built_in >= 0 ? built_in : ncnn::LayerType::CustomBit, bottoms, tops});
    for (int index = 0; index < bottoms + tops && fields >> field; ++index) {
      words.push_back(blobs.try_emplace(field, blobs.size()).first->second);
    }
    for (int id = 0; fields >> id && fields.ignore() >> field;) {
      if (id <= -23300) {
        words.push_back(id);
        std::istringstream list(field);
        for (std::string item; std::getline(list, item, ',');) words.push_back(std::stoi(item));
        continue;
      }
      const bool is_float = field.find_first_not_of("-0123456789") != std::string::npos;
      words.insert(words.end(), {id, is_float ? std::bit_cast<int>(std::stof(field)) : std::stoi(field)});
    }
  }
  return words;
}

TestNet::TestNet(const Model& model, const NetSetup& setup) {
  net_.opt = setup.opt;
  if (setup.device != nullptr) net_.set_vulkan_device(setup.device);
  if (setup.before_registering) setup.before_registering(net_);
  if (setup.plugin && !setup.load) load_code_ = register_layers(net_, setup.options);
  if (setup.after_registering) setup.after_registering(net_);
  if (load_code_ != 0) return;
  if (setup.load) {
    load_code_ = load_param_mem(net_, param_text(model.layers).c_str(), *setup.load);
  } else if (setup.binary) {
    const std::vector<int> words = param_words(model.layers);
    const auto* bytes = reinterpret_cast<const unsigned char*>(words.data());
    load_code_ = net_.load_param_bin(ncnn::DataReaderFromMemory(bytes));
  } else {
    load_code_ = net_.load_param_mem(param_text(model.layers).c_str());
  }
  // Older versions of ncnn carry on after a layer has refused its parameters.
  if (std::ranges::count(net_.layers(), nullptr) != 0) load_code_ = -1;
  if (load_code_ != 0) return;
  // So that the tests can say which blobs they mean.
  if (setup.binary) net_.mutable_blobs().front().name = "x";
  if (setup.binary) net_.mutable_blobs().back().name = "y";
  std::set<ncnn::Layer*> seen;
  const auto note = [&](ncnn::Layer* layer) {
    if (plugin::GpuLayer::from(layer) != nullptr && seen.insert(layer).second)
      ours_.push_back(plugin::GpuLayer::from(layer));
  };
  if (const plugin::NetState* net_state = plugin::NetState::of(net_)) {
    note(net_.layers().back());
    for (const plugin::Node& node : net_state->graph.nodes) note(node.layer);
  }
  std::ranges::for_each(net_.layers(), note);
  const auto state = setup.narrowing ? narrowed_state(net_.opt, *setup.narrowing) : setup.state;
  for (plugin::GpuLayer* ours : ours_) {
    if (state && ours->vkdev != nullptr)
      ours->use_backend(std::make_shared<plugin::NcnnBackend>(ours->vkdev, state, net_.opt.pipeline_cache));
  }
  load_code_ = net_.load_model(WeightFile(model.weights));
  if (backend()) fused_at_load_ = backend()->dispatch_count();
}

Outcome stock_outcome(const Model& model, const std::vector<Feed>& feeds,
                      const std::vector<const char*>& outputs) {
  NetSetup setup = {.opt = cpu_options(), .plugin = false};
  // In some releases, the reciprocal root of the optimized layer is good to only 12 bits.
  setup.before_registering = [](ncnn::Net& net) {
    net.register_custom_layer("UnaryOp",
                              [](void*) { return ncnn::create_layer_naive(ncnn::LayerType::UnaryOp); });
  };
  return TestNet(model, setup).run(feeds, outputs);
}

std::shared_ptr<plugin::NcnnBackend> TestNet::backend() const {
  for (const plugin::GpuLayer* ours : ours_) {
    if (ours->backend()) return ours->backend();
  }
  return nullptr;
}

uint64_t TestNet::dispatch_count() const {
  uint64_t count = 0;
  for (const plugin::GpuLayer* ours : ours_) count += ours->backend() ? ours->backend()->dispatch_count() : 0;
  return count;
}

uint64_t TestNet::fused_dispatches() const {
  const std::vector<FusionReport> fusions = report_fusions(net_).fusions;
  const bool are_whole = std::ranges::all_of(fusions, &std::string::empty, &FusionReport::reason);
  return !fusions.empty() && are_whole ? backend()->dispatch_count() - fused_at_load_ : 0;
}

Outcome TestNet::run(const std::vector<Feed>& feeds, const std::vector<const char*>& outputs) const {
  if (load_code_ != 0) return {.code = load_code_};
  Outcome outcome = {.dispatches = dispatch_count()};
  ncnn::Extractor extractor = net_.create_extractor();
  for (const Feed& feed : feeds) {
    extractor.input(feed.name, blob_of({.shape = feed.spec.shape, .batch = feed.spec.batch}, feed.values));
  }
  for (const char* name : outputs) {
    ncnn::Mat blob;
    if (outcome.code == 0) outcome.code = extractor.extract(name, blob);
    append(blob, DType::f32, outcome);
  }
  outcome.dispatches = dispatch_count() - outcome.dispatches;
  return outcome;
}

Outcome TestNet::run_on_device(const std::vector<Feed>& feeds,
                               const std::vector<const char*>& outputs) const {
  if (load_code_ != 0) return {.code = load_code_};
  Outcome outcome = {.dispatches = dispatch_count()};
  const ncnn::VulkanDevice* device = net_.vulkan_device();
  ncnn::VkBlobAllocator memory(device);
  ncnn::VkStagingAllocator staging(device);
  ncnn::Option opt = net_.opt;
  opt.blob_vkallocator = opt.workspace_vkallocator = &memory;
  opt.staging_vkallocator = &staging;

  ncnn::VkCompute cmd(device);
  ncnn::Extractor extractor = net_.create_extractor();
  extractor.set_blob_vkallocator(&memory);
  extractor.set_workspace_vkallocator(&memory);
  extractor.set_staging_vkallocator(&staging);
  std::vector<std::pair<VkBuffer, size_t>> places;
  for (const Feed& feed : feeds) {
    ncnn::VkMat blob;
    cmd.record_clone(blob_of(feed.spec, feed.values), blob, opt);
    places.emplace_back(blob.buffer(), blob.buffer_offset());
    extractor.input(feed.name, blob);
  }
  std::vector<ncnn::Mat> results(outputs.size());
  for (size_t index = 0; index < outputs.size() && outcome.code == 0; ++index) {
    ncnn::VkMat blob;
    outcome.code = extractor.extract(outputs[index], blob, cmd);
    if (outcome.code != 0) break;
    if (index == 0) outcome.reused_first_input = places[0] == std::pair(blob.buffer(), blob.buffer_offset());
    cmd.record_clone(blob, results[index], opt);
  }
  EXPECT_EQ(cmd.submit_and_wait(), 0);
  for (const ncnn::Mat& result : results) append(result, feeds[0].spec.type, outcome);
  outcome.dispatches = dispatch_count() - outcome.dispatches;
  return outcome;
}

std::vector<Kernel> layer_kernels(const plugin::NcnnBackend& backend) {
  std::vector<Kernel> kernels = backend.state().spirv.kernels();
  std::erase_if(kernels, [](const Kernel& kernel) {
    return std::string_view(kernel.module->name).starts_with("probe");
  });
  return kernels;
}

::testing::AssertionResult Sample::check(const Outcome& outcome, DType type) const {
  if (outcome.code != 0) return ::testing::AssertionFailure() << "ncnn returned " << outcome.code;
  if (outcome.shapes[0] != feed.spec.shape) {
    return ::testing::AssertionFailure() << "the result has shape " << to_string(outcome.shapes[0]);
  }
  const conformance::Comparison comparison = conformance::compare_output(
      operation.op, inputs.shape, type, outcome.blobs[0], conformance::reference(operation, inputs).output);
  if (comparison.ok() && comparison.not_finite < outcome.blobs[0].size())
    return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure()
         << model.layers.back() << " on " << to_string(inputs.shape) << ": " << comparison.wrong
         << " wrong values; number " << comparison.worst_index << " has " << comparison.worst
         << " times the allowed error";
}

std::string layer_line(const Operation& operation, int64_t size, bool affine, const std::string& bottom,
                       const std::string& top) {
  static const std::map<Op, const char*> kTypes = {{Op::layernorm, "LayerNorm"},
                                                   {Op::rmsnorm, "RMSNorm"},
                                                   {Op::groupnorm, "GroupNorm"},
                                                   {Op::instancenorm, "InstanceNorm"},
                                                   {Op::fwht, "FWHT"}};
  std::ostringstream line;
  line << std::scientific << kTypes.at(operation.op) << " to_" << top << " 1 1 " << bottom << ' ' << top;
  line.precision(8);
  if (operation.op == Op::fwht) {
    if (operation.scale) line << " scale=" << *operation.scale;
    line << " block=" << operation.block << " order=" << operation.order << " inverse=" << operation.inverse
         << " signs=" << (affine ? size : 0);
  } else if (operation.op == Op::groupnorm) {
    line << " groups=" << operation.groups << " channels=" << size << " eps=" << operation.eps.value_or(1e-5F)
         << " affine=" << affine;
  } else {
    line << (operation.op == Op::instancenorm ? " channels=" : " size=") << size
         << " eps=" << operation.eps.value_or(1e-5F) << " affine=" << affine;
  }
  return line.str();
}

Sample make_sample(const Operation& operation, const BlobSpec& spec, const std::string& extra, bool affine) {
  Inputs inputs = {.shape = {spec.batch}};
  // To ncnn's InstanceNorm, a vector or a matrix is one channel.
  if (operation.op == Op::instancenorm && spec.shape.rank() <= 2) inputs.shape.push_back(1);
  for (const int64_t size : spec.shape) inputs.shape.push_back(size);
  if (operation.op == Op::groupnorm && spec.shape.rank() == 1) inputs.shape.push_back(1);
  inputs.input = noise(element_count(inputs.shape), 1, 0.5);

  const int64_t size = element_count(conformance::weight_shape(operation, inputs.shape));
  if (affine && operation.op == Op::fwht) {
    inputs.signs = noise(size, 2);
    for (double& sign : inputs.signs) sign = std::copysign(1, sign);
  } else if (affine) {
    // No 16-bit type holds these, so weights that were narrowed on their way would show.
    inputs.weight = noise(size, 2, 1.0 / 4096);
    if (operation.op != Op::rmsnorm) inputs.bias = noise(size, 3, 1.0 / 4096);
  }
  const Model model = {{layer_line(operation, size, affine) + " " + extra},
                       joined(joined(inputs.signs, inputs.weight), inputs.bias)};
  return {operation, model, {"x", spec, inputs.input}, inputs};
}

::testing::AssertionResult is_near(const Values& got, const Values& expected, double tolerance) {
  if (got.empty() || got.size() != expected.size()) {
    return ::testing::AssertionFailure() << got.size() << " values instead of " << expected.size();
  }
  for (size_t index = 0; index < got.size(); ++index) {
    if (!(std::abs(got[index] - expected[index]) <= tolerance * (1 + std::abs(expected[index])))) {
      return ::testing::AssertionFailure()
             << "value " << index << " is " << got[index] << " instead of " << expected[index];
    }
  }
  return ::testing::AssertionSuccess();
}

}  // namespace vknorm::test
