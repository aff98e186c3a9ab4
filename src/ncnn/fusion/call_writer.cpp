#include "ncnn/fusion/call_writer.h"

#include <bit>
#include <cmath>

#include "layer/operators.h"

namespace vknorm::plugin {
namespace {

/// Row-major, but 0 along axes of 1.
Dims broadcast_strides(const Dims& sizes) {
  Dims strides = dense_tensor(DType::f32, sizes).strides;
  for (int axis = 0; axis < sizes.rank(); ++axis) strides[axis] *= sizes[axis] > 1 ? 1 : 0;
  return strides;
}

std::optional<float> term_or_factor(const Node& node) {
  const std::optional<float> scalar = scalar_of(node);
  return scalar && binary_op_of(node) == BinaryOp::subtract ? -*scalar : scalar;
}

}  // namespace

std::vector<float> numbers_of(const Region& region) {
  std::vector<float> numbers = {0};
  for (const std::vector<Neighbour>* side : {&region.before, &region.after}) {
    for (const Neighbour& step : *side) {
      if (const std::optional<float> number = term_or_factor(*step.node)) numbers.push_back(*number);
    }
  }
  return numbers;
}

Result<FusedCall> CallWriter::write(size_t steps_before, size_t steps_after) {
  for (const auto& [blob, shape] : known_) {
    VKNORM_TRY(check_storage(shape));
    batch_ = std::max(batch_, shape.n);
  }
  VKNORM_LET(sizes, sizes_of(region_.core.entries[0]));
  VKNORM_LET(norm, region_.core.describe(graph_, region_.core, sizes));
  call_.operation = norm.operation;
  elements_ = element_count(sizes);
  space_ = {batch_, elements_};
  at_ = {Space::kFirst, sizes};
  const std::array role_axes = {~(norm.channels | norm.reduced), norm.channels, norm.reduced};
  for (size_t role = 0; role < roles_.size(); ++role) {
    VKNORM_LET(order, spread_over(sizes_along(sizes, role_axes[role])));
    roles_[role] = order;
  }

  for (const Neighbour& step : std::span(region_.before).first(steps_before))
    VKNORM_TRY(step.pattern->absorb(*this, step));
  VKNORM_TRY(end_before(region_.input(steps_before)));
  at_ = {Space::kFirst, sizes};
  VKNORM_TRY(start_after(norm));
  for (const Neighbour& step : std::span(region_.after).first(steps_after))
    VKNORM_TRY(step.pattern->absorb(*this, step));
  VKNORM_TRY(end_after());
  return call_;
}

const BlobShape* CallWriter::shape_of(int blob) const {
  const auto entry = std::ranges::find(known_, blob, &KnownBlobs::value_type::first);
  return entry == known_.end() ? nullptr : &entry->second;
}

Result<Dims> CallWriter::sizes_of(int blob) const {
  if (graph_.is_constant(blob)) return graph_.edges[blob].sizes;
  if (const BlobShape* shape = shape_of(blob)) return shape->sizes();
  const Node& node = *graph_.producer(blob);
  VKNORM_LET(sizes, sizes_of(node.bottom()));
  if (is_view(node)) return reshaped(node, sizes);
  if (node.layer->bottoms.size() == 1) return sizes;
  VKNORM_LET(other, sizes_of(node.bottom(1)));
  return broadcast(node, sizes, other);
}

Status CallWriter::keeps_sizes(const Neighbour& step) const {
  if (step.inputs.empty()) return {};
  VKNORM_LET(other, sizes_of(step.inputs[0].blob));
  VKNORM_LET(own, step.pattern->side == Side::before ? sizes_of(step.far) : at_.sizes);
  VKNORM_LET(result, broadcast(*step.node, own, other));
  if (result == own) return {};
  return unsupported("a blob of ", to_string(other), " makes one of ", to_string(own), " larger");
}

// The order of a blob of these sizes, where it is broadcast to the chain's.
Result<Space::Numbering> CallWriter::spread_over(const Dims& sizes) {
  if (sizes == at_.sizes) return at_.order;
  return space_.renumber(at_.order, at_.sizes, broadcast_strides(sizes));
}

Result<CallWriter::Reading> CallWriter::reading(int blob, Space::Numbering order) const {
  VKNORM_LET(sizes, sizes_of(blob));
  if (!graph_.is_constant(blob)) return Reading{order, element_count(sizes), blob};
  const std::optional<Tensor> loaded = graph_.weights_of(blob).tensor(0);
  if (!loaded) return unsupported("blob ", graph_.name_of(blob), " holds no floats");
  return Reading{order, element_count(sizes), -1, loaded};
}

Result<CallWriter::Reading> CallWriter::constant(const Constant& values) {
  VKNORM_LET(order, spread_over(values.sizes));
  const std::optional<Tensor> loaded = values.weights->tensor(values.index);
  if (!loaded) return unsupported("its weights are no floats");
  return Reading{order, element_count(values.sizes), -1, loaded};
}

Result<CallWriter::Reading> CallWriter::number(float value) {
  const std::vector<ncnn::Mat>& all = numbers_.host();
  const auto found = std::ranges::find_if(all, [&](const ncnn::Mat& own) { return own[0] == value; });
  return constant({&numbers_, static_cast<size_t>(found - all.begin()), sizes_along(at_.sizes, 0)});
}

Result<CallWriter::Reading> CallWriter::side_input(const Neighbour& step) {
  if (step.inputs.empty()) return number(*term_or_factor(*step.node));
  const bool is_before = step.pattern->side == Side::before;
  if (!is_before) VKNORM_TRY(keeps_sizes(step));
  VKNORM_LET(own, is_before ? sizes_of(step.far) : at_.sizes);
  VKNORM_LET(other, sizes_of(step.inputs[0].blob));
  VKNORM_LET(order, spread_over(expanded(other, own)));
  return reading(step.inputs[0].source, order);
}

Status CallWriter::pass_view(const Neighbour& step) {
  const bool is_before = step.pattern->side == Side::before;
  VKNORM_LET(next, is_before ? sizes_of(step.far) : reshaped(*step.node, at_.sizes));
  if (step.node->type == type::Permute) {
    const Dims places = dense_tensor(DType::f32, next).strides;
    Dims strides = places;
    for (int axis = 0; const int origin : permuted_axes(*step.node, next.rank())) {
      strides[is_before ? axis : origin] = places[is_before ? origin : axis];
      ++axis;
    }
    VKNORM_LET(order, space_.renumber(at_.order, at_.sizes, strides));
    at_.order = order;
  }
  at_.sizes = next;
  return {};
}

// Here the chain's blob may be the one that is broadcast.
Status CallWriter::read_before(Slot slot, const Neighbour& step) {
  VKNORM_LET(other, side_input(step));
  before_.emplace_back(slot, other);
  VKNORM_LET(next, sizes_of(step.far));
  VKNORM_LET(partner, step.inputs.empty() ? next : sizes_of(step.inputs[0].blob));
  VKNORM_LET(order, spread_over(expanded(next, partner)));
  at_ = {order, next};
  return {};
}

Status CallWriter::write_sum(const Neighbour& step) {
  call_.split = step.node;
  if (!region_.sums.empty()) sum_at_ = at_;
  return {};
}

bool CallWriter::is_full(const Reading& reading) const {
  return reading.blob >= 0 && reading.count == elements_ && shape_of(reading.blob)->n == batch_;
}

// The outermost step is commutative, so the larger of its two inputs is the call's.
Status CallWriter::end_before(int blob) {
  VKNORM_LET(input, reading(blob, at_.order));
  if (!is_full(input) && !before_.empty() && !call_.operation.scale) std::swap(input, before_.back().second);
  if (!is_full(input)) return unsupported("its input would have to be broadcast");
  VKNORM_TRY(read(nullptr, input));
  for (const auto& [slot, other] : before_) VKNORM_TRY(read(slot, other));
  if (!sum_at_) return {};
  call_.sum = shape_for(sum_at_->sizes);
  Tensor& sum = call_.operands.sum.emplace(Tensor{.type = call_.sum->type});
  return place(sum, sum_at_->order, call_.sum->layout(), call_.sum->batch_stride);
}

Status CallWriter::start_after(const Norm& norm) {
  factor_ = static_cast<float>(norm.gain);
  if (norm.weight) {
    VKNORM_LET(weight, constant(*norm.weight));
    VKNORM_TRY(multiply(weight));
  }
  // It adds its input after the bias, so no other factor may come before that.
  if (norm.operation.op == Op::grn) {
    VKNORM_TRY(advance(0).status());
    if ((open_stages_ & kBiasStage) == 0) return unsupported("its weights do not follow its channels");
    open_stages_ &= ~kWeightStage;
  }
  if (norm.bias) {
    VKNORM_LET(bias, constant(*norm.bias));
    VKNORM_TRY(add(bias));
  }
  at_.sizes = norm.result.value_or(at_.sizes);
  return {};
}

// A factor that has been waiting for more of its kind gets a stage first. It is an offset on a zero.
Result<unsigned> CallWriter::advance(unsigned stages) {
  if (const float factor = std::exchange(factor_, 1); factor != 1) {
    if ((open_stages_ & kWeightStage) != 0 && 1 + (factor - 1) == factor) {
      call_.operation.weight_offset = factor - 1;
      open_stages_ &= ~kWeightStage;
    } else {
      VKNORM_LET(zero, number(0));
      VKNORM_TRY(multiply(zero, factor));
    }
  }
  if (stages == 0) return 0U;
  if ((stages & open_stages_) == 0) return unsupported("one call has no place for another such step");
  const unsigned stage = 1U << std::countr_zero(stages & open_stages_);
  open_stages_ &= ~(2 * stage - 1);
  return stage;
}

bool CallWriter::suits_weights(const Reading& reading) const {
  const AxisRole followed = operator_of(call_.operation.op).has(Trait::channels) ? kChannel : kReduced;
  for (size_t axis = 1; axis < space_.axis_count(); ++axis) {
    if (space_.stride(reading.order, axis) != 0 && role_of(space_, roles_, axis) != followed) return false;
  }
  return reading.blob < 0 || shape_of(reading.blob)->n == 1;
}

Status CallWriter::multiply(float factor) {
  factor_ *= factor;
  return std::isfinite(factor_) ? Status() : unsupported("its factors multiply to ", factor_);
}

Status CallWriter::multiply(const Reading& factor, float offset) {
  VKNORM_LET(stage, advance(kModScaleStage | (suits_weights(factor) ? kWeightStage : 0U)));
  (stage == kWeightStage ? call_.operation.weight_offset : call_.operation.mod_offset) = offset;
  return read(stage == kWeightStage ? &Operands::weight : &Operands::mod_scale, factor);
}

Status CallWriter::add(const Reading& term) {
  // A whole tensor is read fastest as the last term, but an activation may still have to follow it.
  const bool is_last = is_full(term) && !region_.after.empty() && region_.after.back().inputs.size() == 1 &&
                       region_.after.back().inputs[0].source == term.blob;
  VKNORM_LET(stage, advance(kAddAfterStage | (is_last ? 0U : kModShiftStage) |
                            (suits_weights(term) ? kBiasStage : 0U)));
  if (stage == kBiasStage) return read(&Operands::bias, term);
  return read(stage == kModShiftStage ? &Operands::mod_shift : &Operands::add_after, term);
}

Status CallWriter::read_table(Slot slot, int blob, int64_t columns) {
  VKNORM_LET(table, sizes_of(blob));
  const int rank = at_.sizes.rank();
  const int64_t rows = rank >= 2 ? at_.sizes[rank - 2] : 1;
  const int64_t width = table[table.rank() - 1];
  const int64_t height = table.rank() >= 2 ? table[table.rank() - 2] : 1;
  const int64_t length = at_.sizes[rank - 1];
  if (rank > 3 || length % 2 != 0 || element_count(table) != height * width || height < rows ||
      width < columns)
    return unsupported("a table of ", to_string(table), " does not fit a blob of ", to_string(at_.sizes));
  const Dims folded = {elements_ / rows / length, rows, length};
  VKNORM_LET(row, space_.renumber(at_.order, folded, {0, 1, 0}));
  VKNORM_LET(column, space_.renumber(at_.order, folded, {0, 0, 1}));
  for (size_t axis = 0; axis < space_.axis_count(); ++axis) {
    if (space_.size(axis) > 1 && space_.stride(column, axis) != space_.stride(roles_[kReduced], axis))
      return unsupported("the rotary embedding is not along the normalized axis");
  }
  table_columns_ = columns;
  VKNORM_LET(nowhere, spread_over(sizes_along(at_.sizes, 0)));
  VKNORM_LET(source, reading(blob, nowhere));
  VKNORM_TRY(read(slot, source));
  PlacedTensor& placed = placed_.back();
  if (placed.layout.outer == 1) placed.layout = {height, width, width};
  placed.slice = row;
  placed.within = column;
  return {};
}

Tensor& CallWriter::tensor_in(Slot slot) {
  return slot == nullptr ? call_.operands.input : *(call_.operands.*slot);
}

Status CallWriter::read(Slot slot, const Reading& reading) {
  if (slot != nullptr) (call_.operands.*slot).emplace();
  Tensor& tensor = tensor_in(slot);
  if (reading.loaded) {
    tensor = *reading.loaded;
    return place(tensor, reading.order, {1, reading.count}, 0);
  }
  const BlobShape& shape = *shape_of(reading.blob);
  if (shape.n != 1 && shape.n != batch_) return invalid("it has batches of ", shape.n, " and ", batch_);
  tensor.type = shape.type;
  call_.reads.emplace_back(slot, reading.blob);
  return place(tensor, reading.order, shape.layout(),
               is_full(reading) || shape.n > 1 ? shape.batch_stride : 0);
}

Status CallWriter::place(Tensor& tensor, Space::Numbering order, const Layout& layout, int64_t batch_stride) {
  VKNORM_LET(slice, space_.renumber(order, {layout.outer, layout.inner}, {1, 0}));
  VKNORM_LET(within, space_.renumber(order, {layout.outer, layout.inner}, {0, 1}));
  placed_.push_back({&tensor, slice, within, layout, batch_stride});
  return {};
}

// A blob of the input's sizes keeps its packing, so that it can take its place.
BlobShape CallWriter::shape_for(const Dims& sizes) const {
  const BlobShape& input = *shape_of(call_.reads[0].second);
  return BlobShape::on_gpu(sizes, input.type, batch_, sizes == input.sizes() ? input.pack : 0);
}

Status CallWriter::end_after() {
  VKNORM_TRY(advance(0).status());
  call_.output = shape_for(at_.sizes);
  Operands& operands = call_.operands;
  operands.output.type = call_.output->type;
  VKNORM_TRY(place(operands.output, at_.order, call_.output->layout(), call_.output->batch_stride));

  const bool has_channels = operator_of(call_.operation.op).has(Trait::channels);
  const std::vector<CallAxis> axes = call_axes(space_, roles_, placed_, has_channels);
  const std::span reduced(std::ranges::find(axes, kReduced, &CallAxis::role), axes.end());
  const bool reduces_one_axis = call_.operation.op == Op::softmax || table_columns_ != 0;
  if ((has_channels && axes.size() - reduced.size() > 2) || (reduces_one_axis && reduced.size() > 1))
    return unsupported("its blobs cut an axis that the operator needs whole");
  if (!has_channels) call_.operation.axis = -static_cast<int>(reduced.size());
  for (const PlacedTensor& placed : placed_) {
    const auto is_in = [&](Slot slot) { return operands.*slot && &*(operands.*slot) == placed.tensor; };
    const bool is_weight = is_in(&Operands::weight) || is_in(&Operands::bias);
    VKNORM_TRY(take_strides(space_, placed,
                            is_weight ? (has_channels ? std::span(axes).subspan(1, 1) : reduced) : axes));
    if (is_in(&Operands::rope_cos) || is_in(&Operands::rope_sin))
      placed.tensor->shape[placed.tensor->shape.rank() - 1] = table_columns_;
  }
  call_.under_output = blob_under(operands.output, *call_.output, nullptr);
  if (call_.sum) call_.under_sum = blob_under(*operands.sum, *call_.sum, &Operands::residual);
  return {};
}

int CallWriter::blob_under(const Tensor& tensor, const BlobShape& shape, Slot slot) {
  const auto read = std::ranges::find(call_.reads, slot, &std::pair<Slot, int>::first);
  if (read == call_.reads.end()) return -1;
  const Tensor& other = tensor_in(slot);
  const BlobShape& own = *shape_of(read->second);
  const bool coincide = own.type == shape.type && own.n == shape.n && own.layout() == shape.layout() &&
                        other.strides == tensor.strides && other.packed_axis == tensor.packed_axis;
  return coincide && graph_.edges[read->second].readers.size() == 1 ? read->second : -1;
}

}  // namespace vknorm::plugin
