// Errors are values: these make them and pass them on.
#pragma once

#include <sstream>

#include "vknorm/status.h"

namespace vknorm {

/// Parts are taken by value, so that texts of all lengths share one copy of this.
template <typename... Parts>
Status failure(StatusCode code, Parts... parts) {
  std::ostringstream message;
  (message << ... << parts);
  return {code, message.str()};
}

template <typename... Parts>
Status invalid(const Parts&... parts) {
  return failure(StatusCode::invalid_input, parts...);
}

template <typename... Parts>
Status unsupported(const Parts&... parts) {
  return failure(StatusCode::unsupported, parts...);
}

}  // namespace vknorm

#define VKNORM_TRY(call)                                            \
  do {                                                              \
    if (::vknorm::Status tried = (call); !tried.ok()) return tried; \
  } while (false)
