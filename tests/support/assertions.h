#pragma once

#include <gtest/gtest.h>

#include <initializer_list>
#include <string>
#include <vector>

#include "vknorm/status.h"

namespace vknorm::testing {

::testing::AssertionResult succeeded(const Status& status);

/// Whether it failed with this code, and a message that has each of `words`, in any letter case.
::testing::AssertionResult refused(const Status& status, StatusCode code,
                                   std::initializer_list<const char*> words);

::testing::AssertionResult none(const std::vector<std::string>& faults);

}  // namespace vknorm::testing
