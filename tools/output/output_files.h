// Writes a program's output files so that an error or an interrupt leaves the existing ones as they were.
#pragma once

#include <cstdio>
#include <functional>
#include <string>
#include <vector>

#include "vknorm/status.h"

namespace vknorm {

/// For the start of main. Without it, a file could take the descriptor of a closed stream, and get its text.
void reserve_standard_streams();

/// Fails if anything that was printed could not be written.
Status flush_standard_output();

bool is_standard_output(const std::string& path);

/// Refuses paths that cannot be written, so that a program can say so before it does its work.
Status check_output_paths(const std::vector<std::string>& paths);

struct OutputFile {
  std::string path;
  std::function<Status(std::FILE*)> write;  ///< It need not report a write that fails.
};

/// Writes each file beside its target, and renames them once all are whole. A symbolic link is followed and
/// kept. Pipes, devices and standard output cannot be replaced, so they are written to directly, and first.
Status write_outputs(const std::vector<OutputFile>& files);

Status write_text_output(const std::string& path, const std::string& text);

}  // namespace vknorm
