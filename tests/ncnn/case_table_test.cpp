// The shared case table, as far as a .param file can say it, through a real Net. Layouts are ncnn's own:
// packed where the case's is, with padded channels and batches.
#include <algorithm>
#include <iterator>
#include <optional>
#include <string>

#include "conformance/accuracy.h"
#include "conformance/table.h"
#include "test_net.h"

namespace vknorm::test {
namespace {

using conformance::Case;

bool normalizes_rows(const Operation& operation) {
  return (operation.op == Op::layernorm || operation.op == Op::rmsnorm) && !operation.over_channels;
}

int64_t product(const Dims& shape, int first, int end) {
  return element_count(Dims(shape.begin() + first, static_cast<size_t>(end - first)));
}

/// The blob that holds the case's input, if ncnn has one.
std::optional<BlobSpec> blob_for(const Case& c) {
  const int rank = c.shape.rank();
  if (element_count(c.shape) == 0) return std::nullopt;
  BlobSpec spec = {.type = c.input.type};
  if (c.operation.op == Op::fwht || normalizes_rows(c.operation)) {
    const int axis = (c.operation.axis + rank) % rank;
    const bool fits = rank <= 4 && axis > 0;
    spec.shape = fits ? c.shape : Dims{product(c.shape, 0, axis), product(c.shape, axis, rank)};
  } else {
    // ncnn pads each item of a batch to 4 KiB.
    if (c.shape[0] > (kHasBatches ? 256 : 1)) return std::nullopt;
    spec.batch = static_cast<int>(c.shape[0]);
    spec.shape = {c.shape[1], 1, product(c.shape, 2, rank)};
  }
  if (c.input.layout.packed_axis >= 0) spec.pack = blobs::natural_pack(spec.shape);
  return spec;
}

bool ncnn_can_say(const Case& c) {
  const Operation& operation = c.operation;
  const auto suits = [&](const auto& entry) {
    const auto& [name, operand] = entry;
    if (name == "residual" || name == "sum")
      return operand.storage.type == c.input.type && operand.shape.rank() == 0;
    return name == "weight" || name == "signs" || (name == "bias" && operation.op != Op::rmsnorm);
  };
  const bool is_usual = operation.op <= Op::fwht && !operation.eps_mode && operation.correction == 0 &&
                        !operation.keep_mean && operation.activation != Activation::leaky_relu;
  return is_usual && operation.weight_offset == 0 && !operation.batch_invariant && operation.rotate == 0 &&
         !operation.channels_last && !operation.uneven_groups && c.output.type == c.input.type &&
         std::ranges::all_of(c.operands, suits) && blob_for(c);
}

std::vector<Case> cases_for_ncnn() {
  std::vector<Case> cases;
  std::ranges::copy_if(conformance::all_cases(), std::back_inserter(cases), ncnn_can_say);
  return cases;
}

const char* activation_line(Activation activation) {
  if (activation == Activation::silu) return "Swish act 1 1 a y";
  if (activation == Activation::relu) return "ReLU act 1 1 a y";
  return activation == Activation::gelu ? "GELU act 1 1 a y" : "GELU act 1 1 a y fast=1";
}

/// The layers that load_param should turn into the case's one call.
Model model_for(const Case& c, const Inputs& inputs) {
  const Operation& operation = c.operation;
  const int64_t size = element_count(conformance::weight_shape(operation, c.shape));
  const bool affine = c.has("weight") || c.has("bias") || c.has("signs");
  const auto or_all = [&](const Values& values, double absent) {
    return values.empty() ? Values(static_cast<size_t>(size), absent) : values;
  };
  Model model;
  if (affine)
    model.weights = joined(or_all(c.has("signs") ? inputs.signs : inputs.weight, 1), or_all(inputs.bias, 0));

  std::string bottom = "x";
  if (c.has("residual")) model.layers.push_back("BinaryOp add 2 1 x r " + (bottom = "s"));
  if (c.has("sum")) model.layers.push_back("Split split 1 2 s sum " + (bottom = "t"));
  const std::string top = operation.activation == Activation::none ? "y" : "a";
  if (operation.over_channels) {
    model.layers.push_back("Permute before 1 1 " + bottom + " p order=3");
    model.layers.push_back(layer_line(operation, size, affine, "p", "q"));
    model.layers.push_back("Permute after 1 1 q " + top + " order=4");
  } else {
    model.layers.push_back(layer_line(operation, size, affine, bottom, top));
  }
  if (operation.activation != Activation::none)
    model.layers.emplace_back(activation_line(operation.activation));
  return model;
}

class NcnnCaseTable : public ::testing::TestWithParam<Case> {};

INSTANTIATE_TEST_SUITE_P(Ncnn, NcnnCaseTable, ::testing::ValuesIn(cases_for_ncnn()),
                         [](const auto& test) { return test.param.name; });

TEST_P(NcnnCaseTable, MatchesFloat64) {
  const Case& c = GetParam();
  const Inputs inputs = conformance::make_inputs(c);
  const BlobSpec spec = *blob_for(c);
  const Feed input = {"x", spec, inputs.input};
  const Sample sample = {c.operation, model_for(c, inputs), input, inputs};
  const bool fuse = sample.model.layers.size() > 1;

  NetSetup setup = {.opt = gpu_options(spec.type), .narrowing = c.device};
  if (fuse) setup.load.emplace();
  // Out of light mode every blob is kept, so nothing is fused.
  setup.opt.lightmode = fuse || c.output_place != conformance::Place::own;
  const TestNet net(sample.model, setup);
  std::vector<Feed> feeds = {input};
  if (c.has("residual")) feeds.push_back({"r", spec, inputs.residual});
  std::vector<const char*> outputs = {"y"};
  if (c.has("sum")) outputs.push_back("sum");

  const Outcome outcome = net.run_on_device(feeds, outputs);
  ASSERT_TRUE(sample.check(outcome, spec.type));
  EXPECT_GE(fuse ? net.fused_dispatches() : outcome.dispatches, 1);
  // A size that comes for the first time may get a general kernel, which reads twice.
  if (c.path.strategy != nullptr && c.path.strategy == std::string_view("norm/single-read")) {
    ASSERT_TRUE(sample.check(net.run_on_device(feeds, outputs), spec.type));
  }
  // The strategies that end a call, and so tell its plan. No blob is transposed.
  for (const std::string strategy : {"norm/whole", "norm/apply", "norm/single-read"}) {
    if (c.path.strategy != nullptr && c.path.strategy == strategy && c.input.layout.fastest_axis < 0) {
      EXPECT_EQ(TestNet::last_strategy(), strategy);
    }
  }
  if (c.has("sum")) {
    EXPECT_TRUE(
        conformance::compare_sum(spec.type, outcome.blobs[1], reference(c.operation, inputs).sum).ok());
  }
}

}  // namespace
}  // namespace vknorm::test
