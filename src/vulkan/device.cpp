// The public entry points of the Vulkan backend, and its Device.
#include <algorithm>

#include "probe/probe.h"
#include "vulkan/runtime.h"

namespace vknorm {
namespace vulkan {
namespace {

/// A Runtime with the profile that layers plan for. Several of these can share one Runtime.
class VulkanDevice final : public Device, public std::enable_shared_from_this<VulkanDevice> {
 public:
  VulkanDevice(std::shared_ptr<Runtime> runtime, DeviceProfile profile)
      : runtime_(std::move(runtime)), profile_(std::move(profile)) {}

  const Context& context() const { return runtime_->context; }

  const DeviceProfile& profile() const override { return profile_.get(); }

  void distrust_subgroups(const std::string& reason) override { profile_.distrust_subgroups(reason); }

  Result<PipelineHandle> pipeline(const Kernel& kernel) override {
    if (kernel.module == nullptr || kernel.local_size == 0 || kernel.binding_count == 0 ||
        kernel.binding_count > kMaxBindings) {
      return invalid("a kernel needs a module, a local size and 1 to 16 bindings");
    }
    const auto found =
        runtime_->pipelines.find_or_compile(kernel, [&] { return compile_pipeline(context(), kernel); });
    if (!found.ok()) return found.status();
    return PipelineHandle{*found};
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
    // A device that was opened without subgroups was never looked up in the deny list.
    const char* crash = denial(profile_.get(), Denied::subgroups);
    const std::string fault = crash != nullptr ? crash : profile_.get().subgroup_fault;
    if (profile.subgroups && !fault.empty())
      return unsupported("the profile asks for subgroups, but ", fault);
    VKNORM_TRY(check_narrower(profile, context().physical, context().handles.enabled));
    return {std::make_shared<VulkanDevice>(runtime_, profile)};
  }

  size_t pipeline_count() const override { return runtime_->pipelines.kernels().size(); }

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

Result<std::shared_ptr<Device>> make_device(Context context) {
  const auto runtime = std::make_shared<Runtime>(std::move(context));
  const HostDevice& host = runtime->context.handles;
  DeviceProfile profile = make_profile(runtime->context.physical, host.enabled);
  profile.subgroups &= host.subgroups;
  if (!host.tuning_file.empty()) {
    VKNORM_LET(tuning, load_tuning_file(host.tuning_file, profile));
    profile.tuning = tuning;
  }
  auto device = std::make_shared<VulkanDevice>(runtime, profile);
  if (host.probe && profile.subgroups && host.queue == VK_NULL_HANDLE) {
    device->distrust_subgroups(
        "there is no queue to run the subgroup probe on, and HostDevice::probe is set");
  }
  VKNORM_TRY(
      probe_subgroups(*device, host.probe ? std::bind_front(run_probe, std::ref(*device)) : ProbeRunner()));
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
  VKNORM_LET(instance, vulkan::create_instance(get_instance_proc_addr, {}));
  VKNORM_LET(devices, vulkan::query_compute_devices(instance));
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
  VKNORM_LET(instance, vulkan::create_instance(get_instance_proc_addr, options));
  VKNORM_LET(devices, vulkan::query_compute_devices(instance));

  const size_t index =
      options.index ? static_cast<size_t>(*options.index) : best_device(vulkan::profiles_of(devices));
  if (index >= devices.size()) {
    return invalid("there is no device ", *options.index, ": the devices are numbered 0 to ",
                   devices.size() - 1);
  }
  VKNORM_LET(context, vulkan::create_context(instance, devices[index], options));
  return vulkan::make_device(std::move(context));
}

Result<std::shared_ptr<Device>> open_device(const DeviceOptions& options) {
  return open_device(options, nullptr);
}

Result<std::shared_ptr<Device>> adopt_device(const HostDevice& host) {
  VKNORM_LET(context, vulkan::adopt_context(host));
  return vulkan::make_device(std::move(context));
}

std::unique_ptr<HostRecorder> create_recorder(const std::shared_ptr<Device>& device,
                                              const RecorderOptions& options) {
  return vulkan::make_host_recorder(device, static_cast<vulkan::VulkanDevice&>(*device).context(), options);
}

}  // namespace vknorm
