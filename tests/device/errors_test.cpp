// Wrong calls: the message names the cause, and nothing is recorded or written.
#include <functional>
#include <limits>

#include "conformance/device_operands.h"
#include "conformance/placement.h"
#include "device/device_test.h"

namespace vknorm::testing {
namespace {

using Words = std::initializer_list<const char*>;

constexpr float kNaN = std::numeric_limits<float>::quiet_NaN();

/// A right call, which a test then spoils.
struct Call {
  Case c;
  Inputs inputs;
  Operands operands;
};

Status attempt(const Call& call, const std::shared_ptr<Device>& device, Recorder& recorder) {
  const Result<Layer> layer = ready_layer(device, call.c, call.inputs);
  return layer.ok() ? layer->forward(recorder, call.operands) : layer.status();
}

void expect_refusal(const CaseBuilder& right, const std::function<void(Call&)>& spoil, Words words,
                    StatusCode code = StatusCode::invalid_input) {
  SCOPED_TRACE(right.get().name);
  Call call{right.get(), make_inputs(right.get()), {}};
  const auto device = test_device()->with_profile(*narrow(test_device()->profile(), call.c.device));
  ASSERT_TRUE(succeeded(device.status()));
  const Result<Layer> layer = ready_layer(*device, call.c, call.inputs);
  ASSERT_TRUE(succeeded(layer.status()));
  const Result<uint64_t> scratch = layer->scratch_bytes((*device)->profile(), place_operands(call.c));
  ASSERT_TRUE(succeeded(scratch.status())) << "the call must be right before it is spoiled";
  Result<DeviceOperands> memory = DeviceOperands::create(**device, call.c, *scratch);
  ASSERT_TRUE(succeeded(memory.status()));
  ASSERT_TRUE(succeeded(memory->upload(call.inputs)));
  const auto commands = (*device)->create_command_list();
  ASSERT_TRUE(succeeded(commands.status()));

  call.operands = memory->operands();
  spoil(call);
  DispatchSpy spy(**commands);
  EXPECT_TRUE(refused(attempt(call, *device, spy), code, words));
  ASSERT_EQ(to_string(spy.seen()), "no dispatch");
  ASSERT_TRUE(succeeded((*commands)->submit()));
  ASSERT_TRUE(succeeded(memory->download()));
  EXPECT_TRUE(memory->untouched());
}

void reshape(Tensor& tensor, const Dims& shape) {
  tensor = dense_tensor(tensor.type, shape, tensor.memory);
}

void reshape_both(Call& call, const Dims& shape) {
  reshape(call.operands.input, shape);
  reshape(call.operands.output, shape);
}

const CaseBuilder kRows = layernorm({4, 8});
const CaseBuilder kGroups = groupnorm({1, 6, 2, 2}, 2);
const CaseBuilder kTransform = fwht({4, 8});
const CaseBuilder kSplit = layernorm({2, 5000}).split();

TEST(Errors, ShapesThatDiffer) {
  for (const CaseBuilder& layer : {kRows, kTransform}) {
    expect_refusal(layer,
                   [](Call& call) {
                     reshape(call.operands.output, {8, 4});
                   },
                   {"output", "8x4", "4x8"});
  }
  expect_refusal(kRows.residual(),
                 [](Call& call) {
                   reshape(*call.operands.residual, {2, 8});
                 },
                 {"residual", "2x8"});
  expect_refusal(kRows.residual().sum(), [](Call& call) { reshape(*call.operands.sum, {32}); },
                 {"sum", "32"});
  expect_refusal(kRows.mean(), [](Call& call) { reshape(*call.operands.mean, {3}); }, {"mean", "3"});
  expect_refusal(kGroups.rstd(), [](Call& call) { reshape(*call.operands.rstd, {2, 1}); }, {"rstd", "2x1"});
}

TEST(Errors, ModulationThatDoesNotBroadcast) {
  expect_refusal(kRows.mod_scale({4, 8}),
                 [](Call& call) {
                   reshape(*call.operands.mod_scale, {2, 8});
                 },
                 {"mod_scale", "2x8"});
  expect_refusal(kRows.mod_shift({4, 8}),
                 [](Call& call) {
                   reshape(*call.operands.mod_shift, {2, 1, 8});
                 },
                 {"mod_shift", "2x1x8"});
}

TEST(Errors, WeightLength) {
  expect_refusal(kRows.without("bias"), [](Call& call) { call.inputs.weight.resize(7); },
                 {"weight", "7", "8"});
  expect_refusal(kRows.without("weight"), [](Call& call) { call.inputs.bias.resize(9); }, {"bias", "9", "8"});
  expect_refusal(kRows, [](Call& call) { call.inputs.bias.resize(9); }, {"bias", "9", "8"});
  expect_refusal(kGroups.without("bias"), [](Call& call) { call.inputs.weight.resize(2); },
                 {"weight", "2", "6"});
  expect_refusal(kTransform.signs(), [](Call& call) { call.inputs.signs.resize(4); }, {"signs", "4", "8"});
  const CaseBuilder at_run_time = kRows.runtime_weights({}, {});
  expect_refusal(at_run_time, [](Call& call) { reshape(*call.operands.weight, {7}); }, {"weight", "7", "8"});
  expect_refusal(at_run_time, [](Call& call) { reshape(*call.operands.bias, {2, 4}); }, {"bias", "2x4"});
}

TEST(Errors, WeightBothLoadedAndGiven) {
  expect_refusal(kRows.runtime_weights({}, {}), [](Call& call) { call.c.operands["weight"].loaded = true; },
                 {"weight", "loaded"});
}

TEST(Errors, BadGroupCount) {
  for (const int64_t groups : {4, 0, -1, 7}) {
    const std::string count = std::to_string(groups);
    for (const CaseBuilder& norm : {kGroups, kGroups.no_subgroups(), kGroups.layout(padded(1, 4))}) {
      expect_refusal(norm, [&](Call& call) { call.c.operation.groups = groups; }, {"group", count.c_str()});
    }
  }
  expect_refusal(kGroups.uneven_groups(), [](Call& call) { call.c.operation.groups = 0; }, {"group", "0"});
}

TEST(Errors, ParametersThatAreNoNumbers) {
  for (const float eps : {-1e-5F, kNaN, std::numeric_limits<float>::infinity()}) {
    for (const CaseBuilder& norm : {kRows, rmsnorm({4, 8}), kGroups, instancenorm({1, 2, 4})}) {
      expect_refusal(norm, [&](Call& call) { call.c.operation.eps = eps; }, {"eps"});
    }
  }
  expect_refusal(kRows, [](Call& call) { call.c.operation.weight_offset = kNaN; }, {"weight offset"});
  expect_refusal(kTransform, [](Call& call) { call.c.operation.scale = kNaN; }, {"scale"});
}

TEST(Errors, Axis) {
  for (const int axis : {2, -3}) {
    expect_refusal(kRows, [&](Call& call) { call.c.operation.axis = axis; },
                   {"axis", std::to_string(axis).c_str()});
  }
  expect_refusal(kRows.over_channels(), [](Call& call) { call.c.operation.axis = 0; },
                 {"axis", "over_channels"});
}

TEST(Errors, Rank) {
  for (const CaseBuilder& layer : {kRows, kTransform}) {
    expect_refusal(layer, [](Call& call) { reshape_both(call, {}); }, {"rank"});
    expect_refusal(
        layer,
        [](Call& call) {
          reshape_both(call, {1, 1, 1, 1, 1, 1, 1, 4, 8});
        },
        {"rank", "9"}, StatusCode::unsupported);
  }
  for (const CaseBuilder& norm :
       {groupnorm({1, 6}, 2), instancenorm({1, 6}), layernorm({1, 6}).over_channels()}) {
    expect_refusal(norm, [](Call& call) { reshape_both(call, {6}); }, {"[N, C, ...]", "is 6"});
  }
}

TEST(Errors, MalformedTensors) {
  expect_refusal(kRows, [](Call& call) { reshape_both(call, {-4, 8}); }, {"negative"});
  expect_refusal(kRows, [](Call& call) { call.operands.input.strides = {1}; }, {"input", "stride"});
  expect_refusal(kRows, [](Call& call) { call.operands.output.strides[0] = -8; }, {"output", "stride"});
  expect_refusal(kRows, [](Call& call) { call.operands.input.offset = -1; }, {"input", "offset"});
  expect_refusal(kRows, [](Call& call) { call.operands.input.packed_axis = 2; }, {"input", "pack"});
  expect_refusal(kGroups, [](Call& call) { call.operands.output.packed_axis = 1; }, {"output", "pack", "4"});
  expect_refusal(kRows.mean(), [](Call& call) { call.operands.mean->type = f16; }, {"mean", "f32"});
}

TEST(Errors, MemoryThatDoesNotHoldTheTensor) {
  expect_refusal(kRows, [](Call& call) { call.operands.input.memory.handle = 0; }, {"input", "buffer"});
  expect_refusal(kRows, [](Call& call) { call.operands.output.memory.size -= 1; }, {"output", "127", "128"});
  expect_refusal(kRows, [](Call& call) { call.operands.input.offset = 1; }, {"input", "128", "132"});
  expect_refusal(kRows, [](Call& call) { call.operands.input.memory.offset += 2; }, {"input", "offset"});
  expect_refusal(kRows.runtime_weights({}, {}), [](Call& call) { call.operands.bias->memory.size = 28; },
                 {"bias", "28", "32"});
}

TEST(Errors, PartialOverlap) {
  for (const CaseBuilder& layer : {kRows.in_place(), kTransform.in_place()}) {
    expect_refusal(layer, [](Call& call) { call.operands.output.memory.offset += 16; },
                   {"overlap", "input", "output"});
    expect_refusal(layer, [](Call& call) { call.operands.output.strides = {1, 4}; }, {"overlap"});
    expect_refusal(layer, [](Call& call) { call.operands.output.type = f16; }, {"overlap"});
  }
}

TEST(Errors, WrittenTensorsThatCollide) {
  expect_refusal(kRows, [](Call& call) { call.operands.output.strides[0] = 0; }, {"output", "overlap"});
  expect_refusal(kRows, [](Call& call) { call.operands.output.strides[0] = 7; }, {"output", "overlap"});
  expect_refusal(kRows.residual().sum(), [](Call& call) { call.operands.sum = call.operands.output; },
                 {"overlap", "sum", "output"});
  expect_refusal(kRows.mean().rstd(), [](Call& call) { call.operands.rstd = call.operands.mean; },
                 {"overlap", "mean", "rstd"});
  expect_refusal(kRows.mean(), [](Call& call) { call.operands.mean->memory = call.operands.input.memory; },
                 {"overlap", "mean"});
  expect_refusal(kRows.runtime_weights({}, {}),
                 [](Call& call) { call.operands.weight->memory = call.operands.output.memory; },
                 {"overlap", "weight"});
  expect_refusal(kRows.mod_scale({4, 8}), [](Call& call) { call.operands.mod_scale = call.operands.output; },
                 {"overlap", "mod_scale"});
  expect_refusal(kRows.residual().sum().broadcast("add_after", {4, 8}),
                 [](Call& call) { call.operands.sum = call.operands.add_after; },
                 {"overlap", "sum", "add_after"});
}

TEST(Errors, StatisticsThatOverlapThemselves) {
  for (const CaseBuilder& norm : {layernorm({2, 3, 8}), groupnorm({2, 6, 4}, 3)}) {
    expect_refusal(norm.mean(),
                   [](Call& call) {
                     call.operands.mean->strides = {1, 1};
                   },
                   {"mean", "overlap"});
    expect_refusal(norm.rstd(),
                   [](Call& call) {
                     call.operands.rstd->strides = {2, 1};
                   },
                   {"rstd", "overlap"});
    expect_refusal(norm.rstd(),
                   [](Call& call) {
                     call.operands.rstd->strides = {0, 1};
                   },
                   {"rstd", "overlap"});
  }
}

TEST(Errors, Scratch) {
  for (const CaseBuilder& layer :
       {kSplit, layernorm({2, 5000}).single_read(), fwht({1, 1 << 17}).type(f16)}) {
    expect_refusal(layer, [](Call& call) { call.operands.scratch = {}; }, {"scratch"});
    expect_refusal(layer, [](Call& call) { call.operands.scratch.size -= 1; }, {"scratch"});
  }
  expect_refusal(kSplit, [](Call& call) { call.operands.scratch.offset += 4; }, {"scratch", "16"});
  expect_refusal(kSplit, [](Call& call) { call.operands.scratch = call.operands.input.memory; },
                 {"scratch", "overlap"});
}

TEST(Errors, OperandsThatDoNotApply) {
  using Member = std::optional<Tensor> Operands::*;
  const auto check = [](const CaseBuilder& layer, Member member, const Dims& shape, const char* name) {
    const auto spare = test_device()->create_buffer(256);
    ASSERT_TRUE(succeeded(spare.status()));
    expect_refusal(layer,
                   [&](Call& call) { call.operands.*member = dense_tensor(f32, shape, (*spare)->range()); },
                   {name});
  };
  check(rmsnorm({4, 8}), &Operands::mean, {4}, "mean");
  check(kRows, &Operands::signs, {8}, "signs");
  check(kGroups, &Operands::signs, {2}, "signs");
  check(kRows, &Operands::sum, {4, 8}, "residual");
  check(kTransform, &Operands::weight, {8}, "weight");
  check(kTransform, &Operands::bias, {8}, "bias");
  check(kTransform, &Operands::residual, {4, 8}, "residual");
  check(kTransform, &Operands::sum, {4, 8}, "sum");
  check(kTransform, &Operands::mod_scale, {8}, "mod_scale");
  check(kTransform, &Operands::mod_shift, {8}, "mod_shift");
  check(kTransform, &Operands::mean, {4}, "mean");
  check(kTransform, &Operands::rstd, {4}, "rstd");
  expect_refusal(kTransform,
                 [](Call& call) {
                   call.c.operands["bias"].loaded = true;
                   call.inputs.bias.assign(8, 1);
                 },
                 {"bias"});
}

TEST(Errors, PaddingIsNoRotation) {
  const CaseBuilder layer = fwht({1, 96}).order(12);
  expect_refusal(layer, [](Call& call) { call.c.operation.order = 1; }, {"96", "order", "12", "block", "32"});
}

TEST(Errors, HadamardSizes) {
  const CaseBuilder layer = fwht({1, 96}).block(32);
  expect_refusal(layer, [](Call& call) { call.c.operation.order = 3; }, {"order", "3"});
  expect_refusal(layer, [](Call& call) { call.c.operation.order = 20; }, {"20", "32"});
  for (const int64_t block : {64, 48, -32}) {
    const std::string size = std::to_string(block);
    expect_refusal(layer, [&](Call& call) { call.c.operation.block = block; }, {"block", size.c_str()});
    expect_refusal(layernorm({1, 96}), [&](Call& call) { call.c.operation.rotate = block; },
                   {"rotat", size.c_str()});
  }
}

TEST(Errors, ForwardBeforeCreatePipeline) {
  const auto commands = test_device()->create_command_list();
  ASSERT_TRUE(succeeded(commands.status()));
  const Result<DeviceOperands> memory = DeviceOperands::create(*test_device(), kRows.get(), 0);
  ASSERT_TRUE(succeeded(memory.status()));
  DispatchSpy spy(**commands);
  EXPECT_TRUE(
      refused(LayerNorm().forward(spy, memory->operands()), StatusCode::invalid_input, {"create_pipeline"}));
  EXPECT_TRUE(spy.seen().empty());
}

}  // namespace
}  // namespace vknorm::testing
