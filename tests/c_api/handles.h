// Conveniences for calling the C API from tests.
#pragma once

#include <gtest/gtest.h>

#include <memory>
#include <vector>

#include "conformance/accuracy.h"
#include "support/assertions.h"
#include "vknorm/vknorm.h"

namespace vknorm::testing {

using conformance::compare_output;
using conformance::reference;

struct Destroy {
  void operator()(vknorm_device* device) const { vknorm_device_destroy(device); }
  void operator()(vknorm_layer* layer) const { vknorm_layer_destroy(layer); }
  void operator()(vknorm_recorder* recorder) const { vknorm_recorder_destroy(recorder); }
};

template <typename Opaque>
using Handle = std::unique_ptr<Opaque, Destroy>;

inline Status with_message(vknorm_status code) {
  return {static_cast<StatusCode>(code), vknorm_last_error()};
}

inline ::testing::AssertionResult ok(vknorm_status code) {
  return succeeded(with_message(code));
}

inline Handle<vknorm_layer> create(const char* type, const std::vector<vknorm_param>& params = {}) {
  vknorm_layer* layer = nullptr;
  EXPECT_TRUE(ok(vknorm_layer_create(type, params.data(), params.size(), &layer)));
  return Handle<vknorm_layer>(layer);
}

/// Of f32, without gaps. It points into `shape`.
inline vknorm_tensor tensor(const std::vector<int64_t>& shape, vknorm_buffer_range memory = {}) {
  return {.struct_size = sizeof(vknorm_tensor),
          .shape = shape.data(),
          .rank = static_cast<int32_t>(shape.size()),
          .memory = memory};
}

inline vknorm_operands in_place(const vknorm_tensor& tensor) {
  return {.struct_size = sizeof(vknorm_operands), .input = &tensor, .output = &tensor};
}

}  // namespace vknorm::testing
