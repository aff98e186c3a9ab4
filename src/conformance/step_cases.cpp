// Gates, added tensors, rotary embeddings and quantization: alone, and as real models combine them.
#include "conformance/table.h"

namespace vknorm::conformance {
namespace {

CaseBuilder in_one_dispatch(const CaseBuilder& layer) {
  return layer.tuning(BaseTuning::gpu).expect_dispatches(1, 1);
}

void add_elementwise(Table& t) {
  t.topic("gate");
  const CaseBuilder tokens = layernorm({2, 5, 96});
  t.on_both_paths(
      in_one_dispatch(tokens.broadcast("gate", {2, 1, 96}).residual().sum().mod_scale({2, 1, 96})));
  t.on_either_path(in_one_dispatch(rmsnorm({8, 37}).layout(pack4(0)).type(f16).broadcast("gate", {37})));
  t.on_either_path(
      layernorm({3, 5000}).data(Data::large_mean).broadcast("gate", {1}).residual().sum().split());
  t.on_either_path(tokens.mod_scale({96}).set("mod_offset", 0));

  t.topic("broadcast_residual");
  const CaseBuilder timed = groupnorm({2, 8, 32, 40}, 2).broadcast("residual", {2, 8, 1, 1});
  t.on_either_path(timed.activation(Activation::silu).single_read());
  t.on_either_path(timed.layout(pack4(1)).type(f16).split());

  t.topic("add_after");
  const CaseBuilder leaky = instancenorm({1, 4, 9, 9}).activation(Activation::leaky_relu);
  t.on_both_paths(in_one_dispatch(leaky.set("slope", 0.2).broadcast("add_after", {1, 4, 9, 9})));
  t.on_either_path(leaky.type(f16).broadcast("add_after", {4, 1, 1}));
  t.on_either_path(tokens.broadcast("add_after", {2, 5, 96}).in_place(Place::add_after));
}

void add_rope(Table& t) {
  t.topic("rope");
  const CaseBuilder heads = rmsnorm({5, 4, 128});
  t.on_both_paths(in_one_dispatch(heads.rope({5, 1, 64}).in_place()));
  t.on_both_paths(in_one_dispatch(heads.rope({5, 1, 64}).set("rope_interleaved").type(f16)));
  t.on_either_path(in_one_dispatch(heads.rope({5, 1, 128}, {f16}).layouts(kDense, fastest(0))));
  t.on_both_paths(in_one_dispatch(heads.axis(1).rope({64})));
  t.on_both_paths(in_one_dispatch(heads.layout(pack4(1)).rope({5, 1, 64}).set("rope_interleaved")));
  t.on_either_path(in_one_dispatch(heads.layout(pack4(1)).type(bf16).rope({5, 1, 64}, {bf16})));
  t.on_both_paths(in_one_dispatch(layernorm({7, 96}).rope({7, 48}).rotate(32)));
  t.on_both_paths(in_one_dispatch(rmsnorm({5, 4, 80}).type(f16).rope({5, 1, 40}).in_place()));
  t.on_either_path(in_one_dispatch(layernorm({12, 96}).layout(pack4(0)).rope({12, 96})));
  t.on_either_path(in_one_dispatch(rmsnorm({3, 7, 10}).rope({7, 5})));
  t.on_either_path(rmsnorm({2, 80, 64}).axis(1).rope({80, 32}).split());
  t.on_either_path(heads.rope({5, 1, 64}).tuning(BaseTuning::phone));
}

void add_quantization(Table& t) {
  t.topic("quantize");
  const CaseBuilder rows = rmsnorm({5, 4096});
  t.on_both_paths(in_one_dispatch(rows.type(f16).residual().sum().rotate(128).quantize()));
  t.on_both_paths(in_one_dispatch(rows.quantize(32)));
  t.add(in_one_dispatch(rows.quantize().no_shuffle()));
  t.on_either_path(in_one_dispatch(rows.data(Data::nan).quantize(32)));
  t.on_either_path(in_one_dispatch(layernorm({9, 768}).activation(Activation::gelu).quantize(96)));
  t.on_either_path(in_one_dispatch(layernorm({8, 37}).layout(pack4(0)).quantize()));
  t.on_either_path(in_one_dispatch(layernorm({7, 35}).quantize(5).layouts(kDense, shifted(1))));
  t.on_either_path(in_one_dispatch(rmsnorm({5, 4, 128}).rope({5, 1, 64}).rotate(128).quantize()));
  t.on_either_path(in_one_dispatch(groupnorm({2, 6, 5, 16}, 3).quantize()));
  t.on_both_paths(in_one_dispatch(fwht({5, 4096}).type(bf16).signs().quantize()));
  t.on_either_path(in_one_dispatch(fwht({5, 384}).block(128).quantize(64)));
  t.on_either_path(rows.rotate(128).quantize().tuning(BaseTuning::phone));
  t.on_either_path(rmsnorm({2, 5120}).quantize(128).split());

  t.add(in_one_dispatch(fwht({5, 256}).data(Data::tiny).quantize()));

  t.topic("quantize_apart");
  t.on_both_paths(fwht({5, 384}).order(12).quantize().expect_dispatches(2, 2));
  t.add(fwht({3, 256}).signs().inverse().quantize(64).no_shuffle().expect_dispatches(2, 2));
  t.on_either_path(layernorm({2, 5001}).quantize().split());
  t.on_either_path(layernorm({2, 8, 3, 6}).over_channels().layout(pack4(1)).quantize(3));
  t.on_either_path(grn({2, 5, 5, 16}).channels_last().data(Data::infinity).quantize());
}

}  // namespace

void add_step_cases(Table& table) {
  add_elementwise(table);
  add_rope(table);
  add_quantization(table);
}

}  // namespace vknorm::conformance
