// The guards that every other test relies on do notice a write that is out of place.
#include "conformance/device_operands.h"
#include "device/device_test.h"

namespace vknorm::testing {
namespace {

TEST(Guards, NoticeAWriteBesideTheOutput) {
  const Case c = layernorm({3, 8}).layouts(kDense, padded(0, 1)).get();
  const Inputs inputs = make_inputs(c);
  const Result<Layer> layer = ready_layer(test_device(), c, inputs);
  ASSERT_TRUE(succeeded(layer.status()));
  Result<DeviceOperands> memory = DeviceOperands::create(*test_device(), c, 0);
  ASSERT_TRUE(succeeded(memory.status()));

  Operands into_the_guard = memory->operands();
  into_the_guard.output.memory.offset -= sizeof(float);
  Operands into_the_gap = memory->operands();
  into_the_gap.output.strides[0] = 8;
  for (const auto& [operands, first_byte] :
       {std::pair(into_the_guard, "byte 252 "), std::pair(into_the_gap, "byte 288 ")}) {
    const auto commands = test_device()->create_command_list();
    ASSERT_TRUE(succeeded(commands.status()));
    ASSERT_TRUE(succeeded(layer->forward(**commands, operands)));
    ASSERT_TRUE(succeeded(memory->upload(inputs)));
    ASSERT_TRUE(succeeded((*commands)->submit()));
    ASSERT_TRUE(succeeded(memory->download()));
    EXPECT_FALSE(memory->untouched());
    const std::vector<std::string> faults = memory->stray_writes();
    ASSERT_EQ(faults.size(), 1U);
    EXPECT_TRUE(faults[0].starts_with(first_byte)) << faults[0];
  }
}

TEST(Guards, NoticeThatResultsWhichShouldBeNaNWereNeverWritten) {
  for (const Data data : {Data::nan, Data::infinity}) {
    const Case c = layernorm({3, 8}).data(data).mean().rstd().get();
    const Inputs inputs = make_inputs(c);
    const Outputs expected = reference(c.operation, inputs);
    Result<DeviceOperands> memory = DeviceOperands::create(*test_device(), c, 0);
    ASSERT_TRUE(succeeded(memory.status()));
    memory->expect(expected);
    ASSERT_TRUE(succeeded(memory->upload(inputs)));
    ASSERT_TRUE(succeeded(memory->download()));
    for (const auto& [name, role, tensor] : tensors_of(memory->operands())) {
      if (!is_written(role)) continue;
      const Values got = memory->outputs().*Outputs::field(name);
      const Comparison comparison = compare_result(c.operation.op, name, tensor, got, expected);
      EXPECT_EQ(comparison.not_finite, got.size() / 3) << name;
      EXPECT_EQ(comparison.wrong, got.size()) << name;
    }
  }
}

}  // namespace
}  // namespace vknorm::testing
