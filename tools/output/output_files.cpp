#include "output/output_files.h"

#include <fcntl.h>
#include <sys/stat.h>
#ifdef _WIN32
#include <io.h>
#else
#include <unistd.h>
#endif

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <random>

#include "base/errors.h"
#include "layer/operands.h"
#include "npy/npy.h"

namespace vknorm {
namespace {

namespace fs = std::filesystem;

constexpr int kMayWrite = 2;  // W_OK, for which MSVC has no name.
#ifdef _WIN32
constexpr int kReadAndWrite = _S_IREAD | _S_IWRITE;
#else
constexpr int kReadAndWrite = 0666;
#endif

// What the signal handler needs.
std::array<std::atomic<const char*>, 1 + kOperands.size()> temporaries{};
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
  return stat(path.c_str(), &named) == 0 && fstat(fileno(stdout), &standard) == 0 && named.st_ino != 0 &&
         named.st_ino == standard.st_ino && named.st_dev == standard.st_dev;
}

/// Unlike canonical(), this follows a link to a file that does not exist yet.
fs::path resolve(fs::path path, std::error_code& error) {
  while (fs::is_symlink(path, error)) path = path.parent_path() / fs::read_symlink(path, error);
  return fs::weakly_canonical(fs::absolute(path, error), error);
}

}  // namespace

void reserve_standard_streams() {
#ifndef _WIN32
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    // This takes the lowest free descriptor, and fails when used, as the closed one would.
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY);
  }
#endif
}

Status flush_standard_output() {
  if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) return {};
  return cannot_write("standard output", std::strerror(errno));
}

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
  if (fs::exists(existing) && access(path.c_str(), kMayWrite) != 0)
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
  // Not fopen's "x", which the C library that MinGW uses lacks.
  const int created = open(output.temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL, kReadAndWrite);
  if (created < 0) {
    slot = nullptr;
    return cannot_write(output.name, std::strerror(errno));
  }
  close(created);
  // Some file systems have no permissions to keep.
  std::error_code ignored;
  if (fs::exists(existing)) fs::permissions(output.temporary, existing.permissions(), ignored);
  return {};
}

bool OutputFiles::includes_stdout() const {
  return std::ranges::any_of(outputs_, &Output::is_stdout);
}

Status OutputFiles::save(const Output& output, const Writer& writer) {
  const std::string& path = output.temporary.empty() ? output.name : output.temporary;
  npy::File opened(output.is_stdout ? nullptr : std::fopen(path.c_str(), "wb"));
  std::FILE* file = output.is_stdout ? stdout : opened.get();
  if (file != nullptr) {
    VKNORM_TRY(writer(file));
    if (std::ferror(file) == 0 && (opened ? std::fclose(opened.release()) : std::fflush(file)) == 0)
      return {};
  }
  return cannot_write(output.name, std::strerror(errno));
}

Status OutputFiles::write(const std::vector<Writer>& writers) {
  VKNORM_TRY(flush_standard_output());
  for (const bool direct : {false, true}) {
    size_t index = 0;
    for (const Output& output : outputs_) {
      const Writer& writer = writers.at(index++);
      if (output.temporary.empty() == direct) VKNORM_TRY(save(output, writer));
    }
  }
  return {};
}

Status OutputFiles::commit() {
  VKNORM_TRY(flush_standard_output());
  outputs_.remove_if([](const Output& output) { return output.temporary.empty(); });
  renaming = true;
  Status status;
  std::error_code ignored;
  for (Output& output : outputs_) {
    std::error_code error;
    // Should a later one fail, this has to be undone.
    if (&output != &outputs_.back() && fs::is_regular_file(output.target, ignored)) {
      fs::rename(output.target, output.temporary + ".old", error);
      if (!error) output.earlier = output.temporary + ".old";
    }
    if (!error) fs::rename(output.temporary, output.target, error);
    if (error) {
      status = cannot_write(output.name, error.message());
      break;
    }
    output.renamed = true;
  }
  for (const Output& output : outputs_) {
    if (output.earlier.empty()) {
      if (!status.ok() && output.renamed) fs::remove(output.target, ignored);
    } else if (status.ok()) {
      fs::remove(output.earlier, ignored);
    } else {
      fs::rename(output.earlier, output.target, ignored);
    }
  }
  return status;
}

}  // namespace vknorm
