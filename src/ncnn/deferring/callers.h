// A layer may answer with a promise only if its caller is a layer that takes one, and not the program. ncnn
// does not say who calls, but it computes a layer's bottoms in their order, and asks for an empty blob anew
// each time. So three hidden blobs that stay empty serve as signals:
//
//     a reader's bottoms:      ..., ask, the blob, stop asking, ...
//     its producer's bottoms:  enter, ...
//
// If `enter` comes while a reader is asking, that reader is the caller. Nothing that can fail runs between
// the two. What a failed extraction leaves on the stack lies below all that later ones put there, and is
// never read.
#pragma once

#include <mutex>
#include <unordered_map>
#include <utility>
#include <vector>

#include <command.h>

namespace vknorm::plugin {

/// For the extractions that are running on one net, which their command buffers tell apart. Thread-safe.
class Callers {
 public:
  void set_asking(const ncnn::VkCompute& cmd, bool is_asking) {
    update(cmd, [&](Walk& walk) { walk.is_asking = is_asking; });
  }

  void enter(const ncnn::VkCompute& cmd) {
    update(cmd, [](Walk& walk) { walk.was_asked.push_back(std::exchange(walk.is_asking, false)); });
  }

  /// A layer that has `enter` among its bottoms calls this as it runs. Whether a reader has asked for it.
  bool leave(const ncnn::VkCompute& cmd) {
    bool was_asked = false;
    update(cmd, [&](Walk& walk) {
      if (walk.was_asked.empty()) return;
      was_asked = walk.was_asked.back();
      walk.was_asked.pop_back();
    });
    return was_asked;
  }

 private:
  struct Walk {
    bool is_asking = false;
    std::vector<bool> was_asked;  ///< For each layer that has entered, and waits for its bottoms.
  };

  void update(const ncnn::VkCompute& cmd, const auto& change) {
    const std::lock_guard lock(mutex_);
    const auto entry = walks_.try_emplace(&cmd).first;
    change(entry->second);
    if (!entry->second.is_asking && entry->second.was_asked.empty()) walks_.erase(entry);
  }

  std::mutex mutex_;
  std::unordered_map<const ncnn::VkCompute*, Walk> walks_;
};

}  // namespace vknorm::plugin
