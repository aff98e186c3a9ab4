#include "worker.h"

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <iostream>
#include <new>
#include <utility>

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

using RunName = std::array<char, 32>;

/// In a child process, this points to memory that its parent shares.
RunName* current_run = nullptr;
bool shows_announcements = false;

Status death(const std::string& run, const std::string& cause) {
  if (run.empty()) {
    return invalid("ncnn died (", cause, ") before the first run. Check that the .param file is whole, and ",
                   "that the inputs fit in memory");
  }
  return invalid(
      "the run '", run, "' died (", cause, "). ncnn's layers do not check their inputs: check that each ",
      "--shape or --input is what the model takes, slowest axis first and with no batch axis, that ",
      "the .bin file belongs to the .param file, and that there is memory enough");
}

}  // namespace

void announce(const std::string& run) {
  if (current_run != nullptr) std::snprintf(current_run->data(), current_run->size(), "%s", run.c_str());
  if (shows_announcements) std::cerr << "Running the model: " << run << '\n';
}

void show_announcements() {
  shows_announcements = true;
}

#ifdef _WIN32

namespace {

[[noreturn]] void die(const std::string& cause) {
  std::fprintf(stderr, "vknorm-ncnn-compare: %s\n", death(current_run->data(), cause).message().c_str());
  std::fflush(stderr);
  TerminateProcess(GetCurrentProcess(), 2);  // Unlike exit, this runs no DLL's code on the damaged heap.
  std::abort();
}

LONG WINAPI on_exception(EXCEPTION_POINTERS* exception) {
  die(concat("exception 0x", std::hex, exception->ExceptionRecord->ExceptionCode));
}

}  // namespace

struct Worker::State {
  std::vector<Step> steps;
  size_t next = 0;
};

Worker::Worker(std::vector<Step> steps) : state_(new State{std::move(steps)}) {
  static RunName run = {};
  current_run = &run;
  SetUnhandledExceptionFilter(on_exception);
  std::signal(SIGABRT, [](int) { die("abort"); });
}

Worker::~Worker() = default;
void Worker::begin_step() {}
void Worker::stop() {}

Result<Answer> Worker::finish_step() {
  return state_->steps[state_->next++]();
}

#else

namespace {

/// What comes first in the pipe. The figures, the text and the CSV rows follow. The text of a failure is its
/// message.
struct Header {
  StatusCode code;
  int exit_status;
  size_t figures, text_bytes, csv_bytes;
};

void send(std::FILE* pipe, const Result<Answer>& result) {
  const Answer answer = result.ok() ? *result : Answer{.text = result.status().message()};
  const Header header = {result.status().code(), answer.exit_status, answer.figures.size(),
                         answer.text.size(), answer.csv.size()};
  std::fwrite(&header, sizeof header, 1, pipe);
  for (const double figure : answer.figures) std::fwrite(&figure, sizeof figure, 1, pipe);
  std::fwrite(answer.text.data(), 1, answer.text.size(), pipe);
  std::fwrite(answer.csv.data(), 1, answer.csv.size(), pipe);
  std::fflush(pipe);
}

/// Nothing if the pipe ends early.
std::optional<Result<Answer> > receive(std::FILE* pipe) {
  Header header = {};
  if (std::fread(&header, sizeof header, 1, pipe) != 1) return std::nullopt;
  const auto read = [&](auto& items, size_t count) {
    items.resize(count);
    return count == 0 || std::fread(items.data(), sizeof items[0], count, pipe) == count;
  };
  Answer answer = {.exit_status = header.exit_status};
  if (!read(answer.figures, header.figures) || !read(answer.text, header.text_bytes) ||
      !read(answer.csv, header.csv_bytes))
    return std::nullopt;
  return header.code == StatusCode::ok ? Result<Answer>(answer) : Status(header.code, answer.text);
}

[[noreturn]] void serve(const std::vector<Worker::Step>& steps, int orders, std::FILE* answers) {
#ifdef __linux__
  prctl(PR_SET_PDEATHSIG, SIGTERM);
#endif
  // It lives on after its last step, since a driver that frees its memory would disturb another's timing.
  char order = 0;
  for (size_t step = 0; read(orders, &order, 1) == 1; ++step) send(answers, steps[step]());
  std::_Exit(0);
}

}  // namespace

struct Worker::State {
  pid_t child = -1;
  std::array<int, 2> orders = {-1, -1};  ///< Both ends stay open, or an order to a dead child would kill us.
  std::FILE* answers = nullptr;
  void* shared = MAP_FAILED;  ///< Holds the child's RunName.
  Status failure;             ///< Why there is no child.
};

Worker::Worker(std::vector<Step> steps) : state_(new State) {
  State& state = *state_;
  state.shared = mmap(nullptr, sizeof(RunName), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  std::signal(SIGCHLD, SIG_DFL);  // Were it ignored, the child's status would be lost.
  std::array<int, 2> answers = {-1, -1};
  if (state.shared != MAP_FAILED && pipe(state.orders.data()) == 0 && pipe(answers.data()) == 0)
    state.child = fork();
  if (state.child < 0) {
    state.failure = failure(StatusCode::device_failure, "cannot start the runs: ", std::strerror(errno));
    return;
  }
  if (state.child == 0) {
    current_run = new (state.shared) RunName{};
    close(state.orders[1]);
    serve(steps, state.orders[0], fdopen(answers[1], "wb"));
  }
  close(answers[1]);
  state.answers = fdopen(answers[0], "rb");
}

Worker::~Worker() {
  stop();
  if (state_->child > 0) waitpid(state_->child, nullptr, 0);
  if (state_->answers != nullptr) std::fclose(state_->answers);
  for (const int end : state_->orders) close(end);
  if (state_->shared != MAP_FAILED) munmap(state_->shared, sizeof(RunName));
}

void Worker::stop() {
  if (state_->child > 0) kill(state_->child, SIGKILL);
}

void Worker::begin_step() {
  if (state_->child > 0 && write(state_->orders[1], "", 1) != 1) stop();
}

Result<Answer> Worker::finish_step() {
  if (state_->child < 0) return state_->failure;
  if (std::optional<Result<Answer> > answer = receive(state_->answers)) return *std::move(answer);
  int status = 0;
  waitpid(std::exchange(state_->child, -1), &status, 0);
  const std::string cause =
      WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : concat("exit status ", WEXITSTATUS(status));
  return state_->failure = death(static_cast<const RunName*>(state_->shared)->data(), cause);
}

#endif

}  // namespace vknorm::compare
