#include "support/assertions.h"

#include <algorithm>
#include <cctype>
#include <string_view>

namespace vknorm::testing {

using ::testing::AssertionFailure;
using ::testing::AssertionResult;
using ::testing::AssertionSuccess;

AssertionResult succeeded(const Status& status) {
  return status.ok() ? AssertionSuccess() : AssertionFailure() << status.message();
}

AssertionResult refused(const Status& status, StatusCode code, std::initializer_list<const char*> words) {
  if (status.ok()) return AssertionFailure() << "it was accepted";
  if (status.code() != code) {
    return AssertionFailure() << "its code is " << static_cast<int>(status.code()) << " instead of "
                              << static_cast<int>(code) << ": " << status.message();
  }
  const auto alike = [](unsigned char a, unsigned char b) { return std::tolower(a) == std::tolower(b); };
  const std::string& message = status.message();
  for (const std::string_view word : words) {
    if (std::search(message.begin(), message.end(), word.begin(), word.end(), alike) == message.end()) {
      return AssertionFailure() << "\"" << word << "\" is missing from: " << status.message();
    }
  }
  return AssertionSuccess();
}

AssertionResult none(const std::vector<std::string>& faults) {
  if (faults.empty()) return AssertionSuccess();
  AssertionResult failure = AssertionFailure();
  for (const std::string& fault : faults) failure << "\n  " << fault;
  return failure;
}

}  // namespace vknorm::testing
