// Unpacks the shaders that tools/compile_shaders.py has embedded.
//
// A shader's variants are nearly equal, so each is compressed against another, its base. But one more
// instruction renumbers all later ids, which would hide the likeness. So a module is packed in two steps, and
// this file undoes both. Every number is a varint (LEB128).
//
// 1. Each word becomes a number that does not depend on how the ids are numbered:
//      0        the next unused id, since ids are numbered in order of appearance
//      2d       the same as the word d places earlier
//      2w + 1   the word w itself
// 2. Those bytes are compressed with LZ77, with the base's bytes as the start of the window. Each record
//    has a count, that many literal bytes, and then the length of a match and how far back it starts.
//    A match never overlaps the bytes that it produces.
#include "kernel/shader_module.h"

#include <algorithm>
#include <map>
#include <mutex>

namespace vknorm {
namespace {

uint64_t read_varint(const uint8_t*& next) {
  uint64_t number = 0;
  for (int shift = 0;; shift += 7) {
    const uint8_t byte = *next++;
    number |= static_cast<uint64_t>(byte & 127U) << shift;
    if (byte < 128) return number;
  }
}

/// Appends the bytes of the module's bases and then its own. Returns where its own begin.
size_t decompress(const ShaderModule& module, std::vector<uint8_t>& bytes) {
  if (module.base != nullptr) decompress(*module.base, bytes);
  const size_t start = bytes.size();
  for (const uint8_t* next = module.compressed; next != module.compressed + module.compressed_size;) {
    const auto count = static_cast<size_t>(read_varint(next));
    const uint8_t* const literals = next;
    next += count;
    const auto length = static_cast<size_t>(read_varint(next));
    const auto distance = static_cast<size_t>(read_varint(next));
    const size_t end = bytes.size();
    bytes.resize(end + count + length);
    uint8_t* const to = std::copy_n(literals, count, bytes.data() + end);
    std::copy_n(to - distance, length, to);
  }
  return start;
}

std::vector<uint32_t> unpack(const ShaderModule& module) {
  std::vector<uint8_t> bytes;
  const size_t start = decompress(module, bytes);
  std::vector<uint32_t> words;
  words.reserve(bytes.size() - start);
  uint32_t next_id = 1;
  for (const uint8_t* next = bytes.data() + start; next != bytes.data() + bytes.size();) {
    const uint64_t number = read_varint(next);
    const auto half = static_cast<uint32_t>(number / 2);
    words.push_back(number == 0 ? next_id++ : number % 2 == 0 ? words[words.size() - half] : half);
  }
  words.shrink_to_fit();
  return words;
}

}  // namespace

const std::vector<uint32_t>& words_of(const ShaderModule& module) {
  struct Cache {
    std::mutex mutex;
    std::map<const ShaderModule*, std::vector<uint32_t>> words;
  };
  // Never destroyed, since another thread may be compiling a kernel as the process exits.
  static Cache& cache = *new Cache;
  const std::lock_guard lock(cache.mutex);
  std::vector<uint32_t>& words = cache.words[&module];
  if (words.empty()) words = unpack(module);
  return words;
}

}  // namespace vknorm
