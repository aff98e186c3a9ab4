#include "ncnn/layers/matrix_product.h"

namespace vknorm::plugin {
namespace {

/// The matrices of a blob, as a grid: `groups` of `members`. Those of a 3-D blob are one group.
struct Matrices {
  explicit Matrices(const BlobShape& shape)
      : groups(shape.dims == 4 ? shape.c : 1), members(shape.dims == 4 ? shape.d : shape.c) {
    const int64_t size = shape.h * shape.w;
    if (groups * members == 1) {
      stride = 0;
    } else if (shape.d == 1) {
      stride = shape.channel_stride;
    } else if (groups == 1 || shape.channel_stride == members * size) {
      stride = size;
    }
  }

  int64_t groups;
  int64_t members;
  std::optional<int64_t> stride;  ///< From each to the next, if they are evenly spaced.
};

/// The shader reads whole vectors, so it needs the padding at the end of a blob even if that has no gaps.
ncnn::VkMat with_padding(ncnn::VkMat blob) {
  if (blob.dims == 4) blob.cstep = ncnn::alignSize(blob.cstep * blob.elemsize, 16) / blob.elemsize;
  return blob;
}

}  // namespace

struct MatrixProduct::Geometry {
  BlobShape result;
  int64_t columns;                 ///< Of each product.
  int64_t count;                   ///< Of products.
  int64_t sharing_a_second;        ///< How many in a row have the same second matrix.
  std::array<int64_t, 3> strides;  ///< Of the two inputs and the result.
};

MatrixProduct::MatrixProduct(const ncnn::VulkanDevice* device, const Kind& kind) : kind_(kind) {
  vkdev = device;
  type = "MatMul";
  support_vulkan = true;
}

void MatrixProduct::prepare(const ncnn::Option& net_opt, bool probe) {
  ncnn::Option opt = kind_.is_wide ? in_fp32(net_opt) : net_opt;
  opt.use_fp16_arithmetic = false;
  // A constant of 0 is taken from the push constants instead.
  enum { kProductScale = 1, kTransposesSecond = 6, kConstantCount = 13 };
  std::vector<ncnn::vk_specialization_type> constants(kConstantCount);
  constants[kProductScale].f = 1;
  constants[kTransposesSecond].i = kind_.transposes_second ? 1 : 0;
  pipeline_ = std::make_unique<ncnn::Pipeline>(vkdev);
  pipeline_->set_local_size_xyz(8, 8, 1);
  if (pipeline_->create(product_shader(), opt, constants) != 0 || (probe && !gives_known_answer(opt)))
    release();
}

bool MatrixProduct::gives_known_answer(ncnn::Option opt) const {
  ncnn::VkBlobAllocator memory(vkdev, 4096);
  ncnn::VkStagingAllocator staging(vkdev);
  opt.blob_vkallocator = opt.workspace_vkallocator = &memory;
  opt.staging_vkallocator = &staging;
  opt.blob_allocator = opt.workspace_allocator = nullptr;
  ncnn::VkCompute cmd(vkdev);
  // Two products of 1 x 2 and 2 x 3, with whole numbers that every type holds.
  constexpr int kBatch = 2;
  HostBlobs given = {ncnn::Mat(2, 1, kBatch),
                     kind_.transposes_second ? ncnn::Mat(2, 3, kBatch) : ncnn::Mat(3, 2, kBatch)};
  GpuBlobs inputs(2);
  for (size_t which = 0; which < given.size(); ++which) {
    for (size_t index = 0; index < given[which].total(); ++index)
      given[which][index] = static_cast<float>(index % 7 + 1);
    cmd.record_upload(given[which], inputs[which], opt);
  }
  GpuBlobs outputs(1);
  ncnn::Mat got;
  if (!suits(inputs[0], inputs[1]) || run(inputs, outputs, cmd, opt) != 0 ||
      download(*this, outputs[0], got, cmd, opt) != 0)
    return false;
  bool is_right = true;
  for (int item = 0; item < kBatch; ++item) {
    const float* first = given[0].channel(item);
    const float* second = given[1].channel(item);
    for (size_t column = 0; column < 3; ++column) {
      const size_t start = kind_.transposes_second ? 2 * column : column;
      const float expected =
          first[0] * second[start] + first[1] * second[start + (kind_.transposes_second ? 1 : 3)];
      is_right &= got.channel(item)[column] == expected;
    }
  }
  return is_right;
}

std::optional<MatrixProduct::Geometry> MatrixProduct::geometry(const BlobShape& first,
                                                               const BlobShape& second) const {
  const int rank = std::max(first.dims, second.dims);
  // A vector is one row of the first input, or one column of the second.
  const bool second_has_columns_as_rows = kind_.transposes_second || second.dims == 1;
  const int64_t columns = second_has_columns_as_rows ? second.h : second.w;
  if (first.w != (second_has_columns_as_rows ? second.w : second.h)) return std::nullopt;
  const Matrices left(first);
  const Matrices right(second);
  const int64_t groups = std::max(left.groups, right.groups);
  const int64_t members = std::max(left.members, right.members);
  const int64_t count = groups * members;
  const auto has_one_or_all = [&](const Matrices& matrices) {
    return matrices.stride == 0 || (matrices.groups == groups && matrices.members == members);
  };
  const bool groups_share_a_second = right.groups == groups && right.members == 1;
  if (!left.stride || !right.stride || !has_one_or_all(left) ||
      !(has_one_or_all(right) || groups_share_a_second))
    return std::nullopt;

  const bool has_vector = first.dims == 1 || second.dims == 1;  // Its axis of 1 is not in the result.
  const Dims all =
      has_vector ? Dims{groups, members, first.h * columns} : Dims{groups, members, first.h, columns};
  const auto result_rank = static_cast<size_t>(has_vector ? std::max(rank - 1, 1) : rank);
  const Dims sizes(all.end() - result_rank, result_rank);
  const BlobShape result =
      BlobShape::on_gpu(sizes, first.type, std::max(first.n, second.n), 1).without_gaps();
  const std::optional<int64_t> stride = has_vector ? first.h * columns : Matrices(result).stride;
  // The shader writes evenly spaced matrices. Each item of a batch is computed so, and then copied as it is.
  const bool has_gaps = rank == 4 && result.channel_stride != members * first.h * columns;
  if (!stride || (has_gaps && (has_vector || result.n > 1)) || element_count(sizes) > INT32_MAX / 2 ||
      std::cmp_greater(count, vkdev->info.max_workgroup_count_z()) ||
      std::cmp_greater(first.h / 32, vkdev->info.max_workgroup_count_y() - 1) ||
      std::cmp_greater(columns / 32, vkdev->info.max_workgroup_count_x() - 1))
    return std::nullopt;
  return Geometry{
      result, columns, count, groups_share_a_second ? members : 1, {*left.stride, *right.stride, *stride}};
}

/// What the input is once `run` has converted it.
BlobShape MatrixProduct::shape_in_shader(const ncnn::VkMat& input) const {
  const BlobShape shape(input);
  const DType needed = kind_.is_wide ? DType::f32 : shape.type;
  return shape.pack == 1 && shape.type == needed ? shape
                                                 : BlobShape::on_gpu(shape.sizes(), needed, shape.n, 1);
}

bool MatrixProduct::suits(const ncnn::VkMat& first, const ncnn::VkMat& second) const {
  return pipeline_ && !first.empty() && !second.empty() &&
         geometry(shape_in_shader(first), shape_in_shader(second));
}

int MatrixProduct::run(GpuBlobs inputs, GpuBlobs& outputs, ncnn::VkCompute& cmd,
                       const ncnn::Option& opt) const {
  for (ncnn::VkMat& input : inputs) {
    kind_.is_wide ? convert(*this, input, DType::f32, cmd, opt) : repack(*this, input, cmd, opt);
    if (input.empty()) return report(*this, out_of_memory());
  }
  return run_batch(*this, inputs, outputs, cmd, opt);
}

int MatrixProduct::forward(const GpuBlobs& inputs, GpuBlobs& outputs, ncnn::VkCompute& cmd,
                           const ncnn::Option& opt) const {
  const BlobShape first(inputs[0]);
  const std::optional<Geometry> found = geometry(first, BlobShape(inputs[1]));
  if (!found) return report(*this, invalid("its blobs do not fit each other"));
  const auto& [result, columns, count, sharing_a_second, strides] = *found;
  outputs[0] = result.allocate(opt.blob_vkallocator);
  if (outputs[0].empty()) return report(*this, out_of_memory());

  // The shader's push constants: a scale, M, N, K, the batch, the mask's rank, and so on to the mask's
  // stride.
  const std::array<int64_t, 11> numbers = {
      0, first.h, columns, first.w, count, 0, sharing_a_second, strides[0], strides[1], strides[2], 0};
  std::vector<ncnn::vk_constant_type> constants(numbers.size());
  for (size_t index = 0; index < numbers.size(); ++index)
    constants[index].i = static_cast<int>(numbers[index]);
  ncnn::VkMat threads;  // Each has a block of 4 x 4.
  threads.w = static_cast<int>(ceil_div(columns, 4));
  threads.h = static_cast<int>(ceil_div(first.h, 4));
  threads.c = static_cast<int>(count);
  const GpuBlobs bindings = {with_padding(inputs[0]), with_padding(inputs[1]), outputs[0], ncnn::VkMat()};
  cmd.record_pipeline(pipeline_.get(), bindings, constants, threads);
  result.assign_to(outputs[0]);
  return 0;
}

}  // namespace vknorm::plugin
