#include "npy/header.h"

#include <algorithm>
#include <bit>
#include <cctype>
#include <charconv>
#include <optional>

#include "vknorm/layers.h"

namespace vknorm::npy {
namespace {

constexpr char kNativeOrder = std::endian::native == std::endian::little ? '<' : '>';

/// Takes Python tokens off the front of a text.
class Tokens {
 public:
  explicit Tokens(std::string_view text) : rest_(text) {}

  bool at_end() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    return rest_.empty();
  }

  bool take(std::string_view token) {
    if (at_end() || !rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  std::optional<std::string_view> string() {
    for (const std::string_view quote : {"'", "\""}) {
      if (!take(quote)) continue;
      const std::string_view text = rest_.substr(0, rest_.find(quote));
      rest_.remove_prefix(text.size());
      const bool printable = std::ranges::all_of(text, [](unsigned char c) { return std::isprint(c) != 0; });
      return take(quote) && printable ? std::optional(text) : std::nullopt;
    }
    return std::nullopt;
  }

  std::optional<bool> boolean() {
    if (take("True")) return true;
    return take("False") ? std::optional(false) : std::nullopt;
  }

  std::optional<Dims> tuple() {
    if (!take("(")) return std::nullopt;
    Dims sizes;
    while (!take(")")) {
      int64_t size = 0;
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), size);
      if (error != std::errc() || size < 0) return std::nullopt;
      rest_.remove_prefix(static_cast<size_t>(end - rest_.data()));
      sizes.push_back(size);
      take("L");  // Python 2 wrote this after a long.
      if (!take(",")) return take(")") ? std::optional(sizes) : std::nullopt;
    }
    return sizes;
  }

 private:
  std::string_view rest_;
};

Status malformed() {
  return {StatusCode::invalid_input, "its header is not a dictionary of descr, fortran_order and shape"};
}

Status wrong_type(const std::string& type) {
  return {StatusCode::invalid_input,
          "its dtype is " + type + ", not float16, float32 or float64; convert it with astype"};
}

Result<Header> interpret(std::string_view descr, bool fortran_order, const Dims& shape, Accepting accepting) {
  Header header{.fortran_order = fortran_order, .shape = shape};
  std::string_view type = descr;
  if (type.find_first_of("<>=|") == 0) {
    header.swapped = (type[0] == '<' || type[0] == '>') && type[0] != kNativeOrder;
    type.remove_prefix(1);
  }
  const bool is_integer =
      type.size() == 2 && type.find_first_of("iu") == 0 && type.find_first_of("1248") == 1;
  if (type != "f2" && type != "f4" && type != "f8" &&
      !(is_integer && accepting == Accepting::floats_and_integers))
    return wrong_type("'" + std::string(descr) + "'");
  header.kind = type[0];
  header.element_bytes = type[1] - '0';

  if (shape.rank() > kMaxRank) {
    return Status(StatusCode::unsupported, "its rank is " + std::to_string(shape.rank()) +
                                               ", and the limit is " + std::to_string(kMaxRank) + " axes");
  }
  if (element_count(shape) > kMaxElements) {
    return Status(StatusCode::unsupported,
                  "its shape " + to_string(shape) + " is too large: the limit is 2^40 elements");
  }
  return header;
}

}  // namespace

Result<Header> parse_header(std::string_view text, Accepting accepting) {
  Tokens tokens(text);
  std::optional<std::string_view> descr;
  std::optional<bool> fortran_order;
  std::optional<Dims> shape;
  if (!tokens.take("{")) return malformed();
  while (!tokens.take("}")) {
    const auto key = tokens.string();
    if (!key || !tokens.take(":")) return malformed();
    if (key == "descr") {
      if (tokens.take("[")) return wrong_type("structured");
      descr = tokens.string();
    } else if (key == "fortran_order") {
      fortran_order = tokens.boolean();
    } else if (key == "shape") {
      shape = tokens.tuple();
    } else {
      return malformed();
    }
    if (tokens.take(",")) continue;
    if (!tokens.take("}")) return malformed();
    break;
  }
  if (!descr || !fortran_order || !shape || !tokens.at_end()) return malformed();
  return interpret(*descr, *fortran_order, *shape, accepting);
}

std::string format_header(int element_bytes, const Dims& shape) {
  std::string sizes;
  for (const int64_t size : shape) sizes += (sizes.empty() ? "" : ", ") + std::to_string(size);
  if (shape.rank() == 1) sizes += ',';
  const std::string type = element_bytes == 1 ? "|i1" : kNativeOrder + ('f' + std::to_string(element_bytes));
  return "{'descr': '" + type + "', 'fortran_order': False, 'shape': (" + sizes + "), }";
}

}  // namespace vknorm::npy
