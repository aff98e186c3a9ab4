// Lets a test write `GroupNorm n 1 1 x y groups=2 channels=8` where a .param file has `0=2 1=8`.
#pragma once

#include <string>

namespace vknorm::test {

/// A layer's line with ncnn's ids and numbers in place of the names that named_parameters.cpp lists. A list
/// is written without its length, as in `axes=1,2`. Ids and numbers stay as they are.
std::string with_ids(const std::string& line);

}  // namespace vknorm::test
