#include "watch.h"

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <iostream>
#include <new>

#ifdef _WIN32
#include <windows.h>
#else
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
#endif
#ifdef __linux__
#include <sys/prctl.h>
#endif

#include "base/errors.h"

namespace vknorm::compare {
namespace {

/// Where there is a child process, this is in memory that both share.
struct Progress {
  char run[32] = "";
  bool finished = false;
};

Progress* progress = nullptr;

Status death(const std::string& cause) {
  const std::string run = progress->run;
  if (run.empty()) {
    return invalid("ncnn died (", cause,
                   ") before the first run. Check that the .param file is whole, and that ",
                   "the inputs fit in memory");
  }
  return invalid(
      "the run '", run, "' died (", cause, "). ncnn's layers do not check their inputs: check that each ",
      "--shape or --input is what the model takes, slowest axis first and with no batch axis, that ",
      "the .bin file belongs to the .param file, and that there is memory enough");
}

}  // namespace

void announce(const std::string& run) {
  if (progress != nullptr) std::snprintf(progress->run, sizeof(progress->run), "%s", run.c_str());
  std::cerr << "Running the model: " << run << '\n';
}

#ifdef _WIN32

namespace {

[[noreturn]] void die(const std::string& cause) {
  std::fprintf(stderr, "vknorm-ncnn-compare: %s\n", death(cause).message().c_str());
  std::fflush(stderr);
  TerminateProcess(GetCurrentProcess(), 2);  // Unlike exit, this runs no DLL's code on the damaged heap.
  std::abort();
}

LONG WINAPI on_exception(EXCEPTION_POINTERS* exception) {
  die(concat("exception 0x", std::hex, exception->ExceptionRecord->ExceptionCode));
}

}  // namespace

// Windows has no fork, so the process explains its own death.
Result<int> watch(const std::function<int()>& work) {
  static Progress own;
  progress = &own;
  SetUnhandledExceptionFilter(on_exception);
  std::signal(SIGABRT, [](int) { die("abort"); });
  return work();
}

#else

Result<int> watch(const std::function<int()>& work) {
  void* shared = mmap(nullptr, sizeof(Progress), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared != MAP_FAILED) progress = new (shared) Progress;
  std::signal(SIGCHLD, SIG_DFL);  // Were it ignored, the child's status would be lost.
  const pid_t child = progress == nullptr ? -1 : fork();
  if (child == 0) {
#ifdef __linux__
    prctl(PR_SET_PDEATHSIG, SIGTERM);
#endif
    const int code = work();
    progress->finished = true;
    // All is written, so a crash among ncnn's static destructors must not make a failure of it.
    std::_Exit(code);
  }
  int status = 0;
  if (child < 0 || waitpid(child, &status, 0) < 0) {
    return failure(StatusCode::device_failure, "cannot start the runs: ", std::strerror(errno));
  }
  if (progress->finished && WIFEXITED(status)) return WEXITSTATUS(status);

  const std::string cause = WIFSIGNALED(status) ? strsignal(WTERMSIG(status))
                                                : "exit status " + std::to_string(WEXITSTATUS(status));
  return death(cause);
}

#endif

}  // namespace vknorm::compare
