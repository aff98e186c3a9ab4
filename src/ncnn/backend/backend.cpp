#include "ncnn/backend/backend.h"

#include <climits>
#include <map>
#include <tuple>

#include <pipelinecache.h>

#include "base/errors.h"
#include "base/vendors.h"
#include "kernel/specializer.h"
#include "plan/tuning.h"
#include "probe/properties.h"

namespace vknorm::plugin {
namespace {

void describe_subgroups(const ncnn::GpuInfo& info, const ncnn::Option& opt, DeviceProfile& profile) {
  profile.subgroups &= opt.use_subgroup_ops;
  profile.subgroup_shuffle &= opt.use_subgroup_ops;
  // Where the driver reports no valid size this is ncnn's guess, to which it still rounds every local size.
  profile.subgroup_size = info.subgroup_size();
  // Without the extension, ncnn makes up a range that holds only the reported size, which proves nothing.
  profile.subgroup_size_verified = info.support_VK_EXT_subgroup_size_control() != 0 &&
                                   info.min_subgroup_size() == profile.subgroup_size &&
                                   info.max_subgroup_size() == profile.subgroup_size;
  if (!info.support_subgroup_size_control()) return;

  profile.subgroup_size_control =
      (info.querySubgroupSizeControlProperties().requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT) !=
          0 &&
      info.min_subgroup_size() <= profile.subgroup_size && profile.subgroup_size <= info.max_subgroup_size();
  if (profile.subgroup_size_control)
    profile.subgroup_size = subgroup_size_to_require(profile, info.min_subgroup_size());
  // ncnn then requires a size of every pipeline, so the limit binds the shared-memory path too.
  profile.max_workgroup_subgroups = info.max_compute_workgroup_subgroups();
  profile.max_invocations = static_cast<uint32_t>(std::min<uint64_t>(
      profile.max_invocations, uint64_t{profile.subgroup_size} * profile.max_workgroup_subgroups));
}

/// ncnn does not ask the driver for them, and only a static ncnn lets us call Vulkan with its instance.
uint32_t compute_units_of([[maybe_unused]] const ncnn::GpuInfo& info) {
#ifndef VKNORM_STATIC_NCNN
  return 0;
#else
  if (ncnn::vkGetPhysicalDeviceProperties2KHR == nullptr) return 0;
  const auto offers = [&](std::string_view name) {
    return std::ranges::any_of(info.deviceExtensionProperties(), [&](const VkExtensionProperties& extension) {
      return name == extension.extensionName;
    });
  };
  return query_compute_units(offers, [&](VkPhysicalDeviceProperties2KHR* asked) {
    ncnn::vkGetPhysicalDeviceProperties2KHR(info.physicalDevice(), asked);
  });
#endif
}

/// By ncnn's index of the GPU. Never destroyed, since the destructor of a static object may load a net.
struct LoadedTunings {
  std::mutex mutex;
  std::map<int, Tuning> by_device;
};

LoadedTunings& loaded_tunings() {
  static auto& tunings = *new LoadedTunings;
  return tunings;
}

/// Pipeline::create puts raw SPIR-V into the device's cache, whatever the options say.
struct CachedPipeline : ncnn::Pipeline {
  using Pipeline::Pipeline;

  bool create_in(const ncnn::PipelineCache& cache, const Kernel& kernel, uint32_t subgroup,
                 const std::vector<uint32_t>& spirv) {
    // The cache tells modules apart by a hash of only 32 bits, and by their constants.
    std::vector<ncnn::vk_specialization_type> tag(1);
    tag[0].u32 = static_cast<uint32_t>(std::hash<std::string_view>{}(
        {reinterpret_cast<const char*>(spirv.data()), spirv.size() * sizeof(uint32_t)}));
    VkShaderModule shader{};
    VkDescriptorSetLayout set_layout{};
    VkPipelineLayout layout{};
    VkPipeline handle{};
    VkDescriptorUpdateTemplateKHR update{};
    ncnn::ShaderInfo info{};
    const int code =
        cache.get_pipeline(spirv.data(), spirv.size() * sizeof(uint32_t), tag, kernel.local_size, 1, 1,
                           subgroup, &shader, &set_layout, &layout, &handle, &update, info);
    set_shader_module(shader);
    set_descriptorset_layout(set_layout);
    set_pipeline_layout(layout);
    set_pipeline(handle);
    set_descriptor_update_template(update);
    set_shader_info(info);
    return code == 0;
  }
};

}  // namespace

void log_error(const std::string& message) {
  NCNN_LOGE("vknorm: %s", message.c_str());
}

void log_error(const ncnn::Layer& layer, const std::string& message) {
  const bool nameless = layer.name.empty() && !layer.tops.empty();  // As in a binary .param file.
  log_error(nameless ? "the layer that writes blob " + std::to_string(layer.tops[0]) + ": " + message
                     : layer.type + " " + layer.name + ": " + message);
}

int log_status(const ncnn::Layer& layer, const Status& status) {
  if (status.ok()) return 0;
  log_error(layer, status.message());
  return is_out_of_memory(status) ? -100 : -1;
}

DeviceProfile profile_of(const ncnn::GpuInfo& info, const ncnn::Option& opt) {
  DeviceProfile profile = profile_from(info.physicalDeviceProperties(), info.querySubgroupProperties());
  profile.driver = concat(info.driver_name(), " ", info.queryDriverProperties().driverInfo);
  profile.driver_id = info.driver_id();
  profile.compute_units = compute_units_of(info);
  // ncnn takes a dispatch's size in invocations, as an int.
  for (uint32_t& limit : profile.max_grid) limit = std::min(limit, INT_MAX / profile.max_invocations);

  // "Packed" without "storage" is how an ncnn user asks for 16-bit blobs that are accessed as 32-bit words.
  const bool words_only =
      (opt.use_fp16_packed || opt.use_bf16_packed) && !opt.use_fp16_storage && !opt.use_bf16_storage;
  profile.storage_16bit = info.support_fp16_storage() && !words_only;

  describe_subgroups(info, opt, profile);
  profile.records_each_run = true;
  const std::lock_guard lock(loaded_tunings().mutex);
  const std::map<int, Tuning>& loaded = loaded_tunings().by_device;
  profile.tuning =
      loaded.contains(info.device_index()) ? loaded.at(info.device_index()) : default_tuning(profile);
  return profile;
}

Status set_tuning_file(const std::string& path) {
  std::map<int, Tuning> suited;
  Status refusal = invalid("tuning file ", path, ": ncnn has no GPU");
  for (int index = 0; !path.empty() && index < ncnn::get_gpu_count(); ++index) {
    const Result<Tuning> tuning = load_tuning_file(path, profile_of(ncnn::get_gpu_info(index), {}));
    if (tuning.ok()) {
      suited[index] = *tuning;
    } else if (index == ncnn::get_default_gpu_index()) {
      refusal = tuning.status();
    }
  }
  if (suited.empty() && !path.empty()) return refusal;
  const std::lock_guard lock(loaded_tunings().mutex);
  if (!path.empty()) suited.merge(loaded_tunings().by_device);
  loaded_tunings().by_device = std::move(suited);
  return {};
}

Result<std::shared_ptr<NcnnBackend>> NcnnBackend::create(const ncnn::VulkanDevice* device,
                                                         const ncnn::Option& opt, bool probe,
                                                         const Tuning* tuning) {
  // Keyed by what was asked for, since a profile may lose its subgroups. Never destroyed, since the
  // destructor of a static object may load a net.
  using Key = std::tuple<const ncnn::VulkanDevice*, bool, bool, bool, std::string>;
  static auto& mutex = *new std::mutex;
  static auto& states = *new std::map<Key, std::weak_ptr<DeviceState>>;

  DeviceProfile profile = profile_of(device->info, opt);
  if (tuning != nullptr) profile.tuning = *tuning;
  const std::lock_guard lock(mutex);
  std::erase_if(states, [](const auto& entry) { return entry.second.expired(); });
  std::weak_ptr<DeviceState>& entry =
      states[{device, profile.subgroups, profile.storage_16bit, probe, to_string(profile.tuning)}];
  if (auto state = entry.lock()) return std::make_shared<NcnnBackend>(device, state, opt.pipeline_cache);

  const auto state = std::make_shared<DeviceState>(std::move(profile));
  auto backend = std::make_shared<NcnnBackend>(device, state, opt.pipeline_cache);
  VKNORM_TRY(backend->vet_subgroups(probe));
  entry = state;
  return backend;
}

Status NcnnBackend::vet_subgroups(bool probe) {
  // The whole test suite has passed on that driver, where the probe takes as long to compile as a layer.
  probe &= profile().driver_id != driver::kNvidiaProprietary;
  return probe_subgroups(*this, probe ? std::bind_front(&NcnnBackend::run_probe, this) : ProbeRunner());
}

Status NcnnBackend::run_probe(PipelineHandle pipeline, Dispatch dispatch, std::vector<uint32_t>& words) {
  const Status cannot_run = {StatusCode::device_failure, "ncnn could not run the subgroup probe"};
  ncnn::VkBlobAllocator memory(device_, words.size() * sizeof(uint32_t));
  ncnn::VkStagingAllocator staging(device_);
  ncnn::Option opt;
  opt.blob_vkallocator = &memory;
  opt.staging_vkallocator = &staging;
  ncnn::VkCompute cmd(device_);

  ncnn::Mat host(static_cast<int>(words.size()));
  if (host.empty()) return cannot_run;
  std::ranges::copy(words, static_cast<uint32_t*>(host.data));
  ncnn::VkMat buffer;
  cmd.record_clone(host, buffer, opt);
  if (buffer.empty()) return cannot_run;
  dispatch.bindings[0].range = memory_of(buffer);
  VKNORM_TRY(NcnnRecorder(*this, cmd).record(pipeline, dispatch));
  ncnn::Mat answers;
  cmd.record_clone(buffer, answers, opt);
  if (answers.empty() || cmd.submit_and_wait() != 0) return cannot_run;
  std::copy_n(static_cast<const uint32_t*>(answers.data), words.size(), words.begin());
  return {};
}

void NcnnBackend::distrust_subgroups(const std::string& reason) {
  if (profile().subgroups) log_error("using shared memory instead of subgroup operations, because " + reason);
  state_->profile.distrust_subgroups(reason);
}

Result<std::unique_ptr<ncnn::Pipeline>> NcnnBackend::compile(const Kernel& kernel) const {
  const auto failed = [&](const char* cause) {
    return failure(StatusCode::device_failure, "shader ", kernel.module->name, ": ", cause);
  };

  auto pipeline = std::make_unique<CachedPipeline>(device_);
  pipeline->set_local_size_xyz(static_cast<int>(kernel.local_size), 1, 1);
  if (pipeline->local_size_x() != kernel.local_size) return failed("ncnn changed its local size");
  const auto spirv = state_->spirv.find_or_compile(kernel, [&] { return kernel_spirv(kernel, true); });
  // ncnn wants a size even where the kernel needs none, and a larger one would leave each lane fewer
  // registers.
  const uint32_t subgroup =
      profile().subgroup_size_control ? profile().subgroup_size : device_->info.subgroup_size();
  if (!pipeline->create_in(*cache_, kernel, subgroup, **spirv))
    return failed("ncnn could not create its pipeline");

  // ncnn reads the interface from debug names, and would only log a mismatch while recording.
  const ncnn::ShaderInfo& found = pipeline->shader_info();
  constexpr int kBuffer = 1;  // It would take a binding that the kernel leaves out for an image, and crash.
  if (std::count(found.binding_types, found.binding_types + found.binding_count, kBuffer) !=
          int64_t{kernel.binding_count} ||
      std::cmp_not_equal(found.push_constant_count, kernel.push_count)) {
    return failed("ncnn found other bindings or push constants than it has");
  }
  return {std::move(pipeline)};
}

Result<PipelineHandle> NcnnBackend::pipeline(const Kernel& kernel) {
  const auto pipeline = pipelines_.find_or_compile(kernel, [&] { return compile(kernel); });
  if (!pipeline.ok()) return pipeline.status();
  return PipelineHandle{(*pipeline)->get()};
}

Result<std::shared_ptr<const BufferRange>> NcnnBackend::upload(const void* /*data*/, size_t /*bytes*/) {
  return unsupported("inside ncnn, weights go to the device with the net's own upload");
}

}  // namespace vknorm::plugin
