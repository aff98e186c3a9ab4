#include "c_api/arguments.h"

#include <algorithm>

#include "base/errors.h"

namespace vknorm::c_api {
namespace {

static_assert(VKNORM_MAX_RANK == kMaxRank);
static_assert(VKNORM_F32 == static_cast<int>(DType::f32) && VKNORM_F16 == static_cast<int>(DType::f16) &&
              VKNORM_BF16 == static_cast<int>(DType::bf16));

/// A struct from a later header is longer, and is fine as long as the fields unknown here are zero. No
/// struct has grown yet; once one does, its earlier sizes must be taken too, with the rest read as zero.
template <typename Struct>
Status check_struct(const char* role, const Struct* given) {
  constexpr size_t kLargestPlausibleSize = 4096;
  if (given == nullptr) return invalid(role, " is null");
  if (given->struct_size < sizeof(Struct) || given->struct_size > kLargestPlausibleSize) {
    return invalid("the struct_size of ", role, " is ", given->struct_size, ", but must be its sizeof");
  }
  const auto* bytes = reinterpret_cast<const unsigned char*>(given);
  if (std::any_of(bytes + sizeof(Struct), bytes + given->struct_size, [](auto byte) { return byte != 0; })) {
    return unsupported(role, " sets a field that vknorm " VKNORM_VERSION " does not have");
  }
  return {};
}

BufferRange convert(const vknorm_buffer_range& range) {
  return {range.handle, range.offset, range.size};
}

struct OptionalOperand {
  const char* role;
  const vknorm_tensor* vknorm_operands::*given;
  std::optional<Tensor> Operands::*converted;
};

constexpr OptionalOperand kOptionalOperands[] = {
    {"weight", &vknorm_operands::weight, &Operands::weight},
    {"bias", &vknorm_operands::bias, &Operands::bias},
    {"signs", &vknorm_operands::signs, &Operands::signs},
    {"residual", &vknorm_operands::residual, &Operands::residual},
    {"sum", &vknorm_operands::sum, &Operands::sum},
    {"mod_scale", &vknorm_operands::mod_scale, &Operands::mod_scale},
    {"mod_shift", &vknorm_operands::mod_shift, &Operands::mod_shift},
    {"mean", &vknorm_operands::mean, &Operands::mean},
    {"rstd", &vknorm_operands::rstd, &Operands::rstd},
};

}  // namespace

Status check_flags(const char* name, uint64_t flags, uint64_t known) {
  if ((flags & ~known) == 0) return {};
  return unsupported(name, " has bits that do not apply here: ", flags & ~known);
}

Status convert_shape(const char* role, const int64_t* sizes, int32_t rank, Dims& shape) {
  if (rank < 0) return invalid("the rank of ", role, " is negative: ", rank);
  if (rank > kMaxRank)
    return unsupported("the rank of ", role, " is ", rank, ", and the limit is ", kMaxRank);
  if (rank > 0 && sizes == nullptr) return invalid("the shape of ", role, " is null");
  shape = Dims(sizes, static_cast<size_t>(rank));
  return {};
}

Status convert(const char* role, const vknorm_tensor* given, Tensor& tensor) {
  VKNORM_TRY(check_struct(role, given));
  if (given->type < VKNORM_F32 || given->type > VKNORM_BF16) {
    return invalid("the type of ", role, " is ", given->type, ", not VKNORM_F32, VKNORM_F16 or VKNORM_BF16");
  }
  if (given->packed != 0 ? given->packed_axis < 0 : given->packed_axis != 0) {
    return invalid("the packed_axis of ", role, " is ", given->packed_axis, " while packed is ",
                   given->packed);
  }
  Dims shape;
  VKNORM_TRY(convert_shape(role, given->shape, given->rank, shape));
  tensor = packed_tensor(static_cast<DType>(given->type), shape, given->packed != 0 ? given->packed_axis : -1,
                         convert(given->memory));
  if (given->strides != nullptr) tensor.strides = Dims(given->strides, static_cast<size_t>(given->rank));
  tensor.offset = given->offset;
  return {};
}

Status convert(const vknorm_operands* given, Operands& operands) {
  VKNORM_TRY(check_struct("operands", given));
  VKNORM_TRY(convert("input", given->input, operands.input));
  VKNORM_TRY(convert("output", given->output, operands.output));
  for (const OptionalOperand& operand : kOptionalOperands) {
    const vknorm_tensor* tensor = given->*operand.given;
    if (tensor != nullptr) VKNORM_TRY(convert(operand.role, tensor, (operands.*operand.converted).emplace()));
  }
  operands.scratch = convert(given->scratch);
  return {};
}

Status convert(const vknorm_host_device* given, HostDevice& host) {
  VKNORM_TRY(check_struct("host", given));
  VKNORM_TRY(check_flags(
      "enabled", given->enabled,
      VKNORM_ENABLED_STORAGE_16BIT | VKNORM_ENABLED_SUBGROUP_SIZE_CONTROL | VKNORM_ENABLED_FULL_SUBGROUPS));
  host.instance = static_cast<VkInstance>(given->instance);
  if (given->api_version != 0) host.api_version = given->api_version;
  host.physical_device = static_cast<VkPhysicalDevice>(given->physical_device);
  host.device = static_cast<VkDevice>(given->device);
  host.enabled = {.storage_16bit = (given->enabled & VKNORM_ENABLED_STORAGE_16BIT) != 0,
                  .subgroup_size_control = (given->enabled & VKNORM_ENABLED_SUBGROUP_SIZE_CONTROL) != 0,
                  .full_subgroups = (given->enabled & VKNORM_ENABLED_FULL_SUBGROUPS) != 0};
  host.queue = static_cast<VkQueue>(given->queue);
  host.queue_family = given->queue_family;
  host.get_instance_proc_addr = reinterpret_cast<PFN_vkGetInstanceProcAddr>(given->get_instance_proc_addr);
  host.pipeline_cache = (VkPipelineCache)given->pipeline_cache;  // A pointer only on 64-bit targets.
  return {};
}

}  // namespace vknorm::c_api
