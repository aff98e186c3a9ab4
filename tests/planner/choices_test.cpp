// Which strategy the planner picks, and what that costs in dispatches and scratch.
#include <set>

#include "base/vendors.h"
#include "conformance/placement.h"
#include "plan/common/pass.h"
#include "planner/invented_device.h"
#include "shaders/constants.h"
#include "support/spirv_facts.h"

namespace vknorm::testing {
namespace {

TEST_P(OnInventedDevice, RowThatFitsRegistersTakesOneDispatchAndNoScratch) {
  for (const int64_t width : {1, 33, 768, 1024, 4096}) {
    for (const int64_t rows : {1, 32, 512}) {
      for (const DType type : kTypes) {
        const CaseBuilder norm =
            layernorm({rows, width}).type(type).expect("norm/whole").expect_dispatches(1, 1);
        EXPECT_EQ(expect_plan(device_, norm).scratch_bytes, 0U) << norm.get().name;
      }
    }
  }
}

TEST_P(OnInventedDevice, ScratchIsUnderOnePercentAndOnlyForSplitGroups) {
  int split_plans = 0;
  for (int64_t size = 100; size < 5000000 && !HasFailure(); size += size / 2) {
    for (const CaseBuilder& norm :
         {rmsnorm({1, size}).without_weights(), groupnorm({2, 6, size}, 3),
          instancenorm({1, 4, size}).layout(pack4(1)), groupnorm({1, size, 12}, 4).channels_last()}) {
      const Planned planned = expect_plan(device_, norm.type(f16));
      if (planned.dispatches.empty() || planned.dispatches[0].strategy == "norm/whole") {
        EXPECT_EQ(planned.scratch_bytes, 0U) << norm.get().name;
        continue;
      }
      ++split_plans;
      const auto tensor_bytes = static_cast<uint64_t>(element_count(norm.get().shape) * element_bytes(f16));
      EXPECT_LT(planned.scratch_bytes * 100, tensor_bytes) << norm.get().name;
    }
  }
  EXPECT_GT(split_plans, 0);
}

TEST_P(OnInventedDevice, HugeGroupIsSpreadOverManyWorkgroups) {
  const Planned planned = expect_plan(device_, instancenorm({1, 1, 2048, 2048}));
  ASSERT_FALSE(planned.dispatches.empty());
  const auto [x, y, z] = planned.dispatches.back().grid;
  EXPECT_GE(x * y * z, 64U);
}

TEST_P(OnInventedDevice, BatchInvariantTeamsIgnoreHowWeightsAreRead) {
  const CaseBuilder norm = groupnorm({1, 8, 30, 30}, 2).batch_invariant();
  EXPECT_EQ(expect_plan(device_, norm).dispatches.at(0).kernel.specializations[shader::kTeamSizeId],
            expect_plan(device_, norm.layout(padded(2, 2)))
                .dispatches.at(0)
                .kernel.specializations[shader::kTeamSizeId]);
}

TEST_P(OnInventedDevice, WideRowsUseSubgroupsWhereThereAreAny) {
  const Planned planned = expect_plan(device_, layernorm({32, 4096}));
  ASSERT_EQ(planned.dispatches.size(), 1U);
  // A driver that reports no size may have either path.
  if (device_.subgroups && device_.subgroup_size == 0) return;
  EXPECT_EQ(spirv_facts(planned.dispatches[0].kernel).subgroups,
            device_.subgroups && device_.tuning.subgroup_ops > 0);
}

TEST(Choices, AlignedGroupOfOddChannelsHasNoEdges) {
  const Planned planned = expect_plan(desktop_gpu(), groupnorm({1, 64, 7, 7}, 8).type(f16));
  EXPECT_EQ(planned.dispatches.at(0).kernel.specializations[shader::kEdgesId], 0U);
}

TEST(Choices, NoTuningMakesATileWaitForThousands) {
  DeviceProfile device = desktop_gpu();
  device.tuning = *parse_tuning("single_read_tiles=2048,tile_loads=1,tile_threads=256", device.tuning);
  expect_plan(device, layernorm({1, 1800000}).expect("norm/apply"));
}

TEST(Choices, ScratchForALargerBatchServesASmallerOne) {
  const auto device = std::make_shared<PaperDevice>(desktop_gpu());
  for (const auto& [batch, fewer, length] : {std::tuple(64, 1, 24576), std::tuple(7, 6, 65536)}) {
    InstanceNorm norm(InstanceNormParams{});
    ASSERT_TRUE(succeeded(norm.create_pipeline(device)));
    const Operands large = place_operands(instancenorm({batch, 4, length}).without_weights().get());
    Operands small = place_operands(instancenorm({fewer, 4, length}).without_weights().get());
    small.scratch = {kPlannedScratchHandle, 0, *norm.scratch_bytes(device->profile(), large)};
    EXPECT_GT(*norm.scratch_bytes(device->profile(), small), small.scratch.size) << length;
    DispatchSpy spy(*device);
    ASSERT_TRUE(succeeded(norm.forward(spy, small)));
    EXPECT_EQ(spy.seen().front().strategy, batch == 64 ? "norm/whole" : "norm/clear");
  }
}

TEST(Choices, HeldOrderHidesNoScratchFromTheSharedMemoryPath) {
  DeviceProfile device = desktop_gpu();
  device.tuning.max_team_threads = 128;
  for (const CaseBuilder& shape : {fwht({8, 2560}).layout(pack4(0)), fwht({8, 10240})}) {
    const CaseBuilder transform = shape.order(20).type(f16);
    EXPECT_EQ(expect_plan(device, transform).scratch_bytes,
              expect_plan(device, transform.no_subgroups()).scratch_bytes);
  }
}

TEST(Choices, SingleReadFollowsTheComputeUnitsThatADeviceReports) {
  const auto strategy = [](uint32_t vendor_id, uint32_t compute_units, int64_t side) {
    DeviceProfile device = desktop_gpu();
    device.vendor_id = vendor_id;
    device.device_id = 0x1234;
    device.compute_units = compute_units;
    device.tuning = default_tuning(device);
    return expect_plan(device, groupnorm({1, 128, side, side}, 32)).dispatches.back().strategy;
  };
  for (const uint32_t vendor_id : {vendor::kNvidia, vendor::kAmd}) {
    EXPECT_EQ(strategy(vendor_id, 132, 512), "norm/single-read");
    EXPECT_EQ(strategy(vendor_id, 40, 256), "norm/single-read");
    EXPECT_EQ(strategy(vendor_id, 6, 512), "norm/apply");  // Too few for the tiles of such a group.
    EXPECT_EQ(strategy(vendor_id, 0, 512), "norm/apply");
  }
}

TEST(Choices, MemoryInPlaceHasOneBindingThatIsDeclaredAliased) {
  const auto only_dispatch = [](const CaseBuilder& builder) {
    return expect_plan(desktop_gpu(), builder.expect_dispatches(1, 1)).dispatches.at(0);
  };
  const CaseBuilder norm = rmsnorm({5, 515}).type(f16);
  EXPECT_EQ(spirv_facts(only_dispatch(norm).kernel).aliased_bindings, 0b010U);  // Input, output, weight.
  for (const CaseBuilder& in_place : {norm.in_place(), fwht({5, 512}).signs().in_place()}) {
    const SeenDispatch dispatch = only_dispatch(in_place);
    EXPECT_EQ(dispatch.bindings.size(), 2U);
    EXPECT_EQ(spirv_facts(dispatch.kernel).aliased_bindings, 0b01U);
    EXPECT_EQ(spirv_facts(dispatch.kernel).unaliased_bindings, 0b10U);
  }
  const SeenDispatch fused = only_dispatch(norm.residual().sum(Place::residual).in_place());
  EXPECT_EQ(fused.bindings.size(), 3U);
  EXPECT_EQ(spirv_facts(fused.kernel).aliased_bindings, 0b011U);
  EXPECT_EQ(spirv_facts(fused.kernel).unaliased_bindings, 0b100U);
}

TEST(Choices, TranspositionStoresWholeQuads) {
  const auto output_access = [](const CaseBuilder& builder) {
    const Kernel kernel = expect_plan(desktop_gpu(), builder.type(f16)).dispatches.back().kernel;
    return kernel.specializations[slot_id(shader::kOutput)] >> 8 * shader::kAccessField & 255;
  };
  for (const CaseBuilder& norm :
       {layernorm({1, 96, 8, 12}).over_channels(), groupnorm({1, 64, 8, 12}, 16), grn({1, 64, 8, 12})}) {
    EXPECT_EQ(output_access(norm.layouts(pack4(1), pack4(2))), shader::kVector) << norm.get().name;
    EXPECT_EQ(output_access(norm.layouts(pack4(2), pack4(1))), shader::kVector) << norm.get().name;
  }
}

TEST(Choices, UnevenGroupsDoNotMakeAWholeLargeSampleWaitTogether) {
  const auto uneven = [](int64_t channels) {
    return groupnorm({1, channels, 256, 256}, channels / 3 + 1).uneven_groups().layout(pack4(1)).type(f16);
  };
  expect_plan(desktop_gpu(), uneven(32).expect("norm/single-read"));
  expect_plan(desktop_gpu(), uneven(8192).expect("norm/apply"));
}

TEST(Choices, TranspositionThatExceedsABindingTakesFewDispatches) {
  for (const CaseBuilder& norm :
       {grn({1, 128, 1024, 1024}), instancenorm({1, 64, 1080, 1920}), groupnorm({1, 128, 1024, 1024}, 32)})
    expect_plan(minimum_device(), norm.layouts(kDense, fastest(1)).expect_dispatches(1, 2048));
}

TEST(Choices, OperandBetweenTheRowsOfAHugeOutputKeepsItsOwnBinding) {
  const Case c = layernorm({40000, 1024}).without_weights().layout(padded(0, 1024)).in_place().get();
  Operands operands = place_operands(c);
  operands.mod_scale = dense_tensor(f32, {1024}, operands.input.memory);
  operands.mod_scale->offset = 1024;
  const Result<Planned> planned = plan(minimum_device(), c, operands);
  ASSERT_TRUE(succeeded(planned.status()));
  EXPECT_EQ(planned->dispatches.size(), 3U);
}

TEST(Choices, GrnMakesDoWithTheScratchOfALargerBatch) {
  const auto device = std::make_shared<PaperDevice>(desktop_gpu());
  GRN norm(GrnParams{});
  ASSERT_TRUE(succeeded(norm.create_pipeline(device)));
  const Operands large = place_operands(grn({2, 16, 300, 300}).without_weights().get());
  Operands small = place_operands(grn({1, 16, 300, 300}).without_weights().get());
  small.scratch = {kPlannedScratchHandle, 0, *norm.scratch_bytes(device->profile(), large)};
  EXPECT_GT(*norm.scratch_bytes(device->profile(), small), small.scratch.size);
  EXPECT_TRUE(succeeded(norm.forward(*device, small)));
}

TEST(Choices, F16IsRoundedByHandUnlessTheVendorIsKnownToRoundWell) {
  const auto quirks = [](uint32_t vendor_id, uint32_t driver_id) {
    const Planned planned =
        expect_plan({.vendor_id = vendor_id, .driver_id = driver_id}, layernorm({5, 512}).type(f16));
    return planned.dispatches.at(0).kernel.specializations[shader::kQuirksId];
  };
  EXPECT_EQ(quirks(vendor::kNvidia, 0), 0U);
  EXPECT_EQ(quirks(vendor::kAmd, 0), shader::kRoundsF16ByHand);
  EXPECT_EQ(quirks(vendor::kNvidia, driver::kDozen), shader::kRoundsF16ByHand);
  EXPECT_EQ(quirks(0x1234, 0), shader::kRoundsF16ByHand);
  EXPECT_EQ(quirks(vendor::kApple, driver::kMoltenVk), shader::kAvoidsPrecise);
}

// The case table cannot expect this, since a device with 128 threads to a workgroup splits the row.
TEST(Choices, LlamaResidualNormIsWholeWhereWorkgroupsAreLarge) {
  const CaseBuilder norm =
      rmsnorm({3, 4096}).type(f16).residual().sum(Place::residual).in_place().runtime_weights({f16}, {});
  DeviceProfile device = desktop_gpu();
  for (const bool subgroups : {true, false}) {
    device.subgroups = subgroups;
    expect_plan(device, norm.whole());
  }
}

TEST(Choices, RotationTakesFewerRowsBeforeItSplitsOne) {
  expect_plan(minimum_device(),
              rmsnorm({5, 862}).rotate(2).whole().tuning(BaseTuning::cautious, "row_quads=8"));
}

TEST(Choices, ThreadsHoldAnOrderWhereRegistersAreMany) {
  for (const auto& [width, order] : {std::pair{384, 12U}, {1280, 20U}, {14336, 28U}}) {
    const auto quads = [norm = fwht({5, width}).order(static_cast<int>(order))](const DeviceProfile& device) {
      return expect_plan(device, norm).dispatches.at(0).kernel.specializations[shader::kQuadsId];
    };
    EXPECT_EQ(quads(desktop_gpu()), order);
    EXPECT_NE(quads(minimum_device()), order);
  }
}

TEST(Choices, FewMidSizeGroupsAreSpreadOverTheDevice) {
  for (const CaseBuilder& norm :
       {groupnorm({1, 320, 96, 64}, 32), groupnorm({1, 320, 96, 64}, 32).layout(pack4(1)),
        instancenorm({1, 64, 120, 120}).type(f16).layout(pack4(1)),
        groupnorm({1, 512, 48, 48}, 32).layout(fastest(1)),
        groupnorm({1, 64, 200, 200}, 1).layout(fastest(1))}) {
    expect_plan(desktop_gpu(), norm.expect("norm/single-read").expect_dispatches(2, 2));
  }
  expect_plan(desktop_gpu(),
              instancenorm({16, 64, 120, 120}).type(f16).layout(pack4(1)).expect("norm/whole"));
}

TEST(Choices, AbsentOptionsCostNoBinding) {
  const auto bindings = [](const CaseBuilder& builder) {
    const Planned planned = expect_plan(desktop_gpu(), builder.expect_dispatches(1, 1));
    return planned.dispatches.empty() ? 0 : planned.dispatches[0].bindings.size();
  };
  EXPECT_EQ(bindings(layernorm({5, 512}).without_weights()), 2U);
  EXPECT_EQ(bindings(layernorm({5, 512}).without_weights().residual().sum()), 4U);
  EXPECT_EQ(bindings(fwht({5, 512})), 2U);
}

TEST(Choices, GrnPoolsApartWhereAQuadSpansTwoSamples) {
  const Case c = grn({2, 6, 16}).without_weights().in_place().get();
  Operands operands = place_operands(c);
  operands.input.strides = operands.output.strides = {6, 1, 12};
  const Result<Planned> planned = plan(desktop_gpu(), c, operands);
  ASSERT_TRUE(succeeded(planned.status()));
  EXPECT_EQ(planned->dispatches.at(1).strategy, "norm/pool");
}

TEST(Choices, PermutedRowsThatExceedABindingTakeAFewDispatchesAHead) {
  const CaseBuilder norm = rmsnorm({16384, 32, 128});
  Operands operands = place_operands(norm.get());
  operands.output.strides = {128, int64_t{16384} * 128, 1};
  const Result<Planned> planned = plan(minimum_device(), norm.get(), operands);
  ASSERT_TRUE(succeeded(planned.status()));
  EXPECT_LE(planned->dispatches.size(), 3U * 32);
}

TEST(Choices, TableReachesEveryStrategyOnBothPaths) {
  std::set<std::string> with_subgroups;
  std::set<std::string> without;
  for (const Case& c : all_cases()) {
    const Result<Planned> planned = plan(desktop_gpu(), c);
    ASSERT_TRUE(succeeded(planned.status())) << c.name;
    EXPECT_TRUE(none(path_faults(*narrow(desktop_gpu(), c.device), c.path, planned->dispatches))) << c.name;
    for (const SeenDispatch& dispatch : planned->dispatches) {
      (c.device.subgroups ? with_subgroups : without).insert(dispatch.strategy);
    }
  }
  std::set<std::string> expected = {"norm/whole",         "norm/partial",     "norm/merge",     "norm/apply",
                                    "norm/clear",         "norm/single-read", "norm/given",     "norm/pool",
                                    "hadamard/registers", "hadamard/shared",  "hadamard/halves"};
  EXPECT_EQ(without, expected);
  expected.insert("hadamard/shuffle");
  EXPECT_EQ(with_subgroups, expected);
}

TEST(Tuning, TextRoundTrips) {
  const Result<Tuning> changed = parse_tuning("row_quads=4,tile_threads=256", {});
  ASSERT_TRUE(succeeded(changed.status()));
  EXPECT_EQ(changed->row_quads, 4U);
  EXPECT_EQ(changed->tile_threads, 256U);
  EXPECT_EQ(changed->max_loads, Tuning{}.max_loads);
  const Result<Tuning> again = parse_tuning(to_string(*changed), desktop_gpu().tuning);
  ASSERT_TRUE(succeeded(again.status()));
  EXPECT_EQ(to_string(*again), to_string(*changed));
}

TEST(Tuning, RetiredFieldsAreIgnored) {
  const Result<Tuning> tuning = parse_tuning("sealed_kib=49152,row_quads=4,look_ahead_kib=8192", {});
  ASSERT_TRUE(succeeded(tuning.status()));
  EXPECT_EQ(to_string(*tuning), to_string(Tuning{.row_quads = 4}));
}

TEST(Tuning, BadTextIsRefusedByName) {
  EXPECT_TRUE(refused(parse_tuning("row_lodes=4", {}).status(), StatusCode::invalid_input, {"row_lodes"}));
  for (const char* text :
       {"row_quads", "row_quads=", "row_quads=4x", "row_quads=-1", "row_quads=4294967296"}) {
    EXPECT_TRUE(refused(parse_tuning(text, {}).status(), StatusCode::invalid_input, {"row_quads"})) << text;
  }
}

}  // namespace
}  // namespace vknorm::testing
