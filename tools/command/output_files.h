#pragma once

#include <filesystem>
#include <list>
#include <string>
#include <vector>

#include "vknorm/host.h"
#include "vknorm/status.h"

namespace vknorm::command {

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

  /// Saves one tensor for each `add`, in that order.
  Status commit(const std::vector<const HostTensor*>& tensors);

 private:
  struct Output {
    std::string name;  ///< As the user gave it.
    std::filesystem::path target;
    bool is_stdout = false;
    std::string temporary;  ///< Empty if the target is written to directly.
  };

  Status create_temporary(Output& output, std::filesystem::file_status existing);

  std::list<Output> outputs_;
};

}  // namespace vknorm::command
