// No struct of the C API has grown yet, so an invented one stands for the first that will.
#include <gtest/gtest.h>

#include <vector>

#include "c_api/arguments.h"
#include "support/assertions.h"

namespace vknorm::testing {
namespace {

TEST(Structs, OfAnEarlierReleaseHaveZeroInTheFieldsTheyLack) {
  struct Grown {
    size_t struct_size;
    int64_t first;
    int64_t second;
    int64_t third;
  };
  constexpr size_t kFirstSize = offsetof(Grown, second);
  Grown read{};
  const auto read_with_size = [&](size_t size) {
    // Only these bytes are the caller's, and AddressSanitizer knows it.
    const Grown whole{size, 1, 2, 3};
    std::vector<char> given(size);
    std::memcpy(given.data(), &whole, size);
    read = {9, 9, 9, 9};
    return c_api::read_struct("grown", reinterpret_cast<const Grown*>(given.data()), kFirstSize, read);
  };
  for (const size_t size : {kFirstSize, offsetof(Grown, third), sizeof(Grown)}) {
    ASSERT_TRUE(succeeded(read_with_size(size)));
    EXPECT_EQ(read.first, 1);
    EXPECT_EQ(read.second, size > kFirstSize ? 2 : 0);
    EXPECT_EQ(read.third, size == sizeof(Grown) ? 3 : 0);
  }
  for (const size_t size : {offsetof(Grown, first), kFirstSize + 2}) {
    EXPECT_TRUE(refused(read_with_size(size), StatusCode::invalid_input, {"struct_size of grown"}));
  }
}

}  // namespace
}  // namespace vknorm::testing
