#include "integer_npy.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <iterator>

#include "base/errors.h"
#include "npy/header.h"

namespace vknorm::compare {

std::optional<Result<Array>> load_integers(const std::string& path) {
  std::error_code error;
  if (!std::filesystem::is_regular_file(path, error)) return std::nullopt;
  std::ifstream file(path, std::ios::binary);
  std::string text;
  if (!std::getline(file.ignore(10), text))
    return std::nullopt;  // Past the magic, the version and the length.
  const size_t key = text.find("'descr': '");
  const size_t order = key + 10;
  if (key == std::string::npos || order + 3 >= text.size() || text.find_first_of("iu", order) != order + 1)
    return std::nullopt;
  const bool is_signed = text[order + 1] == 'i';
  const bool is_big_endian = text[order] == '>';
  const auto width = static_cast<size_t>(text[order + 2] - '0');
  // The rest of the header is that of any other array.
  text.replace(order, 3, "<f4").erase(0, text.find('{'));
  const Result<npy::Header> header = npy::parse_header(text);
  if (!header.ok()) return invalid(path, ": ", header.status().message());
  if (header->fortran_order)
    return invalid(path, ": its integers are in Fortran order; use ascontiguousarray");

  std::string bytes(std::istreambuf_iterator<char>(file), {});
  if (width < 1 || width > 8 || bytes.size() != width * static_cast<size_t>(element_count(header->shape)))
    return invalid(path, ": its data is not as long as its header says");
  Array array = {header->shape, {}};
  for (auto first = bytes.begin(); first != bytes.end(); first += static_cast<int>(width)) {
    const auto last = first + static_cast<int>(width);
    if (!is_big_endian) std::reverse(first, last);
    double value = is_signed ? static_cast<signed char>(*first) : static_cast<unsigned char>(*first);
    std::for_each(first + 1, last,
                  [&](char byte) { value = value * 256 + static_cast<unsigned char>(byte); });
    array.values.push_back(value);
  }
  return array;
}

}  // namespace vknorm::compare
