// The four norms without fusion: sizes, types, layouts, strategies and awkward values.
#include "conformance/table.h"

namespace vknorm::conformance {
namespace {

void add_widths(Table& t) {
  t.topic("widths");
  for (const int64_t width : {1, 3, 33, 96, 768, 4096}) t.on_both_paths(layernorm({5, width}).whole());
  for (const int64_t width : {1, 2, 128, 1001}) t.on_both_paths(rmsnorm({67, width}).whole());
  t.on_both_paths(layernorm({3, 4099}));
  t.on_both_paths(rmsnorm({3, 4099}).type(f16));
  t.on_both_paths(layernorm({2, 1000000}));
  t.on_either_path(rmsnorm({1, 1000003}).type(bf16));
  t.on_either_path(layernorm({7}));

  // Rows so short that a thread takes four. The tensors end in the middle of a quad, of a thread's rows, and
  // of a workgroup.
  t.topic("tiny");
  t.on_either_path(layernorm({1001, 3}).data(Data::large_mean).in_place());
  t.on_either_path(rmsnorm({515, 6}).types(f16, f32));
  t.on_either_path(layernorm({258, 7}).type(bf16).no_16bit_storage().max_binding_bytes(1024));
  t.on_either_path(layernorm({67, 13}).types(f32, f16).tuning(BaseTuning::gpu));
  t.on_either_path(layernorm({9, 17}).type(f16));
}

void add_axes(Table& t) {
  t.topic("axes");
  t.on_either_path(layernorm({2, 3, 5, 8}));
  t.on_either_path(layernorm({2, 3, 5, 8}).axis(-2));
  t.on_either_path(rmsnorm({2, 3, 5, 7}).axis(1));
  t.on_either_path(layernorm({3, 5, 7}).axis(0));
  t.on_either_path(layernorm({2, 1, 2, 3, 2, 1, 3, 4}).axis(5));
  t.on_either_path(layernorm({2, 3, 5, 7}).axis(1).layout(padded(1, 1)));
  t.on_either_path(rmsnorm({2, 3, 40, 50}).axis(1).layout(padded(1, 4)).split());
}

void add_groups(Table& t) {
  t.topic("groups");
  t.on_both_paths(groupnorm({2, 32, 8, 8}, 8).whole());
  t.on_both_paths(groupnorm({2, 30, 9, 9}, 3).whole());
  t.on_both_paths(instancenorm({2, 5, 16, 16}).whole());
  t.on_both_paths(instancenorm({3, 5, 7}).whole());
  t.on_either_path(groupnorm({3, 24}, 4));
  t.on_either_path(groupnorm({2, 6, 3, 4, 5}, 1));
  t.on_either_path(groupnorm({2, 6, 10}, 6));
  t.on_either_path(instancenorm({2, 3, 1, 1}));
  t.on_either_path(groupnorm({1, 320, 64, 64}, 32).type(f16));
  t.on_either_path(instancenorm({1, 2, 1080, 960}));

  t.topic("uneven");
  t.on_both_paths(groupnorm({2, 10, 4, 4}, 4).uneven_groups());
  t.on_either_path(groupnorm({2, 6, 2, 3}, 4).uneven_groups());  // The fourth group is empty.
  t.on_either_path(groupnorm({2, 8, 5}, 4).uneven_groups());
  t.on_either_path(groupnorm({2, 20, 3, 3}, 3).uneven_groups().layout(pack4(1)).type(f16).in_place());
  t.on_either_path(groupnorm({2, 7, 5, 5}, 3).uneven_groups().layout(padded(1, 3)));
  t.on_both_paths(groupnorm({2, 7, 30, 31}, 3).uneven_groups().split());
  t.on_either_path(groupnorm({2, 7, 30, 32}, 3).uneven_groups().single_read());
}

void add_weights(Table& t) {
  t.topic("weights");
  for (const CaseBuilder& norm : {rmsnorm({4, 96}), groupnorm({2, 6, 5, 4}, 3)}) {
    t.on_either_path(norm.without_weights());
    t.on_either_path(norm.without("bias"));
    t.on_either_path(norm.without("weight").with_bias());
  }
  t.on_either_path(rmsnorm({4, 96}).with_bias());
  t.on_either_path(instancenorm({2, 3, 50, 50}).without_weights().split());
}

void add_types(Table& t) {
  t.topic("types");
  for (const DType input : kTypes) {
    for (const DType output : kTypes) {
      t.on_either_path(layernorm({5, 512}).types(input, output));
      t.on_either_path(rmsnorm({5, 35}).types(input, output));
      t.on_either_path(groupnorm({1, 4, 40, 30}, 2).types(input, output).split());
    }
  }
  t.on_either_path(instancenorm({2, 3, 9, 9}).type(f16).in_place());
  t.on_either_path(layernorm({5, 516}).type(bf16).in_place());
}

void add_row_layouts(Table& t) {
  t.topic("layouts");
  const CaseBuilder rows = layernorm({12, 136});
  for (const Layout& layout : {shifted(1), range_shifted(3), padded(0, 8), padded(0, 3), stepped(3),
                               fastest(0), pack4(0), padded_pack4(0, 4), pack4(1)}) {
    t.on_either_path(rows.layout(layout));
    t.on_either_path(rows.layout(layout).type(f16).in_place());
    t.on_either_path(rmsnorm({8, 37}).layout(layout == pack4(1) ? shifted(2) : layout).type(bf16));
  }
  t.on_both_paths(rows.in_place());
  t.on_either_path(rows.layouts(shifted(1), shifted(2)));
  t.on_either_path(rows.layouts(range_shifted(2), shifted(3)).types(f16, f32));
  t.on_either_path(rows.layouts(kDense, padded(0, 5)).types(f32, f16));
  t.on_either_path(rows.layouts(pack4(0), kDense));
  t.on_either_path(rows.layouts(kDense, pack4(0)).type(f16));
  t.on_either_path(rows.layouts(fastest(0), kDense));
  t.on_either_path(rows.layouts(stepped(2), fastest(0)).type(bf16));
  t.on_either_path(rows.layout({.packed_axis = 0, .offset = 1}));

  // ncnn's blobs: channels padded to 16 bytes, packed or not, normalized over one to three axes.
  t.on_both_paths(layernorm({8, 3, 7}).layout(padded_pack4(0, 4)).type(f16).in_place());
  t.on_either_path(layernorm({3, 3, 7}).layout(padded(0, 3)).in_place());
  t.on_either_path(rmsnorm({8, 3, 7}).axis(1).layout(pack4(0)).in_place());
  t.on_either_path(layernorm({2, 8, 3, 5, 6}).axis(3).layout(padded_pack4(1, 8)).in_place());
  t.on_both_paths(layernorm({4, 4099}).layout(pack4(0)).in_place());
  t.on_either_path(rmsnorm({2, 3, 4, 64}).layouts(padded(1, 64), padded(2, 8)));  // Heads of a fused QKV.
}

void add_channel_layouts(Table& t) {
  t.topic("layouts");
  for (const Layout& layout :
       {shifted(3), padded(1, 1), padded(2, 2), stepped(2), fastest(1), pack4(1), padded_pack4(1, 4)}) {
    t.on_either_path(groupnorm({2, 16, 5, 7}, 2).layout(layout));
    t.on_either_path(instancenorm({2, 4, 5, 7}).layout(layout).type(f16).in_place());
    t.on_either_path(groupnorm({2, 8, 25, 23}, 2).layout(layout).in_place().split());
  }
  for (const int64_t groups : {12, 8, 4}) {  // Groups of 2, 3 and 6 channels, which split the packs.
    t.on_both_paths(groupnorm({2, 24, 3, 5}, groups).layout(pack4(1)).in_place());
  }
  t.on_either_path(groupnorm({1, 20, 16, 16}, 2).layout(pack4(1)).type(f16).in_place().split());
  t.on_either_path(groupnorm({1, 8, 40, 40}, 4).layout(pack4(1)).type(bf16).in_place().split());
  t.on_either_path(instancenorm({2, 8, 50, 50}).layout(pack4(1)).in_place().split());
  t.on_either_path(groupnorm({2, 16, 5, 7}, 2).layouts(pack4(1), padded(1, 1)));
  t.on_either_path(groupnorm({2, 16, 5, 7}, 4).layouts(kDense, pack4(1)).types(f32, f16));
  t.on_either_path(instancenorm({2, 4, 5, 7}).layouts(kDense, fastest(1)));
  t.on_either_path(groupnorm({2, 12}, 4).layout(pack4(1)));
}

void add_strategies(Table& t) {
  t.topic("strategies");
  for (const CaseBuilder& norm : {layernorm({3, 5000}), rmsnorm({2, 4099}).type(f16),
                                  groupnorm({2, 6, 32, 40}, 2).in_place(), instancenorm({2, 3, 51, 53})}) {
    t.on_both_paths(norm.split());
    t.on_both_paths(norm.single_read());
    t.on_either_path(norm.single_read_escape(0));
  }
  t.on_either_path(groupnorm({2, 6, 32, 40}, 2).in_place().single_read_escape(1));
  t.on_either_path(groupnorm({1, 16, 24, 24}, 2).layout(pack4(1)).type(f16).in_place().single_read());
  t.on_either_path(instancenorm({1, 8, 50, 50}).layout(pack4(1)).in_place().single_read_escape(0));
  t.on_either_path(groupnorm({1, 12, 30, 30}, 4).layout(pack4(1)).in_place().single_read_escape(1));
  t.on_either_path(groupnorm({2, 6, 31, 33}, 2).layout(padded(1, 1)).single_read());
  t.on_both_paths(groupnorm({1, 12, 2801}, 4)
                      .layout(pack4(1))
                      .in_place()
                      .tuning(BaseTuning::gpu, "single_read_polls=0")
                      .expect("norm/clear"));
  // With channels last, a group whose channels fill whole memory sectors is planned as a row of its own.
  t.add(groupnorm({2, 16, 2551}, 2)
            .layout(fastest(1))
            .in_place()
            .tuning(BaseTuning::gpu)
            .expect("norm/single-read"));
  t.add(groupnorm({2, 6, 2801}, 1).layout(fastest(1)).type(f16).data(Data::large_mean).single_read_escape(0));
  t.on_both_paths(instancenorm({1, 2, 1024, 1024}).split().expect("norm/merge"));
  for (const DType type : {f32, f16}) {
    t.on_either_path(
        groupnorm({2, 4, 100, 100}, 2)
            .type(type)
            .in_place()
            .tuning(BaseTuning::cautious,
                    "looped_quads=0,max_team_threads=256,tile_loads=2,cached_kib=4,single_read_tiles=32")
            .expect("norm/single-read"));
  }
}

void add_values(Table& t) {
  t.topic("values");
  for (const Data data :
       {Data::large_mean, Data::outlier, Data::huge, Data::tiny, Data::nan, Data::infinity}) {
    t.on_both_paths(layernorm({5, 33}).data(data).whole());
    t.on_both_paths(layernorm({5, 4096}).data(data).whole());
    t.on_both_paths(rmsnorm({67, 128}).data(data).whole());
    t.on_both_paths(layernorm({3, 5000}).data(data).split());
    t.on_both_paths(instancenorm({2, 3, 51, 53}).data(data).single_read());
    t.on_both_paths(groupnorm({2, 24, 3, 5}, 8).data(data).layout(pack4(1)).in_place());
  }
  t.on_both_paths(layernorm({2, 1000000}).data(Data::large_mean));
  t.on_both_paths(layernorm({2, 1000000}).data(Data::huge));
  t.on_either_path(layernorm({5, 512}).type(bf16).data(Data::huge));
  t.on_either_path(layernorm({5, 512}).type(f16).data(Data::tiny).eps(1e-12F));
  t.on_either_path(rmsnorm({5, 35}).type(f16).data(Data::nan));
  t.on_either_path(layernorm({12, 136}).layout(pack4(0)).data(Data::infinity));
}

}  // namespace

void add_norm_cases(Table& table) {
  add_widths(table);
  add_axes(table);
  add_groups(table);
  add_weights(table);
  add_types(table);
  add_row_layouts(table);
  add_channel_layouts(table);
  add_strategies(table);
  add_values(table);
}

}  // namespace vknorm::conformance
