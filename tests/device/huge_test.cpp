// Tensors past 32-bit offsets. Each is one small case over and over, so that case is all that the host holds.
#include <cstring>

#include "device/device_test.h"
#include "support/plan_faults.h"
#include "vknorm/host.h"

namespace vknorm::testing {
namespace {

constexpr int64_t kTwoTo31 = int64_t{1} << 31;

void expect_every_repeat(const Case& c, const Buffer& buffer, int64_t repeats, const Values& expected) {
  std::vector<std::byte> judged;
  std::vector<std::byte> stored(expected.size() * element_bytes(c.input.type));
  for (int64_t repeat = 0; repeat < repeats; ++repeat) {
    ASSERT_TRUE(succeeded(buffer.read(stored.data(), stored.size(), repeat * stored.size())));
    if (repeat > 0 && std::memcmp(stored.data(), judged.data(), stored.size()) == 0) continue;
    const std::vector<float> got = decode(c.input.type, stored.data(), expected.size());
    ASSERT_EQ(compare_output(c.operation.op, c.shape, c.input.type, {got.begin(), got.end()}, expected).wrong,
              0U)
        << "in repeat " << repeat << " of " << repeats;
    judged = stored;
  }
}

/// Runs the case in place, with its first axis lengthened until there are at least `elements`.
void expect_right_when_repeated(const CaseBuilder& builder, int64_t elements) {
  const Case& c = builder.get();
  SCOPED_TRACE(c.name);
  const auto device = test_device()->with_profile(*narrow(test_device()->profile(), c.device));
  ASSERT_TRUE(succeeded(device.status()));
  const Inputs inputs = make_inputs(c);
  const std::vector<std::byte> period = encode(c.input.type, inputs.input.data(), inputs.input.size());
  const int64_t repeats = (elements - 1) / element_count(c.shape) + 1;
  const auto buffer = (*device)->create_buffer(repeats * period.size());
  if (!buffer.ok()) GTEST_SKIP() << buffer.status().message();
  for (int64_t repeat = 0; repeat < repeats; ++repeat) {
    ASSERT_TRUE(succeeded((*buffer)->write(period.data(), period.size(), repeat * period.size())));
  }

  Dims shape = c.shape;
  shape[0] *= repeats;
  Operands operands;
  operands.input = operands.output = dense_tensor(c.input.type, shape, (*buffer)->range());
  const Result<Layer> layer = ready_layer(*device, c, inputs);
  ASSERT_TRUE(succeeded(layer.status()));
  const Result<uint64_t> scratch_bytes = layer->scratch_bytes((*device)->profile(), operands);
  ASSERT_TRUE(succeeded(scratch_bytes.status()));
  const auto scratch = (*device)->create_buffer(*scratch_bytes);
  const auto commands = (*device)->create_command_list();
  ASSERT_TRUE(scratch.ok() && commands.ok());
  operands.scratch = (*scratch)->range();
  DispatchSpy spy(**commands);
  ASSERT_TRUE(succeeded(layer->forward(spy, operands)));
  ASSERT_TRUE(succeeded((*commands)->submit()));
  EXPECT_GT(spy.seen().size(), 1U);
  EXPECT_TRUE(none(limit_faults((*device)->profile(), spy.seen())));
  expect_every_repeat(c, **buffer, repeats, reference(c.operation, inputs).output);
}

// First axes are odd, so an offset that wraps lands on other values.
const CaseBuilder kManyRows = layernorm({255, 4096}).type(f16);
const CaseBuilder kOneRow = layernorm({255, 4096}).axis(0).without_weights().type(f16);

class Huge : public ::testing::Test {
 protected:
  void SetUp() override {
    if (test_device()->profile().kind == DeviceKind::software) GTEST_SKIP() << "This needs a GPU";
  }
};

TEST_F(Huge, RowsOfOver2To31ElementsAnd4GiB) {
  expect_right_when_repeated(kManyRows, kTwoTo31 + (1 << 24));
}

TEST_F(Huge, GroupsOfOver2To31ElementsAnd4GiB) {
  expect_right_when_repeated(groupnorm({3, 8, 256, 256}, 2).type(bf16), kTwoTo31 + (1 << 24));
}

TEST_F(Huge, TransformsOfOver2To31ElementsAnd4GiB) {
  expect_right_when_repeated(fwht({255, 4096}).type(f16), kTwoTo31 + (1 << 24));
}

TEST_F(Huge, OneRowOfNearly2To31Elements) {
  expect_right_when_repeated(kOneRow, kTwoTo31 - (1 << 20));
}

TEST(HugeInMiniature, IsSplitOverSmallBindings) {
  for (const CaseBuilder& norm : {kManyRows, kOneRow}) {
    expect_right_when_repeated(norm.max_binding_bytes(1 << 20), 1 << 21);
  }
}

}  // namespace
}  // namespace vknorm::testing
