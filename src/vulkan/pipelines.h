#pragma once

#include "kernel/pipeline_cache.h"
#include "vulkan/context.h"

namespace vknorm::vulkan {

/// Shared by the pipelines with one number of bindings.
struct Layout {
  Owned<VkDescriptorSetLayout> set;
  Owned<VkPipelineLayout> pipeline;
};

/// What a PipelineHandle of this backend points to.
struct Pipeline {
  Owned<VkPipeline> handle;
  const Layout* layout;
};

/// The pipelines of one device, each compiled on first use. Thread-safe.
class Pipelines {
 public:
  explicit Pipelines(const Context& context) : context_(context) {}

  Result<PipelineHandle> find_or_create(const Kernel& kernel);
  size_t count() const { return pipelines_.kernels().size(); }

 private:
  Result<Pipeline> compile(const Kernel& kernel);

  const Context& context_;
  std::mutex layouts_mutex_;
  std::array<Layout, kMaxBindings + 1> layouts_;
  PipelineCache<Pipeline> pipelines_;
};

}  // namespace vknorm::vulkan
