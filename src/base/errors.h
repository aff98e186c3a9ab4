// The library uses no exceptions. These helpers make a failed Status, and pass one on to the caller.
#pragma once

#include <locale>
#include <sstream>

#include "vknorm/status.h"

namespace vknorm {

/// Prints the parts one after the other. They are taken by value so that string literals decay to pointers.
/// Otherwise each length of literal would instantiate this template again.
template <typename... Parts>
std::string concat(Parts... parts) {
  std::ostringstream text;
  text.imbue(std::locale::classic());  // The program's locale might print 1000 as "1,000".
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

/// Returns from the enclosing function if the Status `call` is a failure.
#define VKNORM_TRY(call)                                            \
  do {                                                              \
    if (::vknorm::Status tried = (call); !tried.ok()) return tried; \
  } while (false)

/// Declares `name` as the value of a Result, or returns its failure.
#define VKNORM_LET(name, ...)                             \
  auto name##_result = (__VA_ARGS__);                     \
  if (!name##_result.ok()) return name##_result.status(); \
  auto& name = *name##_result
