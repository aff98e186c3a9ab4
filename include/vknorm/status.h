#pragma once

#include <optional>
#include <string>
#include <utility>

namespace vknorm {

enum class StatusCode {
  ok,
  invalid_input,   ///< The call is wrong on any device.
  unsupported,     ///< The call makes sense, but is past a limit of this device or of the library.
  device_failure,  ///< The loader, the driver or the device failed.
};

/// The outcome of a call. Success holds no message and allocates nothing.
class [[nodiscard]] Status {
 public:
  Status() = default;
  Status(StatusCode code, std::string message) : code_(code), message_(std::move(message)) {}

  bool ok() const { return code_ == StatusCode::ok; }
  StatusCode code() const { return code_; }
  const std::string& message() const { return message_; }

 private:
  StatusCode code_ = StatusCode::ok;
  std::string message_;
};

/// A value, or the failure that took its place. Only a result that is ok() may be dereferenced.
template <typename T>
class [[nodiscard]] Result {
 public:
  Result(T value) : value_(std::move(value)) {}
  Result(Status failure) : status_(std::move(failure)) {}

  bool ok() const { return value_.has_value(); }
  const Status& status() const { return status_; }

  T& operator*() & { return *value_; }
  const T& operator*() const& { return *value_; }
  T&& operator*() && { return *std::move(value_); }
  T* operator->() { return &*value_; }
  const T* operator->() const { return &*value_; }

 private:
  Status status_;
  std::optional<T> value_;
};

}  // namespace vknorm
