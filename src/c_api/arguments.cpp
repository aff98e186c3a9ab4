#include "c_api/arguments.h"

#include "layer/operands.h"

namespace vknorm::c_api {
namespace {

static_assert(VKNORM_MAX_RANK == kMaxRank);
static_assert(VKNORM_F32 == static_cast<int>(DType::f32) && VKNORM_F16 == static_cast<int>(DType::f16) &&
              VKNORM_BF16 == static_cast<int>(DType::bf16) && VKNORM_I8 == static_cast<int>(DType::i8));

// Where each struct ended when it was first released. These stay as they are when it grows.
constexpr size_t kFirstTensorSize = offsetof(vknorm_tensor, memory) + sizeof(vknorm_buffer_range);
constexpr size_t kFirstOperandsSize = offsetof(vknorm_operands, scratch) + sizeof(vknorm_buffer_range);
constexpr size_t kFirstHostDeviceSize = offsetof(vknorm_host_device, enabled) + sizeof(uint64_t);

BufferRange convert(const vknorm_buffer_range& range) {
  return {range.handle, range.offset, range.size};
}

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

Status convert(const char* role, const vknorm_tensor* pointer, Tensor& tensor) {
  vknorm_tensor given;
  VKNORM_TRY(read_struct(role, pointer, kFirstTensorSize, given));
  if (given.type < VKNORM_F32 ||
      given.type > (std::string_view(role) == "output" ? VKNORM_I8 : VKNORM_BF16)) {
    return invalid("the type of ", role, " is ", given.type,
                   ", not VKNORM_F32, VKNORM_F16, VKNORM_BF16 or, for an output, VKNORM_I8");
  }
  if (given.packed != 0 ? given.packed_axis < 0 : given.packed_axis != 0) {
    return invalid("the packed_axis of ", role, " is ", given.packed_axis, " while packed is ", given.packed);
  }
  Dims shape;
  VKNORM_TRY(convert_shape(role, given.shape, given.rank, shape));
  tensor = packed_tensor(static_cast<DType>(given.type), shape, given.packed != 0 ? given.packed_axis : -1,
                         convert(given.memory));
  if (given.strides != nullptr) tensor.strides = Dims(given.strides, static_cast<size_t>(given.rank));
  tensor.offset = given.offset;
  return {};
}

Status convert(const vknorm_operands* pointer, Operands& operands) {
  vknorm_operands given;
  VKNORM_TRY(read_struct("operands", pointer, kFirstOperandsSize, given));
  VKNORM_TRY(convert("input", given.input, operands.input));
  operands.statistics_only = given.output == nullptr && (given.mean != nullptr || given.rstd != nullptr);
  if (!operands.statistics_only) VKNORM_TRY(convert("output", given.output, operands.output));
  for (const OperandKind& kind : kOperands) {
    const vknorm_tensor* tensor = given.*kind.c;
    if (tensor != nullptr) VKNORM_TRY(convert(kind.name, tensor, (operands.*kind.device).emplace()));
  }
  operands.scratch = convert(given.scratch);
  return {};
}

Status convert(const vknorm_host_device* pointer, HostDevice& host) {
  vknorm_host_device given;
  VKNORM_TRY(read_struct("host", pointer, kFirstHostDeviceSize, given));
  VKNORM_TRY(check_flags(
      "enabled", given.enabled,
      VKNORM_ENABLED_STORAGE_16BIT | VKNORM_ENABLED_SUBGROUP_SIZE_CONTROL | VKNORM_ENABLED_FULL_SUBGROUPS));
  host.instance = static_cast<VkInstance>(given.instance);
  if (given.api_version != 0) host.api_version = given.api_version;
  host.physical_device = static_cast<VkPhysicalDevice>(given.physical_device);
  host.device = static_cast<VkDevice>(given.device);
  host.enabled = {.storage_16bit = (given.enabled & VKNORM_ENABLED_STORAGE_16BIT) != 0,
                  .subgroup_size_control = (given.enabled & VKNORM_ENABLED_SUBGROUP_SIZE_CONTROL) != 0,
                  .full_subgroups = (given.enabled & VKNORM_ENABLED_FULL_SUBGROUPS) != 0};
  host.queue = static_cast<VkQueue>(given.queue);
  host.queue_family = given.queue_family;
  host.get_instance_proc_addr = reinterpret_cast<PFN_vkGetInstanceProcAddr>(given.get_instance_proc_addr);
  host.pipeline_cache = (VkPipelineCache)given.pipeline_cache;  // A pointer only on 64-bit targets.
  return {};
}

}  // namespace vknorm::c_api
