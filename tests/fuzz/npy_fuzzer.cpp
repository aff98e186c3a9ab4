// Any bytes are a message or a tensor, and a tensor comes back the same from being written and read.
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <string>

#include "npy/npy.h"

namespace vknorm::testing {
namespace {

void require(bool holds) {
  if (!holds) std::abort();
}

void try_file(const std::string& bytes) {
  static const std::string kPath = "/proc/self/fd/" + std::to_string(memfd_create("fuzzed.npy", 0));
  const auto rewritten = [] { return npy::File(std::fopen(kPath.c_str(), "wb")); };
  require(std::fwrite(bytes.data(), 1, bytes.size(), rewritten().get()) == bytes.size());
  const auto type = static_cast<DType>(bytes.size() % 3);
  const Result<HostTensor> tensor = npy::load(kPath, type);
  if (!tensor.ok()) return require(tensor.status().message().starts_with(kPath));
  require(std::ssize(tensor->elements) == element_count(tensor->shape) * element_bytes(type));

  require(npy::write(rewritten().get(), *tensor));
  const Result<HostTensor> again = npy::load(kPath, type);
  require(again.ok() && again->shape == tensor->shape && again->elements == tensor->elements);
}

}  // namespace
}  // namespace vknorm::testing

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string bytes(data, data + size);
  vknorm::testing::try_file(bytes);
  // Mutations rarely keep the header's length right, so also try the text up to a brace as the header.
  const size_t length = (bytes.find('}') + 1) % 256;
  vknorm::testing::try_file(std::string("\x93NUMPY\x01\x00", 8) + static_cast<char>(length) + '\0' + bytes);
  return 0;
}
