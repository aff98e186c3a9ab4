// To gather, a norm's call is preceded by one that only measures the tile's means and variances, and by a
// small shader that merges those into the totals. To apply, the norm's call takes the totals as operands.
#include "ncnn/deferring/tiles.h"

#include "layer/operators.h"

namespace vknorm::plugin {
namespace {

/// Moments are merged by Chan's formula, which subtracts no large sums. The second dispatch, with a `share`
/// of 0, turns them into the factor that the norm multiplies by. GRN's depends on all `pooled` channels.
constexpr const char* kMergingShader = R"(#version 450
layout(binding = 0) buffer table { float cells[]; };
layout(push_constant) uniform parameter {
  int groups; int pooled; float share; float of_mean; float scale; float eps_inside; float eps_outside; float least;
} p;
#define AT(row, group) cells[row * p.groups + group]
const int kTileMean = 0, kTileRstd = 1, kMean = 2, kVariance = 3, kFactor = 4;
float root(int group) {
  return sqrt((AT(kVariance, group) + p.of_mean * AT(kMean, group) * AT(kMean, group)) * p.scale + p.eps_inside);
}
void main() {
  int group = int(gl_GlobalInvocationID.x);
  if (group >= p.groups) return;
  if (p.share > 0) {
    vec2 earlier = p.share < 1 ? vec2(AT(kMean, group), AT(kVariance, group)) : vec2(0);
    float apart = AT(kTileMean, group) - earlier.x, deviation = 1 / AT(kTileRstd, group);
    AT(kMean, group) = earlier.x + p.share * apart;
    AT(kVariance, group) = (1 - p.share) * (earlier.y + p.share * apart * apart) + p.share * deviation * deviation;
    return;
  }
  float mean_root = 0;
  for (int other = 0; other < p.pooled; ++other) mean_root += root(group - group % p.pooled + other) / p.pooled;
  AT(kFactor, group) = (p.pooled > 0 ? root(group) : 1) / max((p.pooled > 0 ? mean_root : root(group)) + p.eps_outside, p.least);
}
)";
enum TableRow { kTileMean, kTileRstd, kMean, kVariance, kFactor, kRowCount };

constexpr OperandUse kMeasuredRstd = {"the deviations", Role::statistic, ShapeRule::statistics, 1};
constexpr OperandUse kGivenMean = {"the means", Role::after, ShapeRule::statistics, 0};
constexpr OperandUse kGivenRstd = {"the deviations", Role::after, ShapeRule::statistics, 1};

/// The shape of the call's means: one for each group, channel or row.
Dims groups_of(const FusedCall& call) {
  const Dims& input = call.operands[shader::kInput].tensor.shape;
  const Operator& op = operator_of(call.operation.op);
  if (op.has(Trait::channels)) return {input[0], op.has(Trait::grouped) ? call.operation.groups : input[1]};
  return Dims(input.begin(), static_cast<size_t>(input.rank() + call.operation.axis));
}

Status add_row(FusedCall& call, const OperandUse& use, const ncnn::VkMat& table, TableRow row) {
  const Dims groups = groups_of(call);
  if (element_count(groups) != table.w)
    return invalid("this tile has ", element_count(groups), " groups, but ", table.w, " were gathered");
  if (call.operands.size() == kMaxSlots) return unsupported("its fusion has no room for the statistics");
  call.operands.push_back({&use, dense_tensor(DType::f32, groups, memory_of(table))});
  call.operands.back().tensor.offset = int64_t{row} * table.w;
  return {};
}

/// A plain norm of what `call` reduces, which can store the mean and 1 / the standard deviation. Its output
/// is of no use, and `call` will overwrite it.
FusedCall measuring_call(const FusedCall& call) {
  const Operation& own = call.operation;
  const bool has_channels = operator_of(own.op).has(Trait::channels);
  const Op op = own.op == Op::groupnorm ? own.op : (has_channels ? Op::instancenorm : Op::layernorm);
  FusedCall measure = {.has_norm = true, .operands = call.operands};
  measure.operation = {.op = op, .eps = 1e-30F, .axis = own.axis, .groups = own.groups};
  while (measure.operands.back().use->role == Role::after || measure.operands.back().use->role == Role::added)
    measure.operands.pop_back();
  for (const Step& step : call.steps.list().first(call.steps.count_before_reduction()))
    measure.steps.add(step);
  measure.steps.reduce();
  return measure;
}

}  // namespace

// An Extractor checks the app's indices against its table on the host, so entries at the end of its table
// on the GPU are out of the app's reach. They are copied and destroyed with it.
int GatheredStatistics::attach(ncnn::Extractor& extractor, Use use) {
  const NetState* state = NetState::of(net_);
  Status status =
      invalid("the net has no norms on the GPU; load it with vknorm::load_param, and then its model");
  if (state != nullptr && state->backend()) status = prepare(Extraction::of(extractor), use);
  if (!status.ok()) return refuse("tiles cannot share their statistics: " + status.message());
  GpuBlobs& table = Extraction::of(extractor).gpu;
  table.resize(net_.blobs().size() + 2);
  table[net_.blobs().size() + use].data = reinterpret_cast<ncnn::VkBufferMemory*>(this);
  return 0;
}

GatheredStatistics* GatheredStatistics::attached_to(const Extraction& blobs, Use use) {
  const size_t index = blobs.host.size() + use;
  return index < blobs.gpu.size() ? reinterpret_cast<GatheredStatistics*>(blobs.gpu[index].data) : nullptr;
}

Status GatheredStatistics::prepare(const Extraction& blobs, Use use) {
  const NetState& state = *NetState::of(net_);
  if (blobs.net != &net_ || blobs.host.empty() || !blobs.opt.use_vulkan_compute)
    return invalid("the extractor is another net's, has been cleared, or runs on the CPU");
  if (backend_ && backend_ != state.backend()) return invalid("the net has been loaded anew");
  for (const Node& node : state.graph.nodes) {
    if (node.reduces_pixels && (node.region < 0 || !state.regions.at(node.region).region().norm))
      return unsupported("the layer that writes blob ", state.graph.name_of(node.top()),
                         " reduces over pixels, and is no part of a norm that vknorm runs");
  }
  if (use == kApply && norms_.empty()) return invalid("none have been gathered");
  if (backend_) return {};
  std::vector<uint32_t> spirv;
  merger_.emplace(state.vkdev).set_local_size_xyz(64, 1, 1);
  if (ncnn::compile_spirv_module(kMergingShader, in_fp32(net_.opt), spirv) != 0 ||
      merger_->create(spirv.data(), spirv.size() * sizeof(uint32_t), {}) != 0)
    return failure(StatusCode::device_failure, "ncnn could not create the pipeline that merges them");
  memory_.emplace(state.vkdev, 1 << 16);
  backend_ = state.backend();
  return {};
}

Status GatheredStatistics::gather(int region, const FusedCall& call, ncnn::VkCompute& cmd,
                                  const ncnn::Option& opt) {
  if (call.grows_with_pixels)
    return unsupported("tiles cannot share its statistics, since it is a sum or is scaled");
  const Dims groups = groups_of(call);
  NormStatistics norm = norms_.contains(region) ? norms_.at(region) : NormStatistics();
  if (norm.count == 0)
    norm.table.create(static_cast<int>(element_count(groups)), kRowCount, sizeof(float), &*memory_);
  if (norm.table.empty()) return out_of_memory();
  await_earlier_users(norm.table);
  FusedCall measure = measuring_call(call);
  VKNORM_TRY(add_row(measure, kMeasuredMean, norm.table, kTileMean));
  VKNORM_TRY(add_row(measure, kMeasuredRstd, norm.table, kTileRstd));
  VKNORM_TRY(record_once(measure.operation, measure.program(), backend_, cmd, opt));

  const Operator& op = operator_of(call.operation.op);
  const bool is_grn = call.operation.op == Op::grn;
  const double added =
      static_cast<double>(element_count(call.operands[shader::kInput].tensor.shape)) / norm.table.w;
  norm.count += added;
  const auto eps_if = [&](EpsMode mode) {
    return call.operation.eps_mode.value_or(op.eps_mode) == mode ? call.operation.eps.value_or(op.eps) : 0;
  };
  const double scale = norm.count / (is_grn ? 1 : norm.count - call.operation.correction);
  for (const double share : {added / norm.count, 0.0}) {
    std::vector<ncnn::vk_constant_type> constants = {{norm.table.w},
                                                     {is_grn ? static_cast<int>(groups[1]) : 0}};
    for (const double number :
         std::array<double, 6>{share, op.has(Trait::centred) ? 0.0 : 1.0, scale, eps_if(EpsMode::inside),
                               eps_if(EpsMode::outside), eps_if(EpsMode::floor)})
      constants.emplace_back().f = static_cast<float>(number);
    cmd.record_pipeline(&*merger_, {norm.table}, {}, constants, ncnn::Mat(norm.table.w, nullptr));
  }
  norms_[region] = norm;
  return {};
}

Status GatheredStatistics::apply(int region, FusedCall call, ncnn::VkCompute& cmd,
                                 const ncnn::Option& opt) const {
  if (!norms_.contains(region)) return invalid("its statistics are to be applied, but were never gathered");
  // Recording notes barriers in a buffer's record. With a copy of that, threads can apply the same
  // statistics.
  ncnn::VkBufferMemory own_record = *norms_.at(region).table.data;
  const ncnn::VkMat table(norms_.at(region).table.w, kRowCount, &own_record, sizeof(float), nullptr);
  if (operator_of(call.operation.op).has(Trait::centred) && !call.operation.keep_mean)
    VKNORM_TRY(add_row(call, kGivenMean, table, kMean));
  VKNORM_TRY(add_row(call, kGivenRstd, table, kFactor));
  // Given its factors, and no means, an InstanceNorm is a GRN.
  if (call.operation.op == Op::grn) call.operation = {.op = Op::instancenorm};
  call.has_norm = false;
  return record_once(call.operation, call.program(), backend_, cmd, opt);
}

}  // namespace vknorm::plugin
