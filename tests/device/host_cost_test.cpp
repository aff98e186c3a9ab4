// What a call costs the host: pipelines compiled, and heap allocations.
#include <cstdlib>
#include <new>

#include "conformance/placement.h"
#include "device/device_test.h"
#include "support/null_recorder.h"

namespace {
thread_local size_t allocations = 0;
}

// Out of line, or GCC sees malloc paired with operator delete.
[[gnu::noinline]] void* operator new(size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  ++allocations;
  return std::malloc(bytes == 0 ? 1 : bytes);
}

[[gnu::noinline]] void* operator new(size_t bytes) {
  void* memory = operator new(bytes, std::nothrow);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

[[gnu::noinline]] void operator delete(void* memory) noexcept {
  std::free(memory);
}

[[gnu::noinline]] void operator delete(void* memory, size_t /*bytes*/) noexcept {
  std::free(memory);
}

namespace vknorm::testing {
namespace {

/// Nothing runs here, so the handles need not name real buffers.
Operands unbacked_operands(const Case& c) {
  Operands operands = place_operands(c);
  operands.scratch = {100, 0, uint64_t{1} << 30};
  return operands;
}

TEST(HostCost, WarmForwardDoesNotAllocate) {
  for (const CaseBuilder& builder :
       {layernorm({5, 768}), rmsnorm({1, 4096}).type(f16).residual().sum().rotate(4096),
        groupnorm({2, 6, 32, 40}, 2).split(), groupnorm({2, 6, 32, 40}, 2).single_read(), fwht({1, 1 << 17}),
        layernorm({100, 768}).max_binding_bytes(65536)}) {
    const Case& c = builder.get();
    SCOPED_TRACE(c.name);
    const auto device = test_device()->with_profile(*narrow(test_device()->profile(), c.device));
    ASSERT_TRUE(succeeded(device.status()));
    const size_t before_set_up = allocations;
    const Result<Layer> layer = ready_layer(*device, c, make_inputs(c));
    ASSERT_TRUE(succeeded(layer.status()));
    ASSERT_GT(allocations, before_set_up) << "allocations are not being counted";
    const Operands operands = unbacked_operands(c);
    NullRecorder recorder(**device);
    ASSERT_TRUE(succeeded(layer->forward(recorder, operands)));
    const int dispatches = recorder.count();

    const size_t before = allocations;
    const Status planned = layer->forward(recorder, operands);
    const Status replayed = layer->forward(recorder, operands);
    EXPECT_EQ(allocations - before, 0U);
    EXPECT_TRUE(succeeded(planned));
    EXPECT_TRUE(succeeded(replayed));
    EXPECT_GT(dispatches, 0);
    EXPECT_EQ(recorder.count(), 3 * dispatches);
  }
}

class FreshDevice : public ::testing::Test {
 protected:
  void SetUp() override {
    const Result<std::shared_ptr<Device>> opened = open_test_device();
    ASSERT_TRUE(succeeded(opened.status()));
    device_ = *opened;
  }

  /// Records a call of a new layer for each of these sizes of the first axis.
  void forward(const CaseBuilder& builder, const std::vector<int64_t>& row_counts) {
    Case c = builder.get();
    const Result<Layer> layer = ready_layer(device_, c, make_inputs(c));
    ASSERT_TRUE(succeeded(layer.status()));
    NullRecorder recorder(*device_);
    for (const int64_t rows : row_counts) {
      c.shape[0] = rows;
      ASSERT_TRUE(succeeded(layer->forward(recorder, unbacked_operands(c))));
    }
  }

  std::shared_ptr<Device> device_;
};

TEST_F(FreshDevice, NewRowCountCompilesNothing) {
  for (const CaseBuilder& layer : {layernorm({1, 768}), rmsnorm({1, 99}).type(f16), layernorm({1, 100000}),
                                   groupnorm({1, 32, 8, 8}, 8), fwht({1, 128})}) {
    const size_t before = device_->pipeline_count();
    forward(layer, {7});
    const size_t warm = device_->pipeline_count();
    EXPECT_GT(warm, before) << layer.get().name;
    forward(layer, {1, 2, 8, 33, 256, 4097});
    EXPECT_EQ(device_->pipeline_count(), warm) << layer.get().name;
  }
}

TEST_F(FreshDevice, SlowStart) {
  std::vector<int64_t> lengths;
  for (int64_t step = 1; step <= 100; ++step) lengths.push_back(step * step);
  for (int layer = 0; layer < 64; ++layer) forward(layernorm({1, 768}), lengths);
  EXPECT_GE(device_->pipeline_count(), 1U);
  EXPECT_LE(device_->pipeline_count(), 5U);
}

TEST_F(FreshDevice, PrepareCompilesWhatForwardNeeds) {
  const CaseBuilder norm = instancenorm({1, 2, 512, 512});
  const Result<Layer> layer = ready_layer(device_, norm.get(), make_inputs(norm.get()));
  ASSERT_TRUE(succeeded(layer.status()));
  const size_t before = device_->pipeline_count();
  const Tensor without_memory = dense_tensor(f32, norm.get().shape);
  Operands operands;
  operands.input = without_memory;
  operands.output = without_memory;
  ASSERT_TRUE(succeeded(layer->prepare(operands)));
  const size_t prepared = device_->pipeline_count();
  EXPECT_GT(prepared, before);
  forward(norm, {1});
  EXPECT_EQ(device_->pipeline_count(), prepared);
}

}  // namespace
}  // namespace vknorm::testing
