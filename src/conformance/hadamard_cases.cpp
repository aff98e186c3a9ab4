#include <algorithm>

#include "conformance/table.h"

namespace vknorm::conformance {
namespace {

constexpr int64_t kManyPasses = int64_t{1} << 17;  // More than any workgroup holds.

void add_sizes(Table& t) {
  t.topic("sizes");
  for (int64_t size = 1; size <= kMaxHadamardSize; size *= 2) {
    const CaseBuilder rows = fwht({std::clamp<int64_t>(kManyPasses / size, 1, 5), size});
    if (size <= kManyPasses) {
      t.on_both_paths(rows);
    } else {
      t.on_either_path(rows);
    }
  }

  t.topic("strategies");
  t.on_both_paths(fwht({300, 4}).tuning(BaseTuning::cautious).expect("hadamard/registers"));
  t.add(fwht({9, 64}).tuning(BaseTuning::cautious).expect("hadamard/shuffle").expect_dispatches(1, 1));
  t.add(fwht({9, 64}).tuning(BaseTuning::cautious).no_shuffle().expect("hadamard/shared"));
  t.add(fwht({9, 64}).tuning(BaseTuning::cautious, "hadamard_shuffles=0").expect("hadamard/shared"));
  t.on_both_paths(
      fwht({3, 4096}).tuning(BaseTuning::cautious).expect("hadamard/shared").expect_dispatches(1, 1));
  t.on_both_paths(fwht({2, 1 << 18}).tuning(BaseTuning::cautious).in_place().expect_dispatches(2));
}

void add_types_and_layouts(Table& t) {
  t.topic("types");
  for (const DType input : kTypes) {
    for (const DType output : kTypes) t.on_either_path(fwht({3, 512}).types(input, output));
  }
  for (const int64_t size : {1, 2, 4}) t.on_either_path(fwht({7, size}).type(f16));
  t.on_either_path(fwht({2, kManyPasses}).type(f16).in_place());  // Between passes the values are fp32.
  t.on_either_path(fwht({2, kManyPasses}).types(f16, f32));
  t.on_either_path(fwht({2, kManyPasses}).types(f32, bf16));

  t.topic("layouts");
  for (const Layout& layout : {shifted(1), range_shifted(3), padded(0, 8), padded(0, 3), stepped(3),
                               fastest(0), pack4(0), pack4(1)}) {
    t.on_either_path(fwht({12, 128}).layout(layout));
    t.on_either_path(fwht({4, 2048}).layout(layout).type(f16).in_place());
  }
  t.on_both_paths(fwht({8, 3, 2}).layout(padded_pack4(0, 4)).in_place());
  t.on_either_path(fwht({2, 3, 5, 32}).layouts(padded(1, 4), padded(2, 1)));
  t.on_either_path(fwht({12, 128}).layouts(pack4(0), kDense));
  t.on_either_path(fwht({12, 128}).layouts(shifted(2), pack4(0)).types(bf16, f32));
  t.on_either_path(fwht({4, kManyPasses}).layout(pack4(0)).in_place());
  t.on_either_path(fwht({2, kManyPasses}).layouts(shifted(1), padded(0, 3)).type(f16));
  t.on_either_path(fwht({3, 64}).layout(padded_pack4(1, 4)));
  t.on_either_path(fwht({64}));

  t.topic("values");
  for (const Data data : {Data::outlier, Data::huge, Data::nan, Data::infinity}) {
    t.on_both_paths(fwht({9, 64}).data(data));
    t.on_both_paths(fwht({3, 4096}).data(data));
  }
  t.on_both_paths(fwht({1, 2 * kManyPasses}).data(Data::large_mean));
}

void add_orders(Table& t) {
  t.topic("orders");
  for (const int order : {12, 20, 28, 40}) {
    t.on_either_path(fwht({5, order}).order(order));
    t.on_both_paths(fwht({3, int64_t{order} * 32}).order(order));  // 384 and 1280 among them.
    t.on_either_path(fwht({3, int64_t{order} * 2}).order(order).signs().inverse().type(f16));
  }
  for (const CaseBuilder& held :
       {fwht({37, 384}).order(12).signs().in_place(), fwht({5, 1280}).order(20).type(f16).signs().inverse(),
        fwht({3, 14336}).order(28).type(bf16),
        fwht({12, 448}).order(28).layout(pack4(0)).type(f16).in_place(),
        fwht({3, 768}).order(12).layouts(shifted(1), padded(0, 3)),
        fwht({3, 1920}).block(640).order(20).signs()}) {
    t.add(held.tuning(BaseTuning::gpu));
  }
  t.on_either_path(fwht({3, 1280}).order(20).type(bf16));
  t.on_both_paths(fwht({2, 3584}).order(28).type(f16).signs());
  t.on_both_paths(fwht({2, 14336}).order(28).type(f16).in_place());
  t.on_either_path(fwht({2, 14336}).order(28).signs().inverse());
  t.on_either_path(fwht({1, 12 << 15}).order(12).expect_dispatches(2));
  t.on_either_path(fwht({8, 160}).order(20).layout(pack4(0)).in_place());
  t.on_either_path(fwht({3, 96}).order(12).layouts(shifted(1), padded(0, 3)));
}

void add_halves(Table& t) {
  t.topic("halves");
  const auto add = [&](const CaseBuilder& row, const char* changes = "") {
    t.add(row.tuning(BaseTuning::phone, changes).expect("hadamard/halves").expect_dispatches(1, 1));
  };
  const CaseBuilder packed = fwht({8, 2048}).layout(pack4(0));
  add(packed.type(f16).in_place(), "subgroup_ops=2");
  add(packed.signs().in_place().no_subgroups());
  add(packed.types(f32, bf16).signs().inverse());
  add(fwht({3, 8192}).type(f16).signs().in_place());
  add(fwht({3, 8192}).layout(shifted(1)).in_place(), "subgroup_ops=2");
  add(fwht({3, 8192}).type(f16).layout(shifted(1)).in_place().no_16bit_storage());
  add(fwht({3, 4096}).layout(fastest(0)).in_place());
  add(fwht({4, 6144}).block(2048).layout(pack4(0)).signs().data(Data::nan));
  add(fwht({8, 4096}).type(f16).layout(pack4(0)).in_place());
}

void add_options(Table& t) {
  t.topic("options");
  t.on_both_paths(fwht({5, 192}).block(64));
  t.on_both_paths(fwht({5, 192}).block(64).signs().inverse());
  t.on_either_path(fwht({5, 7}).block(1).signs());
  t.on_either_path(fwht({5, 6}).block(2).type(f16).signs());
  t.on_either_path(fwht({3, 240}).block(80).order(20).signs());
  t.on_either_path(fwht({8, 192}).block(64).layout(pack4(0)).signs().in_place());
  t.on_either_path(fwht({3, 192}).block(64).layout(padded(0, 5)));
  t.on_either_path(fwht({2, 3 * kManyPasses}).block(kManyPasses).signs());

  t.on_both_paths(fwht({3, 4096}).signs());
  t.on_either_path(fwht({5, 128}).inverse());
  t.on_either_path(fwht({2, kManyPasses}).signs().inverse().scale(0.01F));
  t.on_either_path(fwht({5, 128}).scale(-3));
  t.on_either_path(fwht({5, 128}).runtime_signs({f32}));
  t.on_either_path(fwht({5, 128}).runtime_signs({f16, shifted(1)}).inverse());
  t.on_either_path(fwht({5, 128}).type(bf16).runtime_signs({bf16}));
}

}  // namespace

void add_hadamard_cases(Table& table) {
  add_sizes(table);
  add_types_and_layouts(table);
  add_orders(table);
  add_halves(table);
  add_options(table);
}

}  // namespace vknorm::conformance
