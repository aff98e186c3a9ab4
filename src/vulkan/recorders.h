// Both recorders keep `device` alive, and with it `context`, which is that device's.
#pragma once

#include "vulkan/context.h"

namespace vknorm::vulkan {

Result<std::unique_ptr<CommandList>> make_command_list(std::shared_ptr<Device> device,
                                                       const Context& context);

std::unique_ptr<HostRecorder> make_host_recorder(std::shared_ptr<Device> device, const Context& context,
                                                 const RecorderOptions& options);

}  // namespace vknorm::vulkan
