#include "output/output_files.h"

#include <fcntl.h>
#include <sys/stat.h>
#ifdef _WIN32
#include <io.h>
#else
#include <unistd.h>
#endif

#include <cerrno>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <map>
#include <random>
#include <set>
#include <span>

#include "base/errors.h"

namespace vknorm {
namespace {

namespace fs = std::filesystem;

#ifdef _WIN32
constexpr int kInterrupts[] = {SIGINT, SIGTERM};
#else
constexpr int kInterrupts[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
#endif

/// Puts interrupts off until it is destroyed, so that none leaves a temporary file or half of the renaming.
class DeferredInterrupts {
 public:
  DeferredInterrupts() {
    for (const int signal : kInterrupts) {
      handlers_[signal] = std::signal(signal, [](int caught) { pending = caught; });
      if (handlers_[signal] == SIG_IGN) std::signal(signal, SIG_IGN);
    }
  }
  ~DeferredInterrupts() {
    for (const auto& [signal, handler] : handlers_) std::signal(signal, handler);
    if (pending != 0) std::raise(pending);
  }

  static inline volatile std::sig_atomic_t pending = 0;

 private:
  std::map<int, decltype(SIG_DFL)> handlers_;
};

struct Replacement {
  std::string path;  ///< As the user gave it.
  fs::path target;
  std::string temporary;
};

Status cannot_write(const std::string& path, const std::string& reason) {
  return invalid("cannot write ", path, ": ", reason);
}

bool can_be_replaced(const std::string& path) {
  std::error_code ignored;
  return !is_standard_output(path) && !fs::is_other(path, ignored);
}

/// Unlike canonical(), this follows a link to a file that does not exist yet.
fs::path target_of(fs::path path) {
  std::error_code error;
  while (fs::is_symlink(path, error)) path = path.parent_path() / fs::read_symlink(path, error);
  return fs::weakly_canonical(fs::absolute(path, error), error);
}

Status save(const OutputFile& output, const std::string& destination) {
  std::FILE* file = is_standard_output(destination) ? stdout : std::fopen(destination.c_str(), "wb");
  if (file == nullptr) return cannot_write(output.path, std::strerror(errno));
  const Status status = output.write(file);
  const bool has_failed = std::ferror(file) != 0;
  if ((file == stdout ? std::fflush(file) : std::fclose(file)) == 0 && !has_failed) return status;
  return cannot_write(output.path, std::strerror(errno));
}

Status save_beside_target(const OutputFile& output, const Replacement& replacement) {
  // The old permissions are in force before there is anything to read. Some file systems have none to keep.
  const auto write = [&](std::FILE* file) {
    std::error_code ignored;
    const fs::file_status old = fs::status(replacement.target, ignored);
    if (fs::exists(old)) fs::permissions(replacement.temporary, old.permissions(), ignored);
    return output.write(file);
  };
  VKNORM_TRY(save({output.path, write}, replacement.temporary));
  return DeferredInterrupts::pending == 0 ? Status() : cannot_write(output.path, "interrupted");
}

/// An old file is set aside until the later ones are in place too, and comes back if one of those fails.
Status rename_all(std::span<const Replacement> replacements) {
  if (replacements.empty()) return {};
  const auto& [path, target, temporary] = replacements.front();
  const std::string aside = temporary + ".old";
  std::error_code ignored;
  std::error_code error;
  const bool sets_aside = replacements.size() > 1 && fs::is_regular_file(target, ignored);
  if (sets_aside) fs::rename(target, aside, error);
  if (!error) fs::rename(temporary, target, error);
  Status status = error ? cannot_write(path, error.message()) : rename_all(replacements.subspan(1));
  if (status.ok()) {
    fs::remove(aside, ignored);
  } else if (sets_aside) {
    fs::rename(aside, target, ignored);
  } else if (!error) {
    fs::remove(target, ignored);
  }
  return status;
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

bool is_standard_output(const std::string& path) {
  struct stat named {};
  struct stat standard {};
  return stat(path.c_str(), &named) == 0 && fstat(fileno(stdout), &standard) == 0 && named.st_ino != 0 &&
         named.st_ino == standard.st_ino && named.st_dev == standard.st_dev;
}

Status check_output_paths(const std::vector<std::string>& paths) {
  constexpr int kMayWrite = 2;  // W_OK, for which MSVC has no name.
  std::set<fs::path> targets;
  for (const std::string& path : paths) {
    std::error_code error;
    const fs::file_status existing = fs::status(path, error);
    if (!fs::status_known(existing)) return cannot_write(path, error.message());
    if (fs::is_directory(existing) || !fs::path(path).has_filename())
      return cannot_write(path, "it is a directory");
    if (fs::exists(existing) && access(path.c_str(), kMayWrite) != 0)
      return cannot_write(path, std::strerror(errno));
    if (!can_be_replaced(path)) continue;
    const fs::path target = target_of(path);
    if (access(target.parent_path().string().c_str(), kMayWrite) != 0)
      return cannot_write(path, std::strerror(errno));
    if (!targets.insert(target).second) return cannot_write(path, "two outputs name the same file");
  }
  return {};
}

Status write_outputs(const std::vector<OutputFile>& files) {
#ifndef _WIN32
  // These become failed writes, which are reported.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
#endif
  VKNORM_TRY(flush_standard_output());
  for (const OutputFile& file : files) {
    if (!can_be_replaced(file.path)) VKNORM_TRY(save(file, file.path));
  }

  const DeferredInterrupts interrupts;
  std::vector<Replacement> replacements;
  Status status;
  for (const OutputFile& file : files) {
    if (!status.ok() || !can_be_replaced(file.path)) continue;
    const fs::path target = target_of(file.path);
    std::random_device random;
    const fs::path temporary = target.parent_path() / concat(".vknorm-", random(), random(), ".tmp");
    replacements.push_back({file.path, target, temporary.string()});
    status = save_beside_target(file, replacements.back());
  }
  if (status.ok()) status = rename_all(replacements);
  if (status.ok()) DeferredInterrupts::pending = 0;  // It came too late: the files are the new ones.
  std::error_code ignored;
  for (const Replacement& replacement : replacements) fs::remove(replacement.temporary, ignored);
  return status;
}

Status write_text_output(const std::string& path, const std::string& text) {
  const auto write = [&](std::FILE* file) {
    std::fputs(text.c_str(), file);
    return Status();
  };
  return write_outputs({{path, write}});
}

}  // namespace vknorm
