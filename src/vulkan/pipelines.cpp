// Turns a kernel into a Vulkan pipeline.
#include "kernel/specializer.h"
#include "vulkan/runtime.h"

namespace vknorm::vulkan {
namespace {

Status create_layouts(const Context& context, uint32_t binding_count, Pipeline& pipeline) {
  std::array<VkDescriptorSetLayoutBinding, kMaxBindings> bindings{};
  for (uint32_t index = 0; index < binding_count; ++index) {
    bindings[index] = {index, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1, VK_SHADER_STAGE_COMPUTE_BIT};
  }
  const VkDescriptorSetLayoutCreateInfo set_info{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                                                 .bindingCount = binding_count,
                                                 .pBindings = bindings.data()};
  VKNORM_VK_CREATE(context, DescriptorSetLayout, pipeline.set_layout, set_info);

  const VkPushConstantRange constants{VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof(Dispatch::push_constants)};
  const VkPipelineLayoutCreateInfo info{.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                        .setLayoutCount = 1,
                                        .pSetLayouts = pipeline.set_layout.get(),
                                        .pushConstantRangeCount = 1,
                                        .pPushConstantRanges = &constants};
  VKNORM_VK_CREATE(context, PipelineLayout, pipeline.layout, info);
  return {};
}

}  // namespace

Result<Pipeline> compile_pipeline(const Context& context, const Kernel& kernel) {
  Pipeline pipeline;
  VKNORM_TRY(create_layouts(context, kernel.binding_count, pipeline));

  const std::vector<uint32_t> spirv = kernel_spirv(kernel);
  const VkShaderModuleCreateInfo module_info{.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                             .codeSize = spirv.size() * sizeof(uint32_t),
                                             .pCode = spirv.data()};
  Owned<VkShaderModule> shader;
  VKNORM_VK_CREATE(context, ShaderModule, shader, module_info);

  VkComputePipelineCreateInfo info{.sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
                                   .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                                             .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                                             .module = *shader,
                                             .pName = "main"},
                                   .layout = *pipeline.layout};
  const VkPipelineShaderStageRequiredSubgroupSizeCreateInfo required_size{
      .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO,
      .requiredSubgroupSize = kernel.subgroup_size};
  if (kernel.subgroup_size != 0) {
    info.stage.pNext = &required_size;
    // ncnn's gpu.cpp reports that Turnip crashes on large shaders with this flag.
    const bool turnip = context.physical.driver.driverID == VK_DRIVER_ID_MESA_TURNIP;
    if (context.handles.enabled.full_subgroups && !turnip && kernel.local_size % kernel.subgroup_size == 0) {
      info.stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
    }
  }

  const auto create = [&](VkDevice device, const auto* one_info, std::nullptr_t, VkPipeline* handle) {
    return context.vk.vkCreateComputePipelines(device, context.handles.pipeline_cache, 1, one_info, nullptr,
                                               handle);
  };
  const std::string call = concat("vkCreateComputePipelines for ", kernel.module->name);
  VKNORM_TRY(
      context.create_object(pipeline.handle, call.c_str(), create, context.vk.vkDestroyPipeline, info));
  return pipeline;
}

}  // namespace vknorm::vulkan
