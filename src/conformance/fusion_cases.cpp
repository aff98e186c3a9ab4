// The steps that a norm can fuse: each alone, and then as real models combine them.
#include "conformance/table.h"

namespace vknorm::conformance {
namespace {

void add_residuals(Table& t) {
  t.topic("residual");
  const CaseBuilder rows = rmsnorm({5, 512});
  t.on_both_paths(rows.residual().whole());
  t.on_both_paths(layernorm({5, 35}).residual().sum().whole());
  t.on_either_path(rows.type(f16).residual().sum({f32}));
  t.on_either_path(rows.type(bf16).residual({f32}).sum(Place::residual));
  t.on_either_path(rows.residual({f16}).sum({bf16}));
  t.on_either_path(rows.residual().sum(Place::input));
  t.on_either_path(rows.residual().in_place(Place::residual));
  t.on_either_path(rows.residual().sum(Place::input).in_place(Place::residual));
  t.on_either_path(rows.residual({f32, shifted(1)}).sum({f32, padded(0, 3)}));
  t.on_either_path(layernorm({8, 37}).layout(pack4(0)).type(f16).residual().sum());
  t.on_either_path(layernorm({8, 37}).residual({f32, pack4(0)}).sum({f16, fastest(0)}));
  t.on_either_path(layernorm({5, 4096}).data(Data::large_mean).residual().sum());
  t.on_either_path(groupnorm({2, 6, 5, 7}, 3).residual().sum());
  t.on_either_path(instancenorm({2, 4, 5, 7}).layout(pack4(1)).residual());

  // A split row is read twice. If the sum is stored in place, the second read must neither add the residual
  // again nor use the rounded sum.
  for (const CaseBuilder& wide : {layernorm({2, 5000}).residual().sum(Place::residual).in_place(),
                                  rmsnorm({2, 4099}).type(f16).residual().sum(Place::input)}) {
    t.on_either_path(wide.split());
    t.on_either_path(wide.single_read());
    t.on_either_path(wide.single_read_escape(0));
  }
}

void add_runtime_weights(Table& t) {
  t.topic("runtime_weights");
  const CaseBuilder rows = layernorm({5, 512});
  t.on_both_paths(rows.runtime_weights({f32}, {f32}));
  t.on_either_path(rows.runtime_weights({f16}, {bf16}));
  t.on_either_path(rows.type(f16).runtime_weights({bf16}, {f16}));
  t.on_either_path(rows.runtime_weights({f32, shifted(1)}, {f16, range_shifted(3)}));
  t.on_either_path(rows.runtime_weights({f32, stepped(2)}, {f32}));
  t.on_either_path(rows.without("weight").runtime_weights({}, {f16}));
  t.on_either_path(layernorm({5, 35}).type(bf16).runtime_weights({bf16}, {bf16}));
  t.on_either_path(layernorm({3, 5, 7}).axis(1).runtime_weights({f32}, {f16}));
  t.on_either_path(groupnorm({2, 6, 5, 7}, 3).runtime_weights({f16, shifted(1)}, {bf16}));
  t.on_either_path(instancenorm({1, 4, 50, 50}).layout(pack4(1)).runtime_weights({bf16}, {f32}).split());

  t.topic("weight_offset");
  t.on_both_paths(rmsnorm({5, 512}).weight_offset(1));
  t.on_either_path(rmsnorm({5, 35}).without_weights().weight_offset(0.5F));
  t.on_either_path(groupnorm({2, 6, 5, 7}, 3).weight_offset(-2));
}

void add_statistics(Table& t) {
  t.topic("statistics");
  t.on_both_paths(layernorm({2, 3, 96}).mean().rstd());
  t.on_either_path(layernorm({2, 3, 5, 7}).axis(2).type(f16).mean(shifted(1)));
  t.on_either_path(layernorm({8, 37}).layout(pack4(0)).mean(stepped(2)).rstd(range_shifted(3)));
  t.on_either_path(rmsnorm({67, 128}).rstd());
  t.add(layernorm({96}).mean().rstd());  // Scalars.
  t.on_either_path(layernorm({3, 5000}).data(Data::large_mean).mean().rstd().split());
  t.on_either_path(groupnorm({2, 6, 32, 40}, 2).mean().rstd().single_read());
  t.on_either_path(groupnorm({2, 6, 2, 3}, 4).uneven_groups().mean().rstd());
  t.on_either_path(groupnorm({2, 24, 3, 5}, 12).layout(pack4(1)).mean().rstd());
  t.on_either_path(instancenorm({2, 8, 5, 7}).layout(pack4(1)).mean().rstd());
  t.on_either_path(groupnorm({2, 5, 7, 12}, 3).channels_last().mean().rstd());
  t.on_either_path(layernorm({2, 10, 3, 4}).over_channels().mean().rstd());
  for (const Data data : {Data::huge, Data::tiny, Data::nan, Data::infinity}) {
    t.on_either_path(layernorm({2, 3, 96}).data(data).mean().rstd());
    t.on_either_path(rmsnorm({67, 128}).data(data).rstd());
    t.on_either_path(layernorm({3, 5000}).data(data).mean().rstd().split());
  }
}

void add_activations(Table& t) {
  t.topic("activation");
  for (const Activation kind :
       {Activation::silu, Activation::gelu, Activation::gelu_tanh, Activation::relu}) {
    t.on_both_paths(layernorm({5, 4096}).activation(kind).whole());
    // The outlier comes out near +-100, where a careless exp or tanh overflows.
    t.on_either_path(instancenorm({1, 2, 100, 100}).data(Data::outlier).activation(kind).split());
    t.on_either_path(
        instancenorm({1, 2, 100, 100}).data(Data::outlier).weight_offset(-2).activation(kind).split());
    t.on_either_path(rmsnorm({8, 37}).layout(pack4(0)).type(f16).activation(kind));
  }
}

void add_modulation(Table& t) {
  t.topic("modulation");
  const CaseBuilder tokens = layernorm({2, 5, 96});
  t.on_both_paths(tokens.mod_scale({2, 1, 96}).mod_shift({2, 1, 96}).whole());
  t.on_both_paths(tokens.mod_scale({2, 5, 96}).mod_shift({2, 5, 96}).whole());
  t.on_either_path(tokens.mod_scale({96}));
  t.on_either_path(tokens.mod_shift({5, 96}, {f16}));
  t.on_either_path(tokens.mod_scale({2, 5, 1}).mod_shift({1}));
  t.on_either_path(
      tokens.mod_scale({2, 1, 96}, {bf16, shifted(1)}).mod_shift({2, 5, 96}, {f16, padded(1, 3)}));
  t.on_either_path(rmsnorm({2, 4, 35}).layout(pack4(1)).mod_scale({2, 1, 35}).mod_shift({2, 4, 35}));
  t.on_either_path(rmsnorm({2, 2, 5000}).mod_scale({2, 1, 5000}).mod_shift({2, 1, 5000}).split());
  t.on_either_path(groupnorm({2, 6, 5, 7}, 3).mod_scale({2, 6, 1, 1}).mod_shift({2, 6, 1, 1}));
  t.on_either_path(instancenorm({2, 3, 5, 7}).mod_scale({2, 3, 5, 7}).mod_shift({2, 1, 5, 7}));
}

void add_channel_orders(Table& t) {
  t.topic("channels_last");
  t.on_both_paths(groupnorm({2, 5, 7, 32}, 4).channels_last());
  t.on_both_paths(instancenorm({2, 5, 7, 8}).channels_last());
  t.on_either_path(groupnorm({2, 5, 7, 30}, 3).channels_last().type(f16).in_place());
  t.on_either_path(groupnorm({2, 35, 8}, 4).channels_last().type(bf16));
  t.on_either_path(instancenorm({2, 5, 7, 3}).channels_last().type(f16));
  t.on_either_path(groupnorm({2, 5, 7, 10}, 4).channels_last().uneven_groups());
  t.on_either_path(groupnorm({2, 5, 7, 12}, 3).channels_last().layouts(padded(2, 4), shifted(1)));
  t.on_either_path(groupnorm({3, 12}, 3).channels_last());
  t.on_both_paths(groupnorm({2, 30, 30, 16}, 4).channels_last().data(Data::large_mean).split());
  t.on_either_path(groupnorm({1, 20, 20, 40}, 4).channels_last().type(f16).in_place().split());
  t.on_either_path(instancenorm({2, 50, 50, 6}).channels_last().data(Data::nan).split());
  t.on_either_path(groupnorm({1, 30, 30, 16}, 2).channels_last().in_place().single_read());
  t.on_either_path(instancenorm({1, 50, 50, 4}).channels_last().in_place().single_read_escape(0));

  // Where one vector holds channels of several groups, each long channel is summed by itself, and the sums
  // are then merged by group.
  t.topic("channel_rows");
  t.on_both_paths(groupnorm({2, 64, 65, 20}, 2).channels_last().mean().rstd());
  t.on_both_paths(groupnorm({2, 20, 64, 65}, 2).layout(pack4(1)).type(f16).in_place());
  t.on_either_path(groupnorm({1, 64, 65, 23}, 3).channels_last().uneven_groups().data(Data::large_mean));
  t.on_either_path(groupnorm({1, 12, 100, 100}, 2).layout(pack4(1)).in_place().single_read());
  t.on_either_path(groupnorm({1, 12, 100, 100}, 4).layout(pack4(1)).in_place().single_read_escape(0));

  // Input and output are packed along different axes, as where ncnn's Permute is fused with a norm.
  t.topic("transposed");
  for (const DType type : {f32, f16, bf16})
    t.on_both_paths(groupnorm({2, 16, 8, 12}, 2).layouts(pack4(1), pack4(3)).type(type).residual().sum());
  t.on_either_path(layernorm({2, 24, 8, 6}).over_channels().layouts(pack4(1), pack4(2)));
  t.on_either_path(layernorm({2, 24, 8, 6}).over_channels().layouts(pack4(2), pack4(1)).type(f16));
  t.on_either_path(grn({1, 24, 8, 12}).layouts(pack4(2), pack4(3)).tuning(BaseTuning::gpu));

  t.topic("over_channels");
  t.add(layernorm({1, 8, 257, 257}).over_channels().type(f16).tuning(BaseTuning::gpu));
  t.on_both_paths(layernorm({2, 96, 8, 8}).over_channels().expect_dispatches(1, 1));
  t.on_both_paths(rmsnorm({2, 33, 5, 7}).over_channels().expect_dispatches(1, 1));
  t.on_either_path(layernorm({2, 96, 7, 7}).over_channels().layout(padded_pack4(1, 4)).type(f16).in_place());
  t.on_either_path(layernorm({1, 6, 7, 7}).over_channels().layout(padded(1, 3)).in_place());
  t.on_either_path(layernorm({2, 768, 12}).over_channels().data(Data::large_mean));
  t.on_either_path(layernorm({3, 20}).over_channels().type(bf16));
  t.on_either_path(layernorm({1, 3000, 2, 2}).over_channels().split());
}

void add_rotation(Table& t) {
  t.topic("rotate");
  for (const int64_t block : {2, 64, 512}) t.on_both_paths(rmsnorm({5, 512}).rotate(block).whole());
  t.on_either_path(rmsnorm({5, 35}).rotate(1));
  t.on_either_path(rmsnorm({5, 6}).rotate(2));
  t.on_both_paths(rmsnorm({5, 862}).rotate(2).tuning(BaseTuning::cautious, "row_quads=8"));
  t.on_either_path(layernorm({5, 192}).rotate(64).type(f16).in_place());
  t.on_either_path(layernorm({3, 1280}).rotate(256).layouts(shifted(1), padded(0, 3)));
  t.on_either_path(rmsnorm({8, 128}).rotate(128).layout(pack4(0)));
  t.on_either_path(layernorm({2, 5, 64}).mod_scale({2, 1, 64}).activation(Activation::silu).rotate(32));
  t.on_either_path(rmsnorm({2, 14336}).rotate(128).type(bf16));
  t.add(rmsnorm({5, 512}).rotate(512).no_shuffle());
}

void add_batch_invariance(Table& t) {
  t.topic("batch_invariant");
  t.on_both_paths(rmsnorm({3, 4096}).batch_invariant());
  t.on_either_path(layernorm({9, 35}).type(f16).batch_invariant());
  t.on_either_path(groupnorm({2, 4, 100, 100}, 2).batch_invariant());
}

void add_models(Table& t) {
  t.topic("llama");
  t.on_both_paths(rmsnorm({3, 4096})
                      .type(f16)
                      .residual()
                      .sum(Place::residual)
                      .in_place()
                      .runtime_weights({f16}, {})
                      .tuning(BaseTuning::cautious));
  t.topic("gemma");
  t.on_both_paths(rmsnorm({3, 2304})
                      .type(bf16)
                      .eps(1e-6F)
                      .residual({f32})
                      .sum({f32})
                      .runtime_weights({bf16}, {})
                      .weight_offset(1)
                      .whole());
  t.topic("rotated_llm");
  t.on_both_paths(rmsnorm({1, 4096}).type(f16).residual().sum().rotate(4096).whole());
  t.on_both_paths(
      rmsnorm({1, 4096}).residual().sum().rotate(4096).tuning(BaseTuning::gpu).expect_dispatches(1, 1));
  t.topic("bert_training");
  t.on_both_paths(layernorm({2, 7, 768})
                      .type(f16)
                      .eps(1e-12F)
                      .residual()
                      .sum()
                      .runtime_weights({f32}, {f32})
                      .mean()
                      .rstd()
                      .whole());
  t.topic("dit");  // Scale and shift are two of the six chunks that one projection makes.
  t.on_both_paths(layernorm({2, 9, 1152})
                      .type(bf16)
                      .without_weights()
                      .residual()
                      .sum()
                      .mod_scale({2, 1, 1152}, {bf16, padded(0, 5760)})
                      .mod_shift({2, 1, 1152}, {bf16, padded(0, 5760)})
                      .whole());
  t.topic("unet");
  t.on_both_paths(groupnorm({2, 320, 8, 8}, 32).type(f16).activation(Activation::silu).whole());
  t.on_either_path(groupnorm({2, 16, 16, 320}, 32).channels_last().type(f16).activation(Activation::silu));
  t.on_either_path(groupnorm({2, 128, 8, 8}, 32)
                       .mod_scale({2, 128, 1, 1})
                       .mod_shift({2, 128, 1, 1})
                       .activation(Activation::silu));
  t.topic("vae");
  t.on_both_paths(groupnorm({1, 16, 64, 64}, 4)
                      .layout(pack4(1))
                      .type(f16)
                      .in_place()
                      .activation(Activation::silu)
                      .single_read());
  t.topic("style");
  t.on_both_paths(
      instancenorm({1, 8, 60, 80}).layout(pack4(1)).in_place().activation(Activation::relu).split());
  t.topic("convnext");
  t.on_both_paths(layernorm({2, 96, 14, 14}).over_channels().eps(1e-6F).type(f16).residual());
  t.topic("many_strides");  // More than the push constants hold.
  t.on_either_path(layernorm({3, 4, 5, 6})
                       .axis(2)
                       .layouts(padded(0, 1), padded(1, 2))
                       .residual({f16, padded(2, 1)})
                       .sum({f32, stepped(2)})
                       .mod_scale({3, 4, 5, 6}, {f32, fastest(1)})
                       .mod_shift({3, 4, 5, 6}, {bf16, stepped(3)})
                       .mean(stepped(2))
                       .rstd(stepped(3)));
  t.topic("everything");
  t.on_both_paths(layernorm({2, 3, 256})
                      .types(f16, bf16)
                      .residual({bf16})
                      .sum({f32})
                      .runtime_weights({f16}, {bf16})
                      .weight_offset(1)
                      .mod_scale({2, 1, 256})
                      .mod_shift({2, 3, 256}, {f16})
                      .activation(Activation::gelu)
                      .rotate(64)
                      .mean()
                      .rstd()
                      .batch_invariant()
                      .whole());
}

}  // namespace

void add_fusion_cases(Table& table) {
  add_residuals(table);
  add_runtime_weights(table);
  add_statistics(table);
  add_activations(table);
  add_modulation(table);
  add_channel_orders(table);
  add_rotation(table);
  add_batch_invariance(table);
  add_models(table);
}

}  // namespace vknorm::conformance
