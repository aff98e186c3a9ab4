// What holds of every plan, for random calls on random devices.
#include "conformance/table.h"
#include "properties/choices.h"
#include "properties/coverage.h"
#include "support/plan_faults.h"
#include "support/random_case.h"

namespace vknorm::testing {
namespace {

using namespace conformance;

struct Drawn {
  Case c;
  DeviceProfile device;
  std::string description;
  Planned planned;
};

std::string describe(const DeviceProfile& device) {
  return rc::toString(std::vector<uint64_t>{device.max_invocations, device.max_shared_bytes,
                                            device.max_bindings, device.subgroup_size}) +
         " (invocations, shared bytes, bindings, lanes) with " + to_string(device.tuning);
}

Drawn draw(int64_t max_elements) {
  Drawn drawn{random_case(rapid_choice, max_elements), {}, {}, {}};
  Case& c = drawn.c;
  // Loaded weights take host memory, and tiny bindings a dispatch for every few rows.
  if (element_count(c.shape) > int64_t{1} << 18) {
    for (auto& [name, operand] : c.operands) operand.loaded = false;
    c.device.max_grid = 0;
    c.device.max_binding_bytes = 0;
  }
  drawn.device = *narrow(random_profile(rapid_choice), c.device);
  drawn.description = c.name + " on " + describe(drawn.device);
  Result<Planned> planned = plan_case(drawn.device, c);
  discard_if_unsupported(planned.status(), drawn.description);
  drawn.planned = *std::move(planned);
  return drawn;
}

TEST(PlanProperty, StaysWithinEveryLimit) {
  EXPECT_TRUE(rc::check([] {
    const Drawn drawn = draw(int64_t{1} << (rapid_choice(2) == 0 ? 18 : 33));
    fail_on(plan_faults(drawn.device, drawn.planned), drawn.description);
  }));
}

TEST(PlanProperty, CoversEachElementExactlyOnce) {
  EXPECT_TRUE(rc::check([] {
    const Drawn drawn = draw(int64_t{1} << 16);
    RC_PRE(!drawn.c.statistics_only);
    fail_on(coverage_faults(drawn.planned), drawn.description);
  }));
}

// When a subgroup pipeline fails to build, the call goes on with the scratch that it was given.
TEST(PlanProperty, SharedMemoryPathTakesTheSameCallsAndScratch) {
  EXPECT_TRUE(rc::check([] {
    Drawn drawn = draw(int64_t{1} << 26);
    drawn.device.subgroups = false;
    const Result<Planned> fallback = plan_case(drawn.device, drawn.c);
    if (!fallback.ok()) RC_FAIL(drawn.description + ": " + fallback.status().message());
    if (fallback->scratch_bytes != drawn.planned.scratch_bytes) RC_FAIL(drawn.description);
  }));
}

TEST(PlanProperty, CoverageNoticesGapsAndRepeats) {
  for (const CaseBuilder& layer : {layernorm({300, 1001}), fwht({300, 1024})}) {
    const Planned right = *plan_case({}, layer.max_grid(3).get());
    EXPECT_TRUE(coverage_faults(right).empty());
    Planned without_z = right;
    without_z.dispatches[0].grid[2] = 1;
    EXPECT_FALSE(coverage_faults(without_z).empty());
    Planned repeated = right;
    repeated.dispatches.push_back(right.dispatches.back());
    EXPECT_FALSE(coverage_faults(repeated).empty());
  }
}

}  // namespace
}  // namespace vknorm::testing
