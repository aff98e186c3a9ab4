// What `vknorm check` finds out about f16, on simulated conversions and on the real driver made to flush.
#include "command/f16_check.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "conformance/table.h"
#include "host.h"
#include "spy.h"
#include "support/assertions.h"
#include "vknorm/host.h"

namespace vknorm::testing {
namespace {

using namespace command;
using namespace conformance;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

float nearest_even(float value) {
  return decode(f16, encode(f16, &value, 1).data(), 1)[0];
}

float flushed(float value) {
  return std::abs(value) < 0x1p-14F ? 0 : value;
}

F16Findings findings_on(float (*write)(float), float (*read)(float) = nearest_even) {
  const auto convert = [&](DType /*from*/, DType to, std::vector<float> values) {
    std::ranges::transform(values, values.begin(), to == f16 ? write : read);
    return values;
  };
  F16Findings findings;
  EXPECT_TRUE(succeeded(judge_f16("a test", convert, findings)));
  return findings;
}

TEST(F16Check, FailsOtherRoundings) {
  const auto towards_zero = [](float value) {
    if (std::abs(value) < 0x1p-14F) return std::trunc(value * 0x1p24F) * 0x1p-24F;
    return std::clamp(std::bit_cast<float>(std::bit_cast<uint32_t>(value) & ~0x1fffU), -65504.F, 65504.F);
  };
  const F16Findings truncating = findings_on(towards_zero);
  EXPECT_THAT(truncating.faults, ElementsAre(HasSubstr("became -65504 instead of -inf")));
  EXPECT_FALSE(truncating.flushes_results);

  const auto ties_away = [](float value) { return nearest_even(std::nextafter(value, 2 * value)); };
  EXPECT_THAT(findings_on(ties_away).faults, ElementsAre(HasSubstr("f16 results of a test are wrong")));
  const auto saturating = [](float value) { return std::clamp(nearest_even(value), -65504.F, 65504.F); };
  EXPECT_THAT(findings_on(saturating).faults, ElementsAre(HasSubstr("65520 became 65504 instead of inf")));
}

TEST(F16Check, TellsWhichSubnormalsAreFlushed) {
  const auto flushing = [](float value) { return flushed(nearest_even(value)); };
  for (const bool inputs : {false, true}) {
    for (const bool results : {false, true}) {
      const F16Findings found =
          findings_on(results ? +flushing : nearest_even, inputs ? flushed : nearest_even);
      EXPECT_TRUE(none(found.faults));
      EXPECT_EQ(found.flushes_inputs, inputs);
      EXPECT_EQ(found.flushes_results, results);
    }
  }
}

/// Puts OpQuantizeToF16, which flushes, before each packHalf2x16 and after each unpackHalf2x16.
void flush_subnormals(std::vector<uint32_t>& spirv) {
  constexpr uint32_t kExtInst = 12, kTypeFloat = 22, kTypeVector = 23, kQuantize = 4 << 16 | 116;
  constexpr uint32_t kPackHalf = 58, kUnpackHalf = 62;
  std::vector<uint32_t> changed(spirv.begin(), spirv.begin() + 5);
  uint32_t float_type = 0;
  uint32_t vec2 = 0;
  for (auto at = spirv.begin() + 5; at != spirv.end(); at += *at >> 16) {
    const uint32_t opcode = *at & 0xffff;
    if (opcode == kTypeFloat) float_type = at[1];
    if (opcode == kTypeVector && at[2] == float_type && at[3] == 2) vec2 = at[1];
    const uint32_t id = changed[3]++;
    if (opcode == kExtInst && at[4] == kPackHalf) {
      changed.insert(changed.end(), {kQuantize, vec2, id, at[5], at[0], at[1], at[2], at[3], at[4], id});
    } else if (opcode == kExtInst && at[4] == kUnpackHalf) {
      changed.insert(changed.end(), {at[0], at[1], id, at[3], at[4], at[5], kQuantize, vec2, at[2], id});
    } else {
      changed.insert(changed.end(), at, at + (*at >> 16));
    }
  }
  spirv = changed;
}

TEST(F16Check, ADriverThatFlushesKeepsOnlyTheNarrowerPromise) {
  Spy spy;
  spy.on_shader = flush_subnormals;
  const auto device = open_device(test_options(), Spy::get_instance_proc_addr);
  ASSERT_TRUE(succeeded(device.status()));
  if ((*device)->profile().driver_id != VK_DRIVER_ID_MESA_LLVMPIPE) {
    GTEST_SKIP() << "Other drivers may not be given packHalf2x16";
  }
  const Result<F16Findings> found = check_f16(*device);
  ASSERT_TRUE(succeeded(found.status()));
  EXPECT_TRUE(none(found->faults));
  EXPECT_TRUE(found->flushes_inputs && found->flushes_results);

  const auto faults_of = [&](const CaseBuilder& builder, const F16Findings& promise) {
    const Result<Report> report = run_as_promised(**device, builder.get(), promise);
    return report.ok() ? report->faults : std::vector{report.status().message()};
  };
  const CaseBuilder tiny = fwht({8, 256}).type(f16).data(Data::tiny);
  EXPECT_TRUE(none(faults_of(tiny, *found)));
  EXPECT_THAT(faults_of(tiny, {.flushes_inputs = true}), ElementsAre(HasSubstr("output are wrong")));
  EXPECT_THAT(faults_of(tiny, {.flushes_results = true}), ElementsAre(HasSubstr("output are wrong")));
}

}  // namespace
}  // namespace vknorm::testing
