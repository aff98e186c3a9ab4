// A host with its own Vulkan device, buffer and command buffer records a residual add and an RMSNorm.
#include <vknorm/layers.h>
#include <vknorm/vulkan.h>

#include <algorithm>
#include <cstdio>

#include "small_host.h"

namespace {

vknorm::Status normalize(SmallHost& host) {
  vknorm::HostDevice handles;
  handles.instance = host.instance;
  handles.api_version = VK_API_VERSION_1_1;
  handles.physical_device = host.physical_device;
  handles.device = host.device;
  handles.queue = host.queue;
  handles.queue_family = host.queue_family;
  const auto device = vknorm::adopt_device(handles);
  if (!device.ok()) return device.status();

  vknorm::RowNormParams params;
  params.eps = 1e-6F;
  vknorm::RMSNorm norm(params);
  if (auto status = norm.load_weights({1, 2, 3, 4}); !status.ok()) return status;
  if (auto status = norm.create_pipeline(*device); !status.ok()) return status;

  const auto row_at = [&](VkDeviceSize offset) {
    return vknorm::dense_tensor(vknorm::DType::f32, {1, 4}, vknorm::buffer_range(host.buffer, offset, 16));
  };
  vknorm::Operands operands;
  operands.input = operands.output = row_at(0);
  operands.residual = row_at(16);
  const auto scratch_bytes = norm.scratch_bytes((*device)->profile(), operands);
  if (!scratch_bytes.ok()) return scratch_bytes.status();
  operands.scratch = vknorm::buffer_range(host.buffer, 256, *scratch_bytes);

  const auto recorder = vknorm::create_recorder(*device);
  recorder->set_command_buffer(host.command_buffer);
  if (auto status = norm.forward(*recorder, operands); !status.ok()) return status;
  host.submit_and_wait();
  return {};
}

}  // namespace

int main() {
  SmallHost host;
  std::copy_n(std::initializer_list<float>{1, 2, 3, 4, 4, -7, 2, -9}.begin(), 8, host.floats);
  if (const auto status = normalize(host); !status.ok()) {
    std::fprintf(stderr, "%s\n", status.message().c_str());
    return 1;
  }
  for (int index = 0; index < 4; ++index) std::printf("%.3f ", host.floats[index]);  // 1 -2 3 -4
  std::printf("\n");
}
