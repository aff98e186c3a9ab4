// Cases in which the device imitates one with fewer features or lower limits, or takes another device's
// tuning.
#include "conformance/table.h"

namespace vknorm::conformance {
namespace {

void add_features(Table& t) {
  t.topic("features");
  t.add(layernorm({5, 4096}).no_shuffle().whole().expect_module("arithmetic"));
  t.add(rmsnorm({5, 4096}).type(f16).no_shuffle().whole().expect_module("arithmetic"));
  t.add(layernorm({67, 12}).no_shuffle().whole());
  t.add(rmsnorm({67, 97}).type(f16).no_shuffle().whole());
  t.add(layernorm({12, 136}).layout(pack4(0)).no_shuffle().whole());
  t.add(layernorm({4, 3840}).no_shuffle().split().expect_module("arithmetic"));
  t.add(layernorm({4, 3840}).no_shuffle().single_read().expect_module("arithmetic"));
  t.add(layernorm({67, 32}).whole().expect_module("shuffle"));
  t.on_both_paths(layernorm({67, 33}).type(f16).whole().expect_module("_16bit"));

  // Without 16-bit storage, neighbouring rows and gaps share 32-bit words.
  t.topic("words");
  for (const CaseBuilder& layer :
       {layernorm({67, 33}), layernorm({300, 1}), rmsnorm({5, 512}), rmsnorm({5, 4099}).in_place(),
        layernorm({9, 8}).layouts(shifted(1), range_shifted(3)), layernorm({9, 7}).layout(padded(0, 2)),
        layernorm({9, 16}).layout(stepped(2)), layernorm({9, 16}).layout(fastest(0)).in_place(),
        groupnorm({2, 24, 3, 5}, 8).layout(pack4(1)).in_place(), instancenorm({2, 3, 51, 53}).split(),
        instancenorm({2, 3, 51, 53}).in_place().single_read_escape(0),
        instancenorm({2, 5, 7, 3}).channels_last(), fwht({7, 1}), fwht({5, 128}),
        fwht({5, 2048}).layout(padded(0, 1)).in_place()}) {
    t.on_either_path(layer.type(f16).no_16bit_storage());
  }
  t.on_either_path(layernorm({67, 33}).type(bf16).no_16bit_storage());
  t.on_either_path(layernorm({5, 35})
                       .residual({f16})
                       .sum({bf16})
                       .runtime_weights({f16}, {bf16, shifted(1)})
                       .no_16bit_storage());
  t.on_either_path(fwht({5, 64}).types(f16, bf16).layouts(kDense, shifted(1)).no_16bit_storage());
}

void add_small_workgroups(Table& t) {
  t.topic("workgroups");
  for (const CaseBuilder& layer :
       {layernorm({3, 4096}), rmsnorm({2, 40000}).type(f16), groupnorm({1, 16, 64, 64}, 2).layout(pack4(1)),
        rmsnorm({2, 4096}).rotate(4096), rmsnorm({4, 4096}).layout(pack4(0)).rotate(4096), fwht({2, 8192}),
        fwht({2, 32768}).type(f16), fwht({2, 14336}).order(28)}) {
    t.on_both_paths(layer.tuning(BaseTuning::gpu).smallest_workgroups());
  }
}

void add_small_grids(Table& t) {
  t.topic("grid");
  t.on_both_paths(layernorm({101, 2048}).whole().max_grid(7).expect_grid_z());
  t.on_either_path(rmsnorm({5001, 12}).whole().max_grid(5).expect_grid_z());
  t.on_either_path(groupnorm({3, 6, 32, 40}, 2).split().max_grid(4).expect_grid_z());
  t.on_either_path(groupnorm({5, 6, 32, 40}, 2).in_place().single_read().max_grid(4).expect_grid_z());
  t.on_both_paths(fwht({101, 2048}).tuning(BaseTuning::cautious).max_grid(7).expect_grid_z());
  t.on_either_path(fwht({2, 1 << 17}).tuning(BaseTuning::cautious).max_grid(7).expect_grid_z());
}

void add_small_bindings(Table& t) {
  t.topic("bindings");
  constexpr uint64_t kRange = 65536;
  for (const CaseBuilder& layer :
       {layernorm({100, 768}), rmsnorm({301, 333}).type(f16).in_place(),
        layernorm({100, 512}).layouts(padded(0, 3), shifted(1)).types(f32, f16),
        layernorm({64, 768}).layout(pack4(0)).in_place(),
        layernorm({3, 30, 512}).residual().sum().mod_scale({3, 1, 512}).mean().rstd(),
        groupnorm({2, 32, 32, 32}, 8), groupnorm({1, 30, 32, 32}, 4).uneven_groups(),
        instancenorm({2, 16, 40, 40}).layout(pack4(1)), fwht({100, 512}), fwht({5, 8192}).signs().in_place(),
        // Here one group is larger than a binding.
        groupnorm({2, 32, 32, 32}, 1).in_place(), instancenorm({1, 2, 200, 201}), layernorm({2, 50001}),
        // Here one sample is, or even one of its channels.
        layernorm({2, 96, 20, 21}).over_channels().in_place(), rmsnorm({1, 3, 150, 151}).over_channels(),
        layernorm({1, 600, 9, 11}).over_channels().type(f16).data(Data::large_mean).residual().sum().rstd(),
        layernorm({1, 24, 40, 41}).over_channels().layout(pack4(1)).in_place()}) {
    t.on_either_path(layer.max_binding_bytes(kRange).binding_alignment(256).expect_dispatches(2));
  }

  t.topic("alignment");
  for (const CaseBuilder& layer : {layernorm({5, 512}).layouts(range_shifted(4), range_shifted(20)),
                                   rmsnorm({5, 35}).type(f16).layouts(range_shifted(1), range_shifted(127)),
                                   layernorm({3, 5000})
                                       .layout(range_shifted(60))
                                       .runtime_weights({f32, range_shifted(4)}, {f16, range_shifted(9)})
                                       .split(),
                                   fwht({5, 128}).layouts(range_shifted(63), range_shifted(8))}) {
    t.on_either_path(layer.binding_alignment(256));
  }

  t.topic("four_bindings");
  for (const CaseBuilder& layer :
       {layernorm({5, 512}), layernorm({5, 512}).runtime_weights({f32}, {f32}), rmsnorm({5, 512}).residual(),
        layernorm({67, 33}).type(f16), groupnorm({2, 6, 32, 40}, 2).split(),
        fwht({2, 1 << 17}).type(f16).signs()}) {
    t.on_either_path(layer.max_bindings(4));
  }
}

void add_gpu_tuning(Table& t) {
  t.topic("tuning");
  for (const CaseBuilder& layer :
       {layernorm({1, 4096}), layernorm({32, 1024}).type(f16), layernorm({301, 96}).type(f16),
        rmsnorm({3, 4099}).type(bf16), layernorm({8, 4096}).layout(pack4(0)).type(f16).in_place(),
        groupnorm({1, 1280, 9, 9}, 32), fwht({32, 128}).type(f16), fwht({2, 8192})}) {
    t.on_both_paths(layer.tuning(BaseTuning::gpu).expect_dispatches(1, 1));
  }
  for (const CaseBuilder& layer :
       {layernorm({2, 32768}), groupnorm({1, 20, 64, 64}, 2).type(f16),
        groupnorm({1, 8, 256, 256}, 2).in_place(),
        instancenorm({1, 4, 270, 480}).layout(pack4(1)).type(f16).in_place(), fwht({2, 32768}).type(bf16)}) {
    t.on_either_path(layer.tuning(BaseTuning::gpu));
  }
  for (const CaseBuilder& layer :
       {layernorm({8, 4096}).layout(pack4(0)).type(f16).in_place(), rmsnorm({3, 1024}).type(f16).rotate(128),
        rmsnorm({4, 1024}).layout(pack4(0)).residual().sum().rotate(128), fwht({2, 4096}),
        layernorm({1, 640, 6, 6}).over_channels().type(f16)}) {
    t.on_either_path(layer.tuning(BaseTuning::phone).expect_dispatches(1, 1));
  }
  t.add(groupnorm({1, 20, 64, 64}, 2)
            .layout(pack4(1))
            .type(f16)
            .tuning(BaseTuning::phone)
            .expect("norm/apply"));
  t.on_either_path(layernorm({5, 512}).type(f16).tuning(BaseTuning::cautious, "paired_access=0"));
  t.on_either_path(layernorm({5, 512}).tuning(BaseTuning::cautious, "row_quads=1"));
}

void add_laps(Table& t) {
  t.topic("laps");
  for (const CaseBuilder& layer :
       {layernorm({3, 4099}).type(f16).in_place(), layernorm({3, 2600}).data(Data::large_mean).mean().rstd(),
        rmsnorm({8, 1001}).type(bf16).layout(pack4(0)).in_place(),
        layernorm({8, 1002}).type(f16).layout(pack4(0)).data(Data::large_mean),
        rmsnorm({3, 3001}).residual().sum(Place::residual).in_place().activation(Activation::silu),
        layernorm({3, 3001}).layout(stepped(2)).data(Data::infinity), layernorm({9, 301}).layout(fastest(0)),
        groupnorm({2, 6, 31, 41}, 2).type(f16).no_16bit_storage().in_place()}) {
    t.on_either_path(layer.looped());
    t.on_either_path(layer.looped(2));
  }
  t.add(layernorm({5, 4096}).no_shuffle().looped().expect_module("arithmetic"));
  // The loop's last turn is short, and an FWHT block spans all of a row's threads or some of them.
  t.on_both_paths(rmsnorm({3, 5 * 1024}).rotate(1024).in_place().looped());
  t.on_both_paths(layernorm({4, 11 * 128}).type(f16).layout(pack4(0)).residual().sum().rotate(128).looped());
  for (const CaseBuilder& layer :
       {layernorm({2, 20001}).data(Data::large_mean).in_place(), rmsnorm({2, 9 * 1024}).rotate(512),
        groupnorm({2, 12, 50, 51}, 2).type(f16).layout(pack4(1)), instancenorm({1, 2, 300, 301}).type(bf16),
        groupnorm({1, 50, 50, 12}, 4).channels_last().residual().sum(),
        rmsnorm({1, 3, 150, 151}).over_channels().max_binding_bytes(65536)}) {
    t.on_either_path(layer.split_in_laps());
  }
  t.on_both_paths(
      layernorm({37, 200}).data(Data::large_mean).tuning(BaseTuning::cautious, "rolled_rounds=1"));
  t.add(layernorm({1001, 3})
            .data(Data::large_mean)
            .tuning(BaseTuning::phone));  // Some rows take a third round.
  t.add(layernorm({5, 4096}).tuning(BaseTuning::cautious, "subgroup_ops=1").expect_module("arithmetic"));
  t.add(fwht({5, 128}).tuning(BaseTuning::cautious, "subgroup_ops=0").expect_module("shared"));
}

void add_general_kernels(Table& t) {
  t.topic("general");
  for (const CaseBuilder& norm : {groupnorm({3, 6, 701}, 2).type(f16).in_place(),
                                  groupnorm({2, 16, 7, 7}, 2).type(f16),  // Aligned groups, odd channels.
                                  instancenorm({3, 12, 130}).layout(pack4(1)).mean().rstd(),
                                  groupnorm({2, 6, 32, 40}, 2).in_place().single_read(),
                                  groupnorm({1, 50, 50, 12}, 4).channels_last().split()}) {
    t.on_both_paths(norm.general());
  }
  // NVIDIA's compiler moves a store to half of a 32-bit word as early as it can, which matters in place.
  t.add(instancenorm({8, 8, 4, 4, 2})
            .type(f16)
            .layout({.packed_axis = 2, .fastest_axis = 0})
            .in_place()
            .no_16bit_storage()
            .no_subgroups()
            .general());
  // With subgroup sums but no shuffles, a row has no general kernel.
  t.add(layernorm({3, 5000}).residual().sum().split().no_subgroups().general());
}

}  // namespace

void add_device_cases(Table& table) {
  add_features(table);
  add_small_workgroups(table);
  add_small_grids(table);
  add_small_bindings(table);
  add_gpu_tuning(table);
  add_laps(table);
  add_general_kernels(table);
}

}  // namespace vknorm::conformance
