#include <gtest/gtest.h>

#include <set>

#include "conformance/dispatch_spy.h"
#include "conformance/placement.h"
#include "conformance/table.h"
#include "support/plan_faults.h"

namespace vknorm::conformance {
namespace {

TEST(Cases, NamesAreUnique) {
  std::set<std::string> names;
  for (const Case& c : all_cases()) EXPECT_TRUE(names.insert(c.name).second) << c.name;
}

TEST(Cases, LayoutsGiveTheirStrides) {
  const auto strides = [](const Layout& layout) {
    return to_string(place_tensor({f32, layout}, {2, 8, 3}, 1).strides);
  };
  EXPECT_EQ(strides(kDense), "24x3x1");
  EXPECT_EQ(strides(padded(1, 2)), "40x5x1");
  EXPECT_EQ(strides(stepped(2)), "48x6x2");
  EXPECT_EQ(strides(fastest(1)), "24x1x8");
  EXPECT_EQ(strides(padded_pack4(1, 4)), "32x16x4");
  EXPECT_EQ(strides(pack4(1)), to_string(packed_tensor(f32, {2, 8, 3}, 1).strides));
}

TEST(Cases, RangeEndsWithTheLastElement) {
  const Tensor tensor =
      place_tensor({f16, {.padded_axis = 0, .padding = 2, .offset = 1, .range_offset = 3}}, {2, 5}, 1);
  EXPECT_EQ(tensor.memory.offset, kGuardBytes + 6);
  EXPECT_EQ(tensor.memory.size, 2U * (1 + 7 + 5));
}

TEST(Cases, AnotherPathThanExpectedIsAFault) {
  const ShaderModule module{"norm_shuffle", nullptr, 0};
  const std::vector<SeenDispatch> seen = {
      {.kernel = {.module = &module, .local_size = 64}, .strategy = "norm/whole", .grid = {1, 1, 1}}};
  const DeviceProfile with_shuffles{
      .subgroups = true, .subgroup_shuffle = true, .subgroup_size = 32, .subgroup_size_verified = true};
  EXPECT_TRUE(testing::limit_faults(with_shuffles, seen).empty());
  EXPECT_FALSE(testing::limit_faults({}, seen).empty());
  EXPECT_TRUE(path_faults(with_shuffles, {.strategy = "norm/whole", .module = "shuffle"}, seen).empty());
  EXPECT_EQ(
      path_faults(
          with_shuffles,
          {.strategy = "norm/apply", .module = "arithmetic", .min_dispatches = 2, .uses_grid_z = true}, seen)
          .size(),
      4U);
}

}  // namespace
}  // namespace vknorm::conformance
