#include "vulkan/pipelines.h"

#include "kernel/specializer.h"

namespace vknorm::vulkan {
namespace {

Status create_layout(const Context& context, uint32_t binding_count, Layout& layout) {
  std::array<VkDescriptorSetLayoutBinding, kMaxBindings> bindings{};
  for (uint32_t index = 0; index < binding_count; ++index) {
    bindings[index] = {index, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1, VK_SHADER_STAGE_COMPUTE_BIT};
  }
  const VkDescriptorSetLayoutCreateInfo set_info{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                                                 .bindingCount = binding_count,
                                                 .pBindings = bindings.data()};
  VKNORM_TRY(VKNORM_VK_CREATE(context, DescriptorSetLayout, layout.set, set_info));

  VkDescriptorSetLayout set = layout.set.get();
  const VkPushConstantRange constants{VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof(Dispatch::push_constants)};
  const VkPipelineLayoutCreateInfo info{.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                        .setLayoutCount = 1,
                                        .pSetLayouts = &set,
                                        .pushConstantRangeCount = 1,
                                        .pPushConstantRanges = &constants};
  return VKNORM_VK_CREATE(context, PipelineLayout, layout.pipeline, info);
}

}  // namespace

Result<PipelineHandle> Pipelines::find_or_create(const Kernel& kernel) {
  if (kernel.module == nullptr || kernel.local_size == 0 || kernel.binding_count == 0 ||
      kernel.binding_count > kMaxBindings) {
    return invalid("a kernel needs a module, a local size and 1 to 16 bindings");
  }
  const auto pipeline = pipelines_.find_or_compile(kernel, [&] { return compile(kernel); });
  if (!pipeline.ok()) return pipeline.status();
  return PipelineHandle{*pipeline};
}

Result<Pipeline> Pipelines::compile(const Kernel& kernel) {
  Layout& layout = layouts_[kernel.binding_count];
  if (const std::lock_guard lock(layouts_mutex_); !layout.pipeline)
    VKNORM_TRY(create_layout(context_, kernel.binding_count, layout));

  const std::vector<uint32_t> spirv = kernel_spirv(kernel);
  const VkShaderModuleCreateInfo module_info{.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                             .codeSize = spirv.size() * sizeof(uint32_t),
                                             .pCode = spirv.data()};
  Owned<VkShaderModule> shader;
  VKNORM_TRY(VKNORM_VK_CREATE(context_, ShaderModule, shader, module_info));

  VkComputePipelineCreateInfo info{.sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
                                   .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                                             .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                                             .module = shader.get(),
                                             .pName = "main"},
                                   .layout = layout.pipeline.get()};
  const VkPipelineShaderStageRequiredSubgroupSizeCreateInfo required_size{
      .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO,
      .requiredSubgroupSize = kernel.subgroup_size};
  if (kernel.subgroup_size != 0) {
    info.stage.pNext = &required_size;
    // ncnn's gpu.cpp reports that Turnip crashes on large shaders with this flag.
    const bool turnip = context_.physical().driver.driverID == VK_DRIVER_ID_MESA_TURNIP;
    if (context_.enabled().full_subgroups && !turnip && kernel.local_size % kernel.subgroup_size == 0) {
      info.stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
    }
  }

  const VolkDeviceTable& vk = context_.vk();
  VkPipeline handle = VK_NULL_HANDLE;
  const VkResult result =
      vk.vkCreateComputePipelines(context_.device(), context_.pipeline_cache(), 1, &info, nullptr, &handle);
  VKNORM_TRY(check(result, concat("vkCreateComputePipelines for ", kernel.module->name).c_str()));
  return Pipeline{{context_.device(), handle, vk.vkDestroyPipeline}, &layout};
}

}  // namespace vknorm::vulkan
