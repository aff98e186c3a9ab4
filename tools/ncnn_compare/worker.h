// ncnn's layers can crash on a blob that does not suit them, so models run in child processes. Windows has no
// fork: there the work is done in the program's own process, and a crash ends it with the same message.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "vknorm/status.h"

namespace vknorm::compare {

/// What one step of a worker hands back.
struct Answer {
  int exit_status = 0;
  std::vector<double> figures = {};
  std::string text = {};  ///< For people.
  std::string csv = {};   ///< Rows, without a header.
};

/// A child process that does its steps in order, each when it is told to.
class Worker {
 public:
  using Step = std::function<Result<Answer>()>;

  /// Create it before Vulkan or any thread has started, since those do not survive a fork.
  explicit Worker(std::vector<Step> steps);
  Worker(const Worker&) = delete;
  ~Worker();

  /// Returns at once, so that several workers can be busy together.
  void begin_step();

  /// Waits for the step. If the process died, the failure says what it had last announced.
  Result<Answer> finish_step();

  Result<Answer> run_step() {
    begin_step();
    return finish_step();
  }

  /// Ends the process without waiting for that.
  void stop();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Names the run that a worker begins, for the message if it dies.
void announce(const std::string& run);

/// Makes `announce` tell the user too.
void show_announcements();

}  // namespace vknorm::compare
