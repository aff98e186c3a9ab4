// Errors are values: these make them and pass them on.
#pragma once

#include <locale>
#include <sstream>

#include "vknorm/status.h"

namespace vknorm {

/// Parts are taken by value, so that texts of all lengths share one copy of this.
template <typename... Parts>
std::string concat(Parts... parts) {
  std::ostringstream text;
  text.imbue(std::locale::classic());  // The host's may group digits.
  (text << ... << parts);
  return text.str();
}

Status failure(StatusCode code, const auto&... parts) {
  return {code, concat(parts...)};
}

Status invalid(const auto&... parts) {
  return failure(StatusCode::invalid_input, parts...);
}

Status unsupported(const auto&... parts) {
  return failure(StatusCode::unsupported, parts...);
}

}  // namespace vknorm

#define VKNORM_TRY(call)                                            \
  do {                                                              \
    if (::vknorm::Status tried = (call); !tried.ok()) return tried; \
  } while (false)

/// Declares `name` as the value of a Result, or returns its failure.
#define VKNORM_LET(name, ...)                             \
  auto name##_result = (__VA_ARGS__);                     \
  if (!name##_result.ok()) return name##_result.status(); \
  auto& name = *name##_result
