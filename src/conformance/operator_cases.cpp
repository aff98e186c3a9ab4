// L2 norms, softmax, GRN, and the other forms of the usual norms.
#include "conformance/table.h"

namespace vknorm::conformance {
namespace {

/// A row of 5000 on each path that a long row has.
void add_long_rows(Table& t, const CaseBuilder& rows) {
  t.on_either_path(rows.split());
  t.on_either_path(rows.single_read());
  t.on_either_path(rows.looped());
}

void add_l2norm(Table& t) {
  t.topic("l2norm");
  t.on_both_paths(l2norm({5, 768}).rstd().whole());
  t.on_either_path(l2norm({67, 3}).without_weights());
  t.on_either_path(l2norm({2, 8, 6, 6}).over_channels().type(f16).with_bias());
  t.on_either_path(l2norm({8, 37}).layout(pack4(0)).type(bf16).eps_mode(EpsMode::inside).eps(2));
  t.on_either_path(l2norm({5, 768}).data(Data::tiny).eps(0.5F));  // The floor holds.
  for (const Data data : {Data::huge, Data::nan}) t.add(l2norm({5, 768}).data(data).rstd().whole());
  add_long_rows(t, l2norm({3, 5000}));
}

void add_softmax(Table& t) {
  t.topic("softmax");
  for (const Data data :
       {Data::noise, Data::large_mean, Data::huge, Data::nan, Data::infinity, Data::masked}) {
    t.on_both_paths(softmax({5, 768}).data(data).whole());
    t.add(logsoftmax({5, 768}).data(data).whole());
    t.add(softmax({3, 5000}).data(data).split());
  }
  t.add(softmax({5, 768}).no_shuffle().tuning(BaseTuning::cautious).general());
  t.add(softmax({4100, 12}).no_shuffle());
  t.on_either_path(softmax({4100, 3}).type(f16));
  t.on_either_path(softmax({5, 1}));
  t.on_either_path(softmax({3, 7, 49}).type(f16).scale(0.125F).broadcast("residual", {7, 49}));
  t.on_either_path(softmax({4, 6, 37}).layout(pack4(0)).type(bf16).scale(-2).residual());
  t.on_either_path(softmax({2, 19, 8, 6}).axis(1).in_place());
  t.on_either_path(logsoftmax({12, 5, 7}).axis(0).layout(pack4(0)).type(f16));
  t.on_either_path(softmax({5, 197}).batch_invariant());
  t.on_either_path(softmax({5, 197}).tuning(BaseTuning::gpu).general());
  add_long_rows(t, softmax({3, 5000}).data(Data::ramp));
  t.on_either_path(logsoftmax({2, 5001}).data(Data::masked).single_read_escape(0));
  t.add(softmax({1, 400000})
            .data(Data::ramp)
            .tuning(BaseTuning::cautious, "looped_quads=0,max_loads=2,tile_threads=32,tile_loads=1")
            .expect("norm/merge"));
  t.add(softmax({2, 151936}).data(Data::outlier).type(f16));
}

void add_grn(Table& t) {
  t.topic("grn");
  const auto pooled = [](const CaseBuilder& layer) {
    return layer.tuning(BaseTuning::cautious).expect("norm/pool").expect_dispatches(3, 3);
  };
  t.on_both_paths(pooled(grn({2, 12, 7, 7})));
  t.add(pooled(grn({2, 12, 7, 7}).no_shuffle().data(Data::huge)));
  t.add(pooled(grn({2, 12, 7, 7}).data(Data::nan)));
  t.on_either_path(pooled(grn({2, 7, 7, 24}).channels_last().type(f16).in_place()));
  t.on_either_path(grn({1, 8, 50, 60}).layout(pack4(1)).type(bf16).split().expect("norm/pool"));
  t.on_either_path(grn({2, 50, 60, 6})
                       .channels_last()
                       .residual()
                       .activation(Activation::gelu)
                       .split()
                       .expect("norm/pool"));
  t.on_either_path(pooled(grn({2, 1100, 1, 1}).without_weights().data(Data::tiny).eps(0.01F)));
  const CaseBuilder small = grn({2, 64, 8, 8}).tuning(BaseTuning::gpu).expect_dispatches(2, 2);
  t.on_both_paths(small);
  t.on_either_path(small.layout(pack4(1)).type(f16).in_place());
  t.on_either_path(small.general());
}

void add_divisors(Table& t) {
  t.topic("divisor");
  t.on_both_paths(layernorm({5, 35}).eps_mode(EpsMode::outside).eps(0.25F).set("correction").rstd());
  t.on_either_path(rmsnorm({5, 512}).eps_mode(EpsMode::floor).eps(1.2F).rstd());
  t.on_either_path(layernorm({5, 512}).eps_mode(EpsMode::floor).data(Data::nan));
  t.on_either_path(layernorm({2, 10, 3, 4}).over_channels().set("keep_mean").mean());
  t.on_either_path(groupnorm({2, 6, 2, 3}, 4).uneven_groups().set("correction").eps(0.5F));
  t.on_either_path(groupnorm({1, 50, 50, 7}, 2).channels_last().uneven_groups().set("correction"));
  t.on_either_path(groupnorm({1, 12, 50, 60}, 2).layout(pack4(1)).set("correction").eps(0.5F).split());
  t.on_either_path(instancenorm({2, 2, 60, 60}).data(Data::large_mean).set("keep_mean").single_read());
}

void add_statistics_apart(Table& t) {
  t.topic("statistics_only");
  t.on_both_paths(layernorm({2, 3, 96}).mean().rstd().statistics_only().whole());
  t.on_either_path(rmsnorm({3, 5000}).type(f16).residual().sum().rstd().statistics_only().split());
  t.on_either_path(groupnorm({2, 50, 60, 6}, 2).channels_last().mean().rstd().statistics_only().split());
  t.on_either_path(groupnorm({2, 6, 32, 40}, 2).mean().statistics_only().split().general());

  t.topic("given_statistics");
  const auto given = [](const CaseBuilder& norm) {
    return norm.given_statistics().expect("norm/given").expect_dispatches(1, 1);
  };
  t.on_both_paths(given(groupnorm({2, 6, 32, 40}, 2).activation(Activation::silu)));
  t.on_either_path(given(groupnorm({2, 12, 50, 60}, 2).layout(pack4(1)).type(f16).in_place()));
  t.on_either_path(given(groupnorm({2, 5, 7, 12}, 3).channels_last().data(Data::large_mean)));
  t.on_either_path(given(layernorm({8, 37}).layout(pack4(0)).set("keep_mean")));
  t.on_either_path(given(rmsnorm({3, 5000}).rotate(8)));
  t.on_either_path(instancenorm({2, 2, 61, 61}).given_statistics().tuning(BaseTuning::gpu).general());
}

}  // namespace

void add_operator_cases(Table& table) {
  add_l2norm(table);
  add_softmax(table);
  add_grn(table);
  add_divisors(table);
  add_statistics_apart(table);
}

}  // namespace vknorm::conformance
