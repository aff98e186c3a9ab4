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
#include <vector>

#include <command.h>

namespace vknorm::plugin {

/// For the extractions that are running on one net, which their command buffers tell apart. Thread-safe.
class Callers {
 public:
  void set_asking(const ncnn::VkCompute& cmd, bool is_asking) {
    const std::lock_guard lock(mutex_);
    std::vector<bool>& stack = stack_of(cmd);
    stack.back() = is_asking;
    if (stack.size() == 1 && !is_asking) stacks_.erase(&cmd);
  }

  void enter(const ncnn::VkCompute& cmd) {
    const std::lock_guard lock(mutex_);
    stack_of(cmd).push_back(false);
  }

  /// A layer that has entered calls this as it runs. Whether a reader has asked for it.
  bool leave(const ncnn::VkCompute& cmd) {
    const std::lock_guard lock(mutex_);
    std::vector<bool>& stack = stack_of(cmd);
    if (stack.size() > 1) stack.pop_back();
    const bool is_asked = stack.back();
    if (stack.size() == 1 && !is_asked) stacks_.erase(&cmd);
    return is_asked;
  }

 private:
  std::vector<bool>& stack_of(const ncnn::VkCompute& cmd) {
    return stacks_.try_emplace(&cmd, 1).first->second;
  }

  std::mutex mutex_;
  /// The last entry says whether a reader is asking just now. Each `enter` saves that under a new one.
  std::unordered_map<const ncnn::VkCompute*, std::vector<bool>> stacks_;
};

}  // namespace vknorm::plugin
