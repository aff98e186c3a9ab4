#include "npy/npy.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <string_view>
#include <utility>
#include <vector>

#include "base/errors.h"

namespace vknorm::npy {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kMaxHeaderBytes = size_t{1} << 20;
constexpr size_t kChunkBytes = size_t{1} << 20;

template <typename Value>
std::vector<std::byte> encode_bytes(DType type, const std::vector<std::byte>& bytes) {
  std::vector<Value> values(bytes.size() / sizeof(Value));
  std::memcpy(values.data(), bytes.data(), bytes.size());
  return encode(type, values.data(), values.size());
}

template <typename Signed>
std::vector<std::byte> encode_integers(DType type, const std::vector<std::byte>& bytes, bool is_signed) {
  std::vector<double> values;
  for (size_t offset = 0; offset < bytes.size(); offset += sizeof(Signed)) {
    Signed value = 0;
    std::memcpy(&value, &bytes[offset], sizeof value);
    values.push_back(is_signed ? static_cast<double>(value)
                               : static_cast<double>(static_cast<std::make_unsigned_t<Signed>>(value)));
  }
  return encode(type, values.data(), values.size());
}

std::vector<std::byte> convert(const Header& header, std::vector<std::byte> bytes, DType type) {
  if (header.swapped) {
    for (auto element = bytes.begin(); element != bytes.end(); element += header.element_bytes) {
      std::reverse(element, element + header.element_bytes);
    }
  }
  if (header.kind != 'f') {
    constexpr std::array kEncoders = {encode_integers<int8_t>, encode_integers<int16_t>,
                                      encode_integers<int32_t>, encode_integers<int64_t>};
    return kEncoders[std::countr_zero(static_cast<unsigned>(header.element_bytes))](type, bytes,
                                                                                    header.kind == 'i');
  }
  if (header.element_bytes == element_bytes(type) && type != DType::bf16) return bytes;
  if (header.element_bytes == 8) return encode_bytes<double>(type, bytes);
  if (header.element_bytes == 4) return encode_bytes<float>(type, bytes);
  const std::vector<float> values = decode(DType::f16, bytes.data(), bytes.size() / 2);
  return encode(type, values.data(), values.size());
}

/// Fortran order has the first axis fastest.
std::vector<std::byte> to_row_major(const HostTensor& tensor) {
  const Dims strides = dense_tensor(tensor.type, tensor.shape).strides;
  const auto size = static_cast<size_t>(element_bytes(tensor.type));
  std::vector<std::byte> ordered(tensor.elements.size());
  std::array<int64_t, kMaxRank> index{};
  int64_t target = 0;
  for (size_t source = 0; source < ordered.size(); source += size) {
    std::memcpy(&ordered[static_cast<size_t>(target) * size], &tensor.elements[source], size);
    for (int axis = 0; axis < tensor.shape.rank(); ++axis) {
      target += strides[axis];
      if (++index[axis] < tensor.shape[axis]) break;
      target -= strides[axis] * std::exchange(index[axis], 0);
    }
  }
  return ordered;
}

bool write_bytes(std::FILE* file, const void* data, size_t bytes) {
  return bytes == 0 || std::fwrite(data, 1, bytes, file) == bytes;
}

}  // namespace

Reader::Reader(std::string path, File file) : path_(std::move(path)), file_(std::move(file)) {}

Result<Reader> Reader::open(const std::string& path, Accepting accepting) {
  Reader reader(path, File(std::fopen(path.c_str(), "rb")));
  if (reader.file_ == nullptr) return reader.refuse(std::strerror(errno));
  VKNORM_TRY(reader.read_header(accepting));

  std::error_code not_regular;
  const uint64_t length = std::filesystem::file_size(path, not_regular);
  if (!not_regular) {
    const auto start = static_cast<uint64_t>(std::ftell(reader.file_.get()));
    VKNORM_TRY(reader.check_data_bytes(length - start));
    reader.length_checked_ = true;
  }
  return reader;
}

Result<HostTensor> Reader::read(DType type) {
  HostTensor tensor{type, header_.shape};
  // A pipe's header may promise anything, so its memory grows only as the data comes.
  if (length_checked_)
    tensor.elements.reserve(static_cast<size_t>(element_count(shape()) * element_bytes(type)));
  VKNORM_TRY(read_as_stored(type, [&](uint64_t, std::span<const std::byte> piece) {
    tensor.elements.insert(tensor.elements.end(), piece.begin(), piece.end());
    return Status();
  }));
  if (header_.fortran_order) tensor.elements = to_row_major(tensor);
  return tensor;
}

Status Reader::read(DType type, const Sink& sink) {
  if (!header_.fortran_order) return read_as_stored(type, sink);
  const Result<HostTensor> tensor = read(type);
  return tensor.ok() ? sink(0, tensor->elements) : tensor.status();
}

Status Reader::check_length() {
  return length_checked_ ? Status() : read_as_stored(type(), [](auto...) { return Status(); });
}

Status Reader::read_as_stored(DType type, const Sink& sink) {
  uint64_t done = 0;
  uint64_t offset = 0;
  while (done < data_bytes()) {
    std::vector<std::byte> chunk(std::min<uint64_t>(data_bytes() - done, kChunkBytes));
    const size_t count = std::fread(chunk.data(), 1, chunk.size(), file_.get());
    done += count;
    if (std::ferror(file_.get()) != 0) return refuse(std::strerror(errno));
    if (count < chunk.size()) return check_data_bytes(done);
    chunk = convert(header_, std::move(chunk), type);
    VKNORM_TRY(sink(offset, chunk));
    offset += chunk.size();
  }
  return check_data_bytes(std::fgetc(file_.get()) == EOF ? done : done + 1);
}

Status Reader::refuse(const std::string& reason, StatusCode code) const {
  return {code, path_ + ": " + reason};
}

Status Reader::read_header_bytes(void* data, size_t bytes) {
  if (std::fread(data, 1, bytes, file_.get()) == bytes) return {};
  return refuse("it is truncated inside its header");
}

Status Reader::read_header(Accepting accepting) {
  std::string magic(kMagic.size(), '\0');
  const size_t count = std::fread(magic.data(), 1, magic.size(), file_.get());
  if (std::ferror(file_.get()) != 0) return refuse(std::strerror(errno));
  if (count == 0) return refuse("it is empty, not a .npy file");
  if (magic.starts_with("PK")) return refuse("it is a zip archive, such as .npz or .pt, not a .npy file");
  if (magic != kMagic) return refuse("it is not a .npy file, as numpy.save writes");

  std::array<uint8_t, 2> version{};
  VKNORM_TRY(read_header_bytes(version.data(), version.size()));
  if (version[0] < 1 || version[0] > 3 || version[1] != 0) {
    return refuse("its .npy version is " + std::to_string(version[0]) + "." + std::to_string(version[1]) +
                  ", not 1.0, 2.0 or 3.0");
  }
  std::array<uint8_t, 4> little_endian{};
  VKNORM_TRY(read_header_bytes(little_endian.data(), version[0] == 1 ? 2 : 4));
  size_t length = 0;
  for (size_t index = 0; index < little_endian.size(); ++index)
    length |= size_t{little_endian[index]} << 8 * index;
  if (length > kMaxHeaderBytes)
    return refuse("its header claims a length of " + std::to_string(length) + " bytes");

  std::string text(length, '\0');
  VKNORM_TRY(read_header_bytes(text.data(), length));
  const auto header = parse_header(text, accepting);
  if (!header.ok()) return refuse(header.status().message(), header.status().code());
  header_ = *header;
  return {};
}

uint64_t Reader::data_bytes() const {
  return static_cast<uint64_t>(element_count(shape()) * header_.element_bytes);
}

Status Reader::check_data_bytes(uint64_t found) const {
  if (found == data_bytes()) return {};
  const std::string needed =
      "its shape " + to_string(shape()) + " takes " + std::to_string(data_bytes()) + " bytes";
  if (found < data_bytes())
    return refuse("it is truncated: " + needed + ", and it has " + std::to_string(found));
  return refuse("it is too long: " + needed + ", and more follow, perhaps a second array");
}

Result<HostTensor> load(const std::string& path, DType type) {
  auto reader = Reader::open(path);
  if (!reader.ok()) return reader.status();
  return reader->read(type);
}

bool write(std::FILE* file, const HostTensor& tensor) {
  return write_header(file, tensor.type, tensor.shape) && write_elements(file, tensor.type, tensor.elements);
}

bool write_header(std::FILE* file, DType type, const Dims& shape) {
  // NumPy pads the header so that the data starts at a multiple of 64 bytes.
  constexpr size_t kPreambleBytes = kMagic.size() + 4;
  std::string header = format_header(type == DType::bf16 ? 4 : element_bytes(type), shape);
  header.append(63 - (kPreambleBytes + header.size()) % 64, ' ').push_back('\n');
  const std::array<uint8_t, 4> version_and_length{1, 0, static_cast<uint8_t>(header.size()),
                                                  static_cast<uint8_t>(header.size() >> 8)};
  return write_bytes(file, kMagic.data(), kMagic.size()) &&
         write_bytes(file, version_and_length.data(), version_and_length.size()) &&
         write_bytes(file, header.data(), header.size());
}

bool write_elements(std::FILE* file, DType type, std::span<const std::byte> elements) {
  if (type != DType::bf16) return write_bytes(file, elements.data(), elements.size());
  const std::vector<float> widened = decode(type, elements.data(), elements.size() / 2);
  return write_bytes(file, widened.data(), widened.size() * sizeof(float));
}

}  // namespace vknorm::npy
