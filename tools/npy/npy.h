// NumPy's .npy files of float16, float32 and float64: versions 1 to 3, either order, either byte order.
#pragma once

#include <cstdio>
#include <functional>
#include <memory>
#include <span>
#include <string>

#include "npy/header.h"
#include "vknorm/host.h"
#include "vknorm/status.h"
#include "vknorm/tensor.h"

namespace vknorm::npy {

struct FileCloser {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, FileCloser>;

/// A file whose header has been read, so that its shape can be refused before its data takes any memory.
/// Every error starts with the file's path.
class Reader {
 public:
  /// The path may be a pipe.
  static Result<Reader> open(const std::string& path, Accepting accepting = Accepting::floats);

  const Dims& shape() const { return header_.shape; }

  /// f16 for a float16 file, else f32.
  DType type() const { return header_.kind == 'f' && header_.element_bytes == 2 ? DType::f16 : DType::f32; }

  /// The elements in row-major order, each rounded once to `type`. It may be called only once.
  Result<HostTensor> read(DType type);

  /// The same in pieces, each with its offset in bytes. Only a file in Fortran order is held whole.
  using Sink = std::function<Status(uint64_t offset, std::span<const std::byte> piece)>;
  Status read(DType type, const Sink& sink);

  /// In place of `read`: whether the data is as long as the header says. That takes reading a pipe to its
  /// end.
  Status check_length();

 private:
  Reader(std::string path, File file);

  Status refuse(const std::string& reason, StatusCode code = StatusCode::invalid_input) const;
  Status read_header_bytes(void* data, size_t bytes);
  Status read_header(Accepting accepting);
  Status read_as_stored(DType type, const Sink& sink);
  uint64_t data_bytes() const;
  Status check_data_bytes(uint64_t found) const;

  std::string path_;
  File file_;
  Header header_;
  bool length_checked_ = false;
};

/// Reads a whole file.
Result<HostTensor> load(const std::string& path, DType type);

/// Writes version 1. bf16, which NumPy lacks, is widened to float32. False, with errno set, if it fails.
[[nodiscard]] bool write(std::FILE* file, const HostTensor& tensor);

/// The same in steps: the header, then any number of runs of elements.
[[nodiscard]] bool write_header(std::FILE* file, DType type, const Dims& shape);
[[nodiscard]] bool write_elements(std::FILE* file, DType type, std::span<const std::byte> elements);

}  // namespace vknorm::npy
