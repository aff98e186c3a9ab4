// ncnn's layers can crash on a blob that does not suit them, so the runs are watched.
// They take place in a child process. On Windows, a crash ends the program itself, with the same message.
#pragma once

#include <functional>
#include <string>

#include "vknorm/status.h"

namespace vknorm::compare {

/// The exit status that `work` returns, or a failure that says in which run it died. Call it before any
/// thread starts.
Result<int> watch(const std::function<int()>& work);

/// Says that a run begins, to the user and to the watcher.
void announce(const std::string& run);

}  // namespace vknorm::compare
