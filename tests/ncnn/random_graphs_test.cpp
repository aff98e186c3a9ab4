// On random graphs, whatever a program feeds and extracts, it gets what stock ncnn gives it on the same GPU.
// VKNORM_GRAPHS is how many to try, and VKNORM_FIRST_GRAPH the seed of the first.
#include <cmath>
#include <cstdlib>

#include <gmock/gmock.h>
#include <pipelinecache.h>

#include "base/errors.h"
#include "random_session.h"
#include "script.h"

namespace vknorm::test {
namespace {

constexpr int kSessionsOfAGraph = 10;
constexpr int kRunsInDoubt = 31;
constexpr std::array<int64_t, 3> kLengths = {4, 3, 1};
const std::array<conformance::Narrowing, 4> kDevices = {{
    {},
    {.max_bindings = 4},
    {.subgroups = false, .storage_16bit = false, .smallest_workgroups = true},
    {.max_grid = 2, .max_binding_bytes = 1024},
}};

unsigned setting(const char* variable, unsigned otherwise) {
  const char* text = std::getenv(variable);
  return text == nullptr ? otherwise : static_cast<unsigned>(std::stoul(text));
}

std::vector<Feed> feeds_of(const RandomScript& script, int64_t length) {
  std::vector<Feed> feeds;
  for (const auto& [name, sizes] : script.inputs) {
    const Dims shape = with_length(sizes, length);
    feeds.push_back({name.c_str(), {.shape = shape}, noise(element_count(shape), 1)});
  }
  return feeds;
}

BlobSizes blob_sizes(const Model& model, const std::vector<Feed>& feeds) {
  TestNet net(model, {.opt = cpu_options(), .plugin = false});
  net.net().opt.lightmode = false;
  std::vector<const char*> names;
  for (const ncnn::Blob& blob : net.net().blobs()) names.push_back(blob.name.c_str());
  return net.run(feeds, names).shapes;
}

/// Infinite if it is not finite where `exact` is.
double largest_error(const Values& got, const Values& exact) {
  double largest = got.size() == exact.size() ? 0 : INFINITY;
  for (size_t index = 0; index < got.size() && index < exact.size(); ++index) {
    if (std::isfinite(exact[index]))
      largest = std::isfinite(got[index]) ? std::max(largest, std::abs(got[index] - exact[index])) : INFINITY;
  }
  return largest;
}

/// Twice stock's error, or a unit in the last place of the largest value. Stock ncnn in f32 stands in for the
/// exact result, and so can judge f32 itself only to within its own roundings.
double allowed_error(const Values& stock, const Values& exact, DType type) {
  const double largest = largest_error(Values(exact.size()), exact);
  if (type == DType::f32) return 2e-5 * (1 + largest);
  return std::max(2 * largest_error(stock, exact),
                  std::ldexp(1, std::ilogb(largest + 1e-4) - (type == DType::f16 ? 10 : 7)));
}

class NcnnRandomGraphs : public ::testing::Test {
 protected:
  NetSetup setup_for(DType type) {
    NetSetup setup = {.opt = gpu_options(type), .plugin = false};
    setup.opt.pipeline_cache = &pipelines_;
    setup.opt.use_bf16_storage &=
        ncnn::get_gpu_info().support_bf16_storage();  // Release 20260113 does not check.
    return setup;
  }

  void try_graph(unsigned seed) {
    Dice dice(seed);
    const RandomScript script = random_script(dice);
    const Model model = model_of_script(script.script);
    const DType type = dice.among({DType::f32, DType::f32, DType::f16, DType::f16, DType::bf16});
    const size_t device = dice.among<size_t>({0, 0, 0, 0, 0, 1, 2, 3});
    TestNet exact(model, setup_for(DType::f32));
    TestNet stock(model, setup_for(type));
    NetSetup setup = setup_for(type);
    setup.load.emplace();
    if (dice.one_in(8)) setup.load->keep_indices = {static_cast<int>(dice.below(stock.net().blobs().size()))};
    if (!states_[device]) states_[device] = narrowed_state(setup.opt, kDevices[device]);
    setup.state = states_[device];
    TestNet ours(model, setup);
    SCOPED_TRACE(
        concat("seed ", seed, ", ", to_string(type), ", device ", device, "\n", param_text(model.layers)));
    ASSERT_EQ(ours.load_code(), 0);

    std::array<BlobSizes, kLengths.size()> sizes;
    for (size_t index = 0; index < sizes.size(); ++index)
      sizes[index] = blob_sizes(model, feeds_of(script, kLengths[index]));
    for (int count = 0; count < kSessionsOfAGraph; ++count) {
      const Session session = random_session(stock.net(), {sizes[dice.one_in(3) ? 1 : 0], sizes[2]}, dice);
      SCOPED_TRACE(to_string(session, stock.net()));
      expect_stock_results(session, exact.net(), stock.net(), ours.net(), type);
    }
    expect_fusions(script, ours, !script.has_obstacles && device == 0 && setup.load->keep_indices.empty());
  }

  /// Two nets that round in different places have independent errors, and on a few dozen values one can be
  /// twice the other by chance. So where that happens, the largest errors are taken over more values.
  void expect_stock_results(Session session, const ncnn::Net& exact, const ncnn::Net& stock,
                            const ncnn::Net& ours, DType type) {
    std::vector<Values> right;
    std::vector<Values> expected;
    std::vector<Values> got;
    const auto add_run = [&] {
      const std::array outcomes = {run_session(exact, session), run_session(stock, session),
                                   run_session(ours, session)};
      for (size_t net = 0; std::vector<Values> * all : {&right, &expected, &got}) {
        const Outcome& outcome = outcomes[net++];
        ASSERT_EQ(outcome.code, 0);
        ASSERT_EQ(outcome.shapes, outcomes[0].shapes);
        all->resize(outcome.blobs.size());
        std::ranges::transform(*all, outcome.blobs, all->begin(), joined);
      }
      for (Action& action : session.actions) action.seed += 1000;
    };
    const auto error_over_allowed = [&](size_t index) {
      return largest_error(got[index], right[index]) / allowed_error(expected[index], right[index], type);
    };
    ASSERT_NO_FATAL_FAILURE(add_run());
    size_t doubtful = 0;
    for (size_t index = 0; index < got.size(); ++index) doubtful += error_over_allowed(index) > 1 ? 1 : 0;
    for (int run = 0; doubtful > 0 && run < kRunsInDoubt; ++run) ASSERT_NO_FATAL_FAILURE(add_run());
    for (size_t index = 0; index < got.size(); ++index)
      EXPECT_FALSE(error_over_allowed(index) > 1)
          << "extraction " << index << " has " << error_over_allowed(index) << " times the allowed error\n"
          << describe_fusions(ours);
    extractions_ += got.size();
    doubtful_ += doubtful;
  }

  /// In an ordinary inference.
  void expect_fusions(const RandomScript& script, TestNet& ours, bool finds_all) {
    const std::vector<const char*>& outputs = ours.net().output_names();
    ASSERT_EQ(ours.run(feeds_of(script, kLengths[0]), {outputs.rbegin(), outputs.rend()}).code, 0);
    const Report report = report_fusions(ours.net());
    for (const FusionReport& fusion : report.fusions)
      seen_ += fusion.ran_as + (fusion.reason.empty() ? "\n" : " in part\n");
    for (const FusionReport& run : report.runs) seen_ += "run of " + run.ran_as + "\n";
    for (const int layer : report.moved_to_gpu) seen_ += "moved " + ours.net().layers()[layer]->type + "\n";
    if (!finds_all) return;
    EXPECT_THAT(report.fusions, ::testing::Each(::testing::Field(&FusionReport::ran_as, ::testing::Ne(""))))
        << describe_fusions(ours.net());
    // A norm layer whose neighbours an earlier fusion has taken is no fusion.
    const auto is_alone = [](ncnn::Layer* layer) {
      return plugin::GpuLayer::from(layer) != nullptr && layer->type.ends_with("Norm");
    };
    EXPECT_EQ(std::ssize(report.fusions) + std::ranges::count_if(ours.net().layers(), is_alone), script.norms)
        << describe_fusions(ours.net());
  }

  ncnn::PipelineCache pipelines_{ncnn::get_gpu_device()};
  std::array<std::shared_ptr<plugin::DeviceState>, kDevices.size()> states_;
  std::string seen_;  ///< A line for what became of each fusion.
  size_t extractions_ = 0;
  size_t doubtful_ = 0;
};

TEST_F(NcnnRandomGraphs, GiveWhatStockNcnnGivesAndRunFused) {
  constexpr unsigned kUsual = 60;
  const unsigned first = setting("VKNORM_FIRST_GRAPH", 0);
  const unsigned count = setting("VKNORM_GRAPHS", kUsual);
  for (unsigned seed = first; seed < first + count; ++seed) {
    try_graph(seed);
    // On a software driver, the pipelines of a hundred graphs take gigabytes.
    if (seed % kUsual == kUsual - 1) pipelines_.clear();
  }
  std::printf("%zu extractions from %u graphs; %zu needed more values\n", extractions_, count, doubtful_);
  if (count < kUsual) return;
  EXPECT_GT(extractions_, 20 * count);
  for (const char* outcome :
       {"Mul+Add+", "Split+", "Permute+", "Reshape+", "[LayerNorm]", "[RMSNorm]", "Softmax",
        "+Mul",     "+Add",   "+Permute", "+ReLU",    "+Swish",      "in part",   "moved ExpandDims",
        "run of",   "Slice+", "+Concat",  "+Padding", "Eltwise",     "[Softmax]"}) {
    EXPECT_THAT(seen_, ::testing::HasSubstr(outcome));
  }
  EXPECT_EQ(seen_.find("moved MatMul") != std::string::npos, plugin::MatrixProduct::kExists);
}

}  // namespace
}  // namespace vknorm::test
