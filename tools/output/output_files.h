#pragma once

#include <cstdio>
#include <filesystem>
#include <functional>
#include <list>
#include <string>
#include <vector>

#include "vknorm/status.h"

namespace vknorm {

/// For the start of main. Without it, a file could take the descriptor of a closed stream, and get its text.
void reserve_standard_streams();

/// Fails if anything that was printed could not be written.
Status flush_standard_output();

/// The files of one run, replaced together or not at all: each is written beside its target, and renamed
/// once all are whole. A symbolic link is followed and kept. Pipes, devices and standard output cannot be
/// replaced, so they are written to, after the others are whole and before those are renamed.
/// At most one object exists at a time, since it handles the signals that end the process.
class OutputFiles {
 public:
  OutputFiles();
  OutputFiles(const OutputFiles&) = delete;
  OutputFiles& operator=(const OutputFiles&) = delete;
  ~OutputFiles();

  /// Checks now that `path` can be written.
  Status add(const std::string& path);

  bool includes_stdout() const;

  /// It stops at a write that fails, which it need not report.
  using Writer = std::function<Status(std::FILE*)>;

  /// Takes one writer for each `add`, in that order.
  Status write(const std::vector<Writer>& writers);

  /// Replaces the files. It is the last thing that a program does, since no error may follow.
  Status commit();

 private:
  struct Output {
    std::string name;  ///< As the user gave it.
    std::filesystem::path target;
    bool is_stdout = false;
    std::string temporary;  ///< Empty if the target is written to directly.
    std::string earlier;    ///< Where the replaced file waits until all outputs are in place.
    bool renamed = false;
  };

  Status create_temporary(Output& output, std::filesystem::file_status existing);
  static Status save(const Output& output, const Writer& writer);

  std::list<Output> outputs_;
};

}  // namespace vknorm
