#include "device/hard_input.h"

#include "conformance/placement.h"

namespace vknorm::testing {
namespace {

Values values_of(const Dims& shape, const Pattern& pattern) {
  Values values(static_cast<size_t>(element_count(shape)));
  for (size_t index = 0; index < values.size(); ++index) values[index] = pattern(index);
  return values;
}

std::string variant_name(const ::testing::TestParamInfo<HardInput::ParamType>& test) {
  constexpr std::array kArrangements = {"dense", "gaps", "pack4"};
  return kArrangements[static_cast<size_t>(std::get<Arrangement>(test.param))] +
         std::string(std::get<bool>(test.param) ? "" : "_no_subgroups");
}

}  // namespace

Pattern cycle(const Values& values) {
  return [values](size_t index) { return values[index % values.size()]; };
}

Pattern first(size_t count, double head, double tail) {
  return [=](size_t index) { return index < count ? head : tail; };
}

Inputs inputs_of(const CaseBuilder& builder, const Pattern& input) {
  const Case& c = builder.get();
  Inputs inputs{.shape = c.shape, .input = rounded(c.input.type, values_of(c.shape, input))};
  if (c.has("weight")) inputs.weight = values_of(weight_shape(c.operation, c.shape), cycle({1}));
  if (c.has("bias")) inputs.bias = values_of(weight_shape(c.operation, c.shape), cycle({0}));
  return inputs;
}

Case HardInput::arranged(const CaseBuilder& builder) {
  Case c = builder.get();
  c.device.subgroups &= subgroups();
  const Arrangement arrangement = std::get<Arrangement>(GetParam());
  const int slice_axis = c.shape.rank() - (c.shape.rank() == 4 ? 3 : 2);  // Of channels, or of rows.
  const int packed_axis = c.shape.rank() == 4 && c.shape[1] % 4 == 0 ? 1 : 0;

  for (Layout* layout : {&c.input.layout, &c.output.layout}) {
    if (arrangement == Arrangement::pack4) layout->packed_axis = packed_axis;
    if (arrangement != Arrangement::gaps) continue;
    layout->range_offset += 1;
    layout->padded_axis = slice_axis;
    layout->padding += 3;
  }
  if (arrangement == Arrangement::pack4) {
    if (c.shape[packed_axis] % 4 != 0) c.shape[0] *= 4;
    if (c.input.type == c.output.type) c.output_place = Place::input;
  }
  return c;
}

Report HardInput::run(const CaseBuilder& builder, Inputs inputs, int submissions) {
  const Case c = arranged(builder);
  const size_t given = inputs.input.size();
  if (c.shape != inputs.shape) {
    inputs.shape = c.shape;
    inputs.input = values_of(c.shape, cycle(inputs.input));
    if (c.has("residual")) inputs.residual = values_of(c.shape, cycle(inputs.residual));
  }
  Report report = expect_passes(c, inputs, submissions);
  report.outputs.output.resize(given);
  return report;
}

Report HardInput::expect(const CaseBuilder& builder, const Inputs& inputs, const Pattern& expected,
                         int submissions) {
  const Case& c = builder.get();
  Report report = run(builder, inputs, submissions);
  const Values& got = report.outputs.output;
  const Comparison comparison =
      compare_output(c.operation.op, c.shape, c.output.type, got, values_of(c.shape, expected));
  EXPECT_TRUE(comparison.ok()) << c.name << ": value " << comparison.worst_index << " is "
                               << got[comparison.worst_index] << " instead of "
                               << expected(comparison.worst_index);
  return report;
}

Report HardInput::expect(const CaseBuilder& builder, const Pattern& input, const Pattern& expected) {
  return expect(builder, inputs_of(builder, input), expected);
}

INSTANTIATE_TEST_SUITE_P(, HardInput,
                         ::testing::Combine(::testing::Values(Arrangement::dense, Arrangement::gaps,
                                                              Arrangement::pack4),
                                            ::testing::Bool()),
                         variant_name);

}  // namespace vknorm::testing
