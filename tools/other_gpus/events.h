// The programs here tell survey.py what happens, in lines of standard output.
#pragma once

#include <ctime>
#include <iostream>

namespace vknorm::other_gpus {

/// Flushed, so that a crash shows where it came. The @ tells it from what a driver prints.
template <typename... Fields>
void tell(const char* event, const Fields&... fields) {
  std::cout << '@' << event;
  ((std::cout << '\t' << fields), ...) << std::endl;
}

/// Tells the milliseconds of CPU time that `work` takes, and returns its result.
template <typename Work>
auto timed(const char* event, const Work& work) {
  const std::clock_t start = std::clock();
  auto result = work();
  tell(event, 1e3 * static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC);
  return result;
}

}  // namespace vknorm::other_gpus
