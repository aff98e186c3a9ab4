#include "command/output_files.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <random>

#include "npy/npy.h"

namespace vknorm::command {
namespace {

namespace fs = std::filesystem;

// What the signal handler needs. A run has at most four outputs.
std::array<std::atomic<const char*>, 4> temporaries{};
std::atomic<bool> renaming = false;

void remove_temporaries() {
  for (auto& temporary : temporaries) {
    if (const char* path = temporary.exchange(nullptr)) unlink(path);
  }
}

void on_interrupt(int signal) {
  // Stopping now would leave some outputs new and some old, and the run is a moment from its end.
  if (renaming) return;
  remove_temporaries();
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

void handle_unless_ignored(int signal) {
  if (std::signal(signal, on_interrupt) == SIG_IGN) std::signal(signal, SIG_IGN);
}

Status cannot_write(const std::string& name, const std::string& reason) {
  return {StatusCode::invalid_input, "cannot write " + name + ": " + reason};
}

bool is_stdout(const std::string& path) {
  struct stat named {};
  struct stat standard {};
  return stat(path.c_str(), &named) == 0 && fstat(STDOUT_FILENO, &standard) == 0 && named.st_ino != 0 &&
         named.st_ino == standard.st_ino && named.st_dev == standard.st_dev;
}

/// Unlike canonical(), this follows a link to a file that does not exist yet.
fs::path resolve(fs::path path, std::error_code& error) {
  while (fs::is_symlink(path, error)) path = path.parent_path() / fs::read_symlink(path, error);
  return fs::weakly_canonical(fs::absolute(path, error), error);
}

/// False, with errno set, if it fails.
bool save(const std::string& path, const HostTensor& tensor) {
  npy::File file(std::fopen(path.c_str(), "wb"));
  return file != nullptr && npy::write(file.get(), tensor) && std::fclose(file.release()) == 0;
}

}  // namespace

OutputFiles::OutputFiles() {
  handle_unless_ignored(SIGINT);
  handle_unless_ignored(SIGTERM);
#ifndef _WIN32
  handle_unless_ignored(SIGHUP);
  handle_unless_ignored(SIGQUIT);
  // These become failed writes, which are reported.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
#endif
}

OutputFiles::~OutputFiles() {
  remove_temporaries();
}

Status OutputFiles::add(const std::string& path) {
  std::error_code error;
  const fs::file_status existing = fs::status(path, error);
  if (!fs::status_known(existing)) return cannot_write(path, error.message());
  if (fs::is_directory(existing) || !fs::path(path).has_filename())
    return cannot_write(path, "it is a directory");
  if (fs::exists(existing) && access(path.c_str(), W_OK) != 0)
    return cannot_write(path, std::strerror(errno));

  Output output{.name = path, .target = path, .is_stdout = is_stdout(path)};
  const bool replace = !output.is_stdout && !fs::is_other(existing);
  if (replace) {
    output.target = resolve(path, error);
    if (error) return cannot_write(path, error.message());
    if (std::ranges::count(outputs_, output.target, &Output::target) != 0) {
      return cannot_write(path, "two outputs name the same file");
    }
  }
  outputs_.push_back(output);
  return replace ? create_temporary(outputs_.back(), existing) : Status();
}

Status OutputFiles::create_temporary(Output& output, fs::file_status existing) {
  const std::string name = ".vknorm-" + std::to_string(std::random_device()()) + ".tmp";
  output.temporary = (output.target.parent_path() / name).string();
  // Named to the handler first, so that there is no moment at which a signal leaves the file behind.
  auto& slot = temporaries.at(outputs_.size() - 1);
  slot = output.temporary.c_str();
  if (npy::File(std::fopen(output.temporary.c_str(), "wbx")) == nullptr) {
    slot = nullptr;
    return cannot_write(output.name, std::strerror(errno));
  }
  // Some file systems have no permissions to keep.
  std::error_code ignored;
  if (fs::exists(existing)) fs::permissions(output.temporary, existing.permissions(), ignored);
  return {};
}

bool OutputFiles::includes_stdout() const {
  return std::ranges::any_of(outputs_, &Output::is_stdout);
}

Status OutputFiles::commit(const std::vector<const HostTensor*>& tensors) {
  for (const bool direct : {false, true}) {
    size_t index = 0;
    for (const Output& output : outputs_) {
      const HostTensor& tensor = *tensors.at(index++);
      if (output.temporary.empty() != direct) continue;
      const bool saved = output.is_stdout ? npy::write(stdout, tensor) && std::fflush(stdout) == 0
                                          : save(direct ? output.name : output.temporary, tensor);
      if (!saved) return cannot_write(output.name, std::strerror(errno));
    }
  }
  renaming = true;
  for (const Output& output : outputs_) {
    std::error_code error;
    if (!output.temporary.empty()) fs::rename(output.temporary, output.target, error);
    if (error) return cannot_write(output.name, error.message());
  }
  return {};
}

}  // namespace vknorm::command
