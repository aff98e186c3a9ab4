
#include <algorithm>

#include "probe/deny_list.h"
#include "probe/probe.h"
#include "vulkan/buffers.h"
#include "vulkan/device_profile.h"
#include "vulkan/recorders.h"

namespace vknorm {
namespace vulkan {
namespace {

/// A runtime as seen through one profile.
class VulkanDevice final : public Device, public std::enable_shared_from_this<VulkanDevice> {
 public:
  VulkanDevice(std::shared_ptr<Runtime> runtime, DeviceProfile profile)
      : runtime_(std::move(runtime)), profile_(std::move(profile)) {}

  const Context& context() const { return *runtime_->context; }

  const DeviceProfile& profile() const override { return profile_.get(); }

  void distrust_subgroups(const std::string& reason) override { profile_.distrust_subgroups(reason); }

  Result<PipelineHandle> pipeline(const Kernel& kernel) override {
    return runtime_->pipelines.find_or_create(kernel);
  }

  Result<std::shared_ptr<const BufferRange>> upload(const void* data, size_t bytes) override {
    return upload_weights(runtime_, data, bytes);
  }

  Result<std::unique_ptr<Buffer>> create_buffer(uint64_t bytes) override {
    return make_buffer(runtime_, bytes);
  }

  Result<std::unique_ptr<CommandList>> create_command_list() override {
    return make_command_list(shared_from_this(), context());
  }

  Result<std::shared_ptr<Device>> with_profile(const DeviceProfile& profile) override {
    // A device that was opened without subgroups has no fault yet.
    const char* crash = denial(profile_.get(), Denied::subgroups);
    const std::string fault = crash != nullptr ? crash : profile_.get().subgroup_fault;
    if (profile.subgroups && !fault.empty())
      return unsupported("the profile asks for subgroups, but ", fault);
    VKNORM_TRY(check_narrower(profile, context().physical(), context().enabled()));
    return {std::make_shared<VulkanDevice>(runtime_, profile)};
  }

  size_t pipeline_count() const override { return runtime_->pipelines.count(); }

 private:
  std::shared_ptr<Runtime> runtime_;
  GuardedProfile profile_;
};

Status run_probe(Device& device, PipelineHandle pipeline, Dispatch dispatch, std::vector<uint32_t>& words) {
  const size_t bytes = words.size() * sizeof(uint32_t);
  VKNORM_LET(buffer, device.create_buffer(bytes));
  VKNORM_LET(commands, device.create_command_list());
  dispatch.bindings[0].range = buffer->range();
  VKNORM_TRY(buffer->write(words.data(), bytes));
  VKNORM_TRY(commands->record(pipeline, dispatch));
  VKNORM_TRY(commands->submit());
  return buffer->read(words.data(), bytes);
}

Result<std::shared_ptr<Device>> make_device(Result<std::unique_ptr<Context>> context, bool subgroups,
                                            bool probe, const std::string& tuning_file) {
  if (!context.ok()) return context.status();
  DeviceProfile profile = make_profile((*context)->physical(), (*context)->enabled());
  profile.subgroups &= subgroups;
  if (!tuning_file.empty()) {
    VKNORM_LET(tuning, load_tuning_file(tuning_file, profile));
    profile.tuning = tuning;
  }
  auto device =
      std::make_shared<VulkanDevice>(std::make_shared<Runtime>(*std::move(context)), std::move(profile));
  if (probe && device->profile().subgroups && !device->context().require_queue().ok()) {
    device->distrust_subgroups(
        "there is no queue to run the subgroup probe on, and HostDevice::probe is set");
  }
  VKNORM_TRY(probe_subgroups(*device, probe ? std::bind_front(run_probe, std::ref(*device)) : ProbeRunner()));
  return {std::move(device)};
}

std::vector<DeviceProfile> profiles_of(const std::vector<PhysicalDevice>& devices) {
  std::vector<DeviceProfile> profiles;
  for (const PhysicalDevice& device : devices) {
    GuardedProfile profile(make_profile(device, device.available));
    if (const char* crash = denial(profile.get(), Denied::subgroups)) profile.distrust_subgroups(crash);
    profiles.push_back(profile.get());
  }
  return profiles;
}

}  // namespace
}  // namespace vulkan

Result<std::vector<DeviceProfile>> list_devices(PFN_vkGetInstanceProcAddr get_instance_proc_addr) {
  VKNORM_LET(instance, vulkan::Instance::create(get_instance_proc_addr, nullptr));
  VKNORM_LET(devices, vulkan::query_compute_devices(*instance));
  return vulkan::profiles_of(devices);
}

Result<std::vector<DeviceProfile>> list_devices() {
  return list_devices(nullptr);
}

size_t best_device(const std::vector<DeviceProfile>& devices) {
  // DeviceKind lists the kinds from the most to the least wanted.
  return static_cast<size_t>(std::ranges::min_element(devices, {}, &DeviceProfile::kind) - devices.begin());
}

Result<std::shared_ptr<Device>> open_device(const DeviceOptions& options,
                                            PFN_vkGetInstanceProcAddr get_instance_proc_addr) {
  VKNORM_LET(instance, vulkan::Instance::create(get_instance_proc_addr, options.on_validation_error));
  VKNORM_LET(devices, vulkan::query_compute_devices(*instance));

  const size_t index =
      options.index ? static_cast<size_t>(*options.index) : best_device(vulkan::profiles_of(devices));
  if (index >= devices.size()) {
    return invalid("there is no device ", *options.index, ": the devices are numbered 0 to ",
                   devices.size() - 1);
  }
  return vulkan::make_device(vulkan::Context::create(std::move(instance), std::move(devices[index])),
                             options.subgroups, options.probe, options.tuning_file);
}

Result<std::shared_ptr<Device>> open_device(const DeviceOptions& options) {
  return open_device(options, nullptr);
}

Result<std::shared_ptr<Device>> adopt_device(const HostDevice& host) {
  return vulkan::make_device(vulkan::Context::adopt(host), host.subgroups, host.probe, host.tuning_file);
}

std::unique_ptr<HostRecorder> create_recorder(const std::shared_ptr<Device>& device,
                                              const RecorderOptions& options) {
  return vulkan::make_host_recorder(device, static_cast<vulkan::VulkanDevice&>(*device).context(), options);
}

}  // namespace vknorm
