#include "gpu_clock.h"

#include <algorithm>

#include <benchmark.h>

#include "base/errors.h"
#include "hook.h"
#include "timing.h"

namespace vknorm::compare {

#ifdef VKNORM_STATIC_NCNN

namespace {

/// What a timestamp follows.
enum class Event { start_of_commands, dispatch, buffer_copy };

/// Runs `work`, and calls `note` at each point of its command buffers where a timestamp belongs.
Status watch_commands(const std::function<Status()>& work,
                      const std::function<void(VkCommandBuffer, Event)>& note) {
  // The GPU idles between two command buffers, so each begins with a timestamp of its own.
  bool has_begun = false;
  const auto before = [&](void* commands) {
    if (!std::exchange(has_begun, true))
      note(static_cast<VkCommandBuffer>(commands), Event::start_of_commands);
  };
  const auto after = [&](Event event) {
    return [&note, event](void* commands) { note(static_cast<VkCommandBuffer>(commands), event); };
  };
  const Hook dispatches(ncnn::vkCmdDispatch, before, after(Event::dispatch));
  const Hook copies(ncnn::vkCmdCopyBuffer, before, after(Event::buffer_copy));
  const Hook ends(ncnn::vkEndCommandBuffer, [&](void* /*commands*/) { has_begun = false; });
  return work();
}

/// Adds the time since the timestamp before it to the samples of each event.
Status sample_once(const ncnn::VulkanDevice& device, VkQueryPool pool, const std::function<Status()>& work,
                   std::vector<std::vector<double>>& samples) {
  const auto count = static_cast<uint32_t>(samples.size());
  uint32_t next = 0;
  VKNORM_TRY(watch_commands(work, [&](VkCommandBuffer commands, Event /*event*/) {
    if (next == 0) ncnn::vkCmdResetQueryPool(commands, pool, 0, count);
    if (next < count) ncnn::vkCmdWriteTimestamp(commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, pool, next);
    ++next;
  }));
  if (next != count) return unsupported("the model's dispatches differ from one inference to the next");
  std::vector<uint64_t> ticks(count);
  if (ncnn::vkGetQueryPoolResults(device.vkdevice(), pool, 0, count, count * sizeof ticks[0], ticks.data(),
                                  sizeof ticks[0],
                                  VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT) != VK_SUCCESS)
    return failure(StatusCode::device_failure, "cannot read the GPU's timestamps");
  const double us_a_tick = device.info.timestamp_period() / 1000;
  for (size_t index = 1; index < count; ++index)
    samples[index].push_back(static_cast<double>(ticks[index] - ticks[index - 1]) * us_a_tick);
  return {};
}

}  // namespace

Result<CommandTimes> time_commands(const ncnn::VulkanDevice& device, const std::function<Status()>& work,
                                   int runs, double seconds) {
  if (device.info.physicalDeviceProperties().limits.timestampComputeAndGraphics == 0)
    return unsupported("--profile needs timestamps, which ", device.info.device_name(), " lacks");
  std::vector<Event> events;
  VKNORM_TRY(
      watch_commands(work, [&](VkCommandBuffer /*commands*/, Event event) { events.push_back(event); }));
  if (events.empty()) return CommandTimes();

  const VkQueryPoolCreateInfo info = {.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                      .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                      .queryCount = static_cast<uint32_t>(events.size())};
  VkQueryPool pool{};
  if (ncnn::vkCreateQueryPool(device.vkdevice(), &info, nullptr, &pool) != VK_SUCCESS)
    return failure(StatusCode::device_failure, "cannot create a pool of timestamps");
  std::vector<std::vector<double>> samples(events.size());
  Status status;
  const double end = ncnn::get_current_time() + 1000 * seconds;
  for (int run = 0; status.ok() && (run < runs || ncnn::get_current_time() < end); ++run)
    status = sample_once(device, pool, work, samples);
  ncnn::vkDestroyQueryPool(device.vkdevice(), pool, nullptr);
  VKNORM_TRY(status);

  CommandTimes times;
  for (size_t index = 0; index < events.size(); ++index) {
    if (events[index] == Event::dispatch) times.dispatches.push_back(median(samples[index]));
    if (events[index] == Event::buffer_copy) times.buffer_copies += median(samples[index]);
  }
  return times;
}

#else

Result<CommandTimes> time_commands(const ncnn::VulkanDevice& /*device*/,
                                   const std::function<Status()>& /*work*/, int /*runs*/,
                                   double /*seconds*/) {
  return unsupported("--profile needs a static ncnn, since a shared one hides its Vulkan functions");
}

#endif

}  // namespace vknorm::compare
