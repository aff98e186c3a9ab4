// The C API on a host's own device, buffer and command buffer.

#include <algorithm>
#include <cmath>

#include "c_api/handles.h"
#include "conformance/accuracy.h"
#include "vknorm/host.h"
#include "vulkan/host.h"
#include "vulkan/spy.h"

namespace vknorm::testing {
namespace {

class Recording : public ::testing::Test {
 protected:
  void SetUp() override { ASSERT_NO_FATAL_FAILURE(host.open(VK_API_VERSION_1_1)); }

  void adopt(uint32_t device_flags = 0, uint32_t recorder_flags = 0, bool with_queue = true) {
    const HostDevice& own = host.handles;
    const vknorm_host_device handles{
        .struct_size = sizeof(handles),
        .instance = own.instance,
        .physical_device = own.physical_device,
        .device = own.device,
        .queue = with_queue ? own.queue : nullptr,
        .get_instance_proc_addr = reinterpret_cast<PFN_vkVoidFunction>(Spy::get_instance_proc_addr),
        .pipeline_cache = (uint64_t)own.pipeline_cache,
        .api_version = own.api_version,
        .queue_family = own.queue_family};
    spy.calls.clear();
    vknorm_device* adopted = nullptr;
    vknorm_recorder* created = nullptr;
    EXPECT_TRUE(ok(vknorm_adopt_device(&handles, device_flags, &adopted)));
    EXPECT_TRUE(ok(vknorm_recorder_create(adopted, recorder_flags, &created)));
    EXPECT_TRUE(ok(vknorm_recorder_set_command_buffer(created, host.commands)));
    device.reset(adopted);
    recorder.reset(created);
  }

  /// A tensor in the next part of the host's buffer, and the values it is filled with.
  std::pair<vknorm_tensor, conformance::Values> place(const std::vector<int64_t>& shape) {
    conformance::Values values(element_count(Dims(shape.data(), shape.size())));
    const size_t first = next_float;
    for (double& value : values) {
      value = host.floats[next_float] = std::sin(static_cast<float>(next_float * next_float));
      ++next_float;
    }
    next_float += 64 - next_float % 64;
    return {tensor(shape, {(uint64_t)host.buffer, first * 4, (next_float - first) * 4}), values};
  }

  conformance::Values read(const vknorm_tensor& placed, size_t count) const {
    const auto values =
        decode(static_cast<DType>(placed.type), &host.floats[placed.memory.offset / 4], count);
    return {values.begin(), values.end()};
  }

  void execute(const vknorm_layer* layer, const vknorm_operands& operands) {
    spy.calls.clear();
    host.begin();
    EXPECT_TRUE(ok(vknorm_recorder_reset(recorder.get())));
    EXPECT_TRUE(ok(vknorm_layer_forward(layer, recorder.get(), &operands)));
    host.end();
    host.submit_and_wait();
  }

  Spy spy;
  Host host;
  Handle<vknorm_device> device;
  Handle<vknorm_recorder> recorder;
  size_t next_float = 0;
};

TEST_F(Recording, EveryOperandOfANormReachesItsPlace) {
  adopt();
  const std::vector<int64_t> full{3, 8}, row{8}, column{3};
  const auto [input, x] = place(full);
  const auto [residual, r] = place(full);
  const auto [weight, w] = place(row);
  const auto [bias, b] = place(row);
  const auto [scale, scales] = place(row);
  const auto [shift, shifts] = place(full);
  vknorm_tensor output = place(full).first, sum = place(full).first;
  const vknorm_tensor mean = place(column).first, rstd = place(column).first;
  output.type = VKNORM_F16;
  sum.type = VKNORM_BF16;
  const vknorm_operands operands{sizeof(operands), &input, &output, &weight, &bias, nullptr,
                                 &residual,        &sum,   &scale,  &shift,  &mean, &rstd};

  const auto layer = create("layernorm");
  ASSERT_TRUE(ok(vknorm_layer_create_pipeline(layer.get(), device.get())));
  ASSERT_TRUE(ok(vknorm_layer_prepare(layer.get(), &operands)));
  device.reset();  // The layer and the recorder keep it alive.
  execute(layer.get(), operands);
  EXPECT_EQ(spy.calls["vkCreateComputePipelines"] + spy.calls["vkQueueSubmit"], 0);
  EXPECT_EQ(spy.calls["vkCmdDispatch"], 1);

  const auto expected = conformance::reference(
      {}, {.shape = {3, 8},
           .input = x,
           .weight = w,
           .bias = b,
           .residual = r,
           .broadcasts = {{"mod_scale", {{8}, scales}}, {"mod_shift", {{3, 8}, shifts}}}});
  EXPECT_TRUE(
      compare_output(conformance::Op::layernorm, {3, 8}, DType::f16, read(output, 24), expected.output).ok());
  EXPECT_TRUE(conformance::compare_sum(DType::bf16, read(sum, 24), expected.sum).ok());
  EXPECT_TRUE(conformance::compare_statistics(read(mean, 3), expected.mean, expected.spread).ok());
  EXPECT_TRUE(conformance::compare_statistics(read(rstd, 3), expected.rstd).ok());
}

TEST_F(Recording, StatisticsComeAloneAndAreGivenToACallWithTheOtherOperands) {
  adopt();
  const std::vector<int64_t> full{3, 8}, half{4}, column{3}, blocks{3, 2};
  const auto [input, x] = place(full);
  const auto [gate, gates] = place(full);
  const auto [added, addends] = place(full);
  const auto [cos, cosines] = place(half);
  const auto [sin, sines] = place(half);
  const vknorm_tensor mean = place(column).first, rstd = place(column).first, scales = place(blocks).first;
  vknorm_tensor output = place(full).first;
  output.type = VKNORM_I8;

  const auto measuring = create("layernorm");
  ASSERT_TRUE(ok(vknorm_layer_create_pipeline(measuring.get(), device.get())));
  execute(
      measuring.get(),
      {.struct_size = sizeof(vknorm_operands), .input = &input, .mean = &mean, .rstd = &rstd, .gate = &gate});
  const auto layer = create("layernorm", {{"quant_block", 4}});
  ASSERT_TRUE(ok(vknorm_layer_create_pipeline(layer.get(), device.get())));
  execute(layer.get(), {.struct_size = sizeof(vknorm_operands),
                        .input = &input,
                        .output = &output,
                        .gate = &gate,
                        .add_after = &added,
                        .rope_cos = &cos,
                        .rope_sin = &sin,
                        .scale_out = &scales,
                        .mean_in = &mean,
                        .rstd_in = &rstd});
  EXPECT_EQ(spy.calls["vkCmdDispatch"], 1);

  const auto expected =
      conformance::reference({.quant_block = 4}, {.shape = {3, 8},
                                                  .input = x,
                                                  .broadcasts = {{"gate", {{3, 8}, gates}},
                                                                 {"add_after", {{3, 8}, addends}},
                                                                 {"rope_cos", {{4}, cosines}},
                                                                 {"rope_sin", {{4}, sines}}},
                                                  .quantized = true});
  EXPECT_TRUE(compare_result(Op::layernorm, "output", {DType::i8}, read(output, 24), expected).ok());
  EXPECT_TRUE(compare_result(Op::layernorm, "scale_out", {}, read(scales, 6), expected).ok());
}

TEST_F(Recording, ReadsStridesAndOffsetsAndWritesPacks) {
  adopt();
  const std::vector<int64_t> shape{4, 2}, strides{3, 1}, row{2};
  vknorm_tensor input = place(shape).first, output = place(shape).first;
  const vknorm_tensor signs = place(row).first;
  std::ranges::copy(std::vector<float>{NAN, 1, 2, NAN, 3, 5, NAN, 7, 10, NAN, 13, 17}, host.floats.begin());
  std::ranges::copy(std::vector<float>{1, -1}, &host.floats[signs.memory.offset / 4]);
  input.strides = strides.data();
  input.offset = 1;
  output.packed = 1;

  const auto layer = create("fwht", {{"scale", 1}});
  ASSERT_TRUE(ok(vknorm_layer_create_pipeline(layer.get(), device.get())));
  execute(layer.get(),
          {.struct_size = sizeof(vknorm_operands), .input = &input, .output = &output, .signs = &signs});
  EXPECT_EQ(read(output, 8), conformance::Values({-1, -2, -3, -4, 3, 8, 17, 30}));
}

TEST_F(Recording, UsesLoadedWeightsAndScratch) {
  adopt();
  const std::vector<int64_t> shape{1, 1, Host::kFloats / 2};
  const auto [data, x] = place(shape);
  const float weight = 2, bias = 3;
  const auto layer = create("instancenorm");
  ASSERT_TRUE(ok(vknorm_layer_load_weights(layer.get(), &weight, 1, &bias, 1)));
  ASSERT_TRUE(ok(vknorm_layer_create_pipeline(layer.get(), device.get())));
  vknorm_operands operands = in_place(data);
  EXPECT_TRUE(refused(with_message(vknorm_layer_forward(layer.get(), recorder.get(), &operands)),
                      StatusCode::invalid_input, {"scratch"}));

  operands.scratch = {(uint64_t)host.buffer, next_float * 4};
  ASSERT_TRUE(ok(vknorm_layer_scratch_bytes(layer.get(), device.get(), &operands, &operands.scratch.size)));
  execute(layer.get(), operands);
  const Dims sizes(shape.data(), shape.size());
  const conformance::Operation operation{.op = conformance::Op::instancenorm};
  const auto expected = reference(operation, {.shape = sizes, .input = x, .weight = {2}, .bias = {3}});
  EXPECT_TRUE(compare_output(operation.op, sizes, DType::f32, read(data, x.size()), expected.output).ok());
}

TEST_F(Recording, FlagsTurnOffTheProbeSubgroupsAndTheFinalBarrier) {
  adopt();
  if (spy.calls["vkCmdDispatch"] == 0) GTEST_SKIP() << "The device has no subgroup operations to probe";
  EXPECT_STREQ(vknorm_device_subgroup_fault(device.get()), "");
  adopt(0, 0, false);
  EXPECT_STRNE(vknorm_device_subgroup_fault(device.get()), "") << "there was no queue to probe on";

  const std::vector<int64_t> shape{4};
  const vknorm_tensor data = place(shape).first;
  for (const uint32_t flag : {VKNORM_NO_PROBE, VKNORM_NO_SUBGROUPS}) {
    const bool final_barrier = flag == VKNORM_NO_PROBE;
    adopt(flag, final_barrier ? 0 : VKNORM_NO_FINAL_BARRIER);
    EXPECT_EQ(spy.calls["vkCmdDispatch"], 0);
    const auto layer = create("rmsnorm");
    ASSERT_TRUE(ok(vknorm_layer_create_pipeline(layer.get(), device.get())));
    execute(layer.get(), in_place(data));
    EXPECT_EQ(spy.calls["vkCmdPipelineBarrier"], final_barrier ? 1 : 0);
  }
}

}  // namespace
}  // namespace vknorm::testing
