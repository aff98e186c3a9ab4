// The shader takes three lists of matrices in one type, each evenly spaced. Most blobs are such a list. Any
// other is copied: one that is broadcast along only some axes, has gaps between its channels, or has another
// type.
#include "ncnn/layers/matrix_product.h"

namespace vknorm::plugin {
namespace {

/// The axes of a blob as a grid of matrices. The matrices of a 3-D blob are the members of one group.
enum Axis { kBatch, kGroup, kMember, kPart, kHeight, kWidth };

Tensor matrices_of(const BlobShape& blob) {
  const bool is_4d = blob.dims == 4;
  Tensor view = {
      blob.type,
      {blob.n, is_4d ? blob.c : 1, is_4d ? blob.d : blob.c, 1, blob.h, blob.w},
      {blob.batch_stride, blob.channel_stride, is_4d ? blob.h * blob.w : blob.channel_stride, 0, blob.w, 1}};
  for (const int axis : {kBatch, kGroup, kMember}) view.strides[axis] *= view.shape[axis] > 1 ? 1 : 0;
  return view;
}

/// From each matrix to the next, if the shader can take them where they lie.
std::optional<int64_t> even_stride(const Tensor& view) {
  const int64_t stride = view.strides[view.shape[kMember] > 1 ? kMember : kGroup];
  const bool is_even = view.shape[kGroup] == 1 || view.strides[kGroup] == view.shape[kMember] * stride;
  return is_even && view.shape[kBatch] * view.shape[kPart] == 1 ? std::optional(stride) : std::nullopt;
}

/// The two inputs, broadcast to one grid, and the sizes of the products on that grid.
struct Factors {
  std::array<Tensor, 2> inputs;
  Dims products;
};

std::optional<Factors> factors_of(const BlobShape& first, const BlobShape& second, bool transposes_second) {
  Factors factors = {{matrices_of(first), matrices_of(second)}};
  auto& [left, right] = factors.inputs;
  if (second.dims == 1 && !transposes_second) {  // A vector is one column.
    std::swap(right.shape[kHeight], right.shape[kWidth]);
    right.strides[kHeight] = 1;
  }
  for (const int axis : {kBatch, kGroup, kMember}) {
    if (left.shape[axis] != right.shape[axis] && std::min(left.shape[axis], right.shape[axis]) != 1)
      return std::nullopt;
    left.shape[axis] = right.shape[axis] = std::max(left.shape[axis], right.shape[axis]);
  }
  factors.products = left.shape;
  factors.products[kWidth] = right.shape[transposes_second ? kHeight : kWidth];
  return first.w == right.shape[transposes_second ? kWidth : kHeight] ? std::optional(factors) : std::nullopt;
}

/// A workgroup computes 32 x 32 of a product.
Dims workgroups_for(const Dims& products) {
  return {ceil_div(products[kWidth], 32), ceil_div(products[kHeight], 32),
          element_count(Dims(products.begin(), kHeight))};
}

/// With few workgroups and long sums, as in attention between channels, most of a GPU would be idle. So each
/// sum is then cut into parts, which are multiplied as matrices of their own.
void cut_long_sums(Factors& factors, bool transposes_second) {
  const int64_t length = factors.inputs[0].shape[kWidth];
  int64_t parts = 1;
  while (element_count(workgroups_for(factors.products)) * parts < 512 && parts < 64 &&
         length % (2 * parts) == 0 && length / parts >= 512)
    parts *= 2;
  if (parts < 8) return;
  for (Tensor& input : factors.inputs) {
    const int summed = &input == factors.inputs.data() || transposes_second ? kWidth : kHeight;
    input.shape[kPart] = factors.products[kPart] = parts;
    input.shape[summed] /= parts;
    input.strides[kPart] = input.shape[summed] * input.strides[summed];
  }
}

/// Makes `blob` new memory for a dense tensor, and returns that.
Result<Tensor> new_tensor(DType type, const Dims& sizes, ncnn::VkMat& blob, const ncnn::Option& opt) {
  blob = BlobShape::on_gpu({element_count(sizes)}, type).allocate(opt.workspace_vkallocator);
  if (blob.empty()) return out_of_memory();
  return dense_tensor(type, sizes, memory_of(blob));
}

}  // namespace

MatrixProduct::MatrixProduct(const GpuLayer& owner, bool transposes_second, const ncnn::Option& opt)
    : owner_(owner), transposes_second_(transposes_second), options_(opt) {
  options_.use_fp16_arithmetic = false;
  works_ =
      pipeline_for(storage_type(opt)) != nullptr && (!owner.registration().probe || gives_known_answer());
}

const ncnn::Pipeline* MatrixProduct::pipeline_for(DType type) const {
  const std::lock_guard lock(mutex_);
  ncnn::Pipeline& pipeline = pipelines_.try_emplace(type, owner_.vkdev).first->second;
  if (pipeline.pipeline()) return &pipeline;
  // A constant of 0 is taken from the push constants instead.
  enum { kProductScale = 1, kTransposesSecond = 6, kConstantCount = 13 };
  std::vector<ncnn::vk_specialization_type> constants(kConstantCount);
  constants[kProductScale].f = 1;
  constants[kTransposesSecond].i = transposes_second_ ? 1 : 0;
  pipeline.set_local_size_xyz(8, 8, 1);
  const ncnn::Option opt = type == DType::f32 ? in_fp32(options_) : options_;
  return pipeline.create(product_shader(), opt, constants) == 0 ? &pipeline : nullptr;
}

// Two products of 1 x 2 and 2 x 3, in whole numbers that every type holds.
bool MatrixProduct::gives_known_answer() const {
  ncnn::VkBlobAllocator memory(owner_.vkdev, 4096);
  ncnn::VkStagingAllocator staging(owner_.vkdev);
  ncnn::Option opt = options_;
  opt.blob_vkallocator = opt.workspace_vkallocator = &memory;
  opt.staging_vkallocator = &staging;
  opt.blob_allocator = opt.workspace_allocator = nullptr;
  ncnn::VkCompute cmd(owner_.vkdev);
  std::array<float, 16> numbers = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14};
  std::array<ncnn::VkMat, 2> inputs;
  cmd.record_upload(ncnn::Mat(2, 1, 2, numbers.data()), inputs[0], opt);
  cmd.record_upload(ncnn::Mat(transposes_second_ ? 2 : 3, transposes_second_ ? 3 : 2, 2, numbers.data()),
                    inputs[1], opt);
  const Result<ncnn::VkMat> product = multiply(inputs, storage_type(opt), cmd, opt);
  ncnn::Mat got;
  return product.ok() && download(owner_, *product, got, cmd, opt) == 0 &&
         std::array{got[0], got[2], got.channel(1)[1]} ==
             (transposes_second_ ? std::array{5.F, 17.F, 127.F} : std::array{9.F, 15.F, 128.F});
}

bool MatrixProduct::suits(const ncnn::VkMat& first, const ncnn::VkMat& second) const {
  const std::optional<Factors> factors = factors_of(BlobShape(first), BlobShape(second), transposes_second_);
  if (!works_ || first.empty() || second.empty() || !factors) return false;
  // The shader binds each list whole, perhaps as a copy in fp32.
  const DeviceProfile& device = owner_.backend()->profile();
  uint64_t bytes = std::max(memory_of(first).size, memory_of(second).size);
  for (const Dims& sizes : {factors->products, factors->inputs[0].shape, factors->inputs[1].shape})
    bytes = std::max(bytes, sizeof(float) * static_cast<uint64_t>(element_count(sizes)));
  return bytes <= std::min<uint64_t>(device.max_binding_bytes, INT32_MAX) &&
         std::ranges::equal(workgroups_for(factors->products), device.max_grid, std::less_equal<int64_t>());
}

Result<ncnn::VkMat> MatrixProduct::multiply(std::array<ncnn::VkMat, 2> inputs, DType result_type,
                                            ncnn::VkCompute& cmd, const ncnn::Option& opt) const {
  for (ncnn::VkMat& input : inputs) {
    if (input.elempack != 1) owner_.vkdev->convert_packing(std::exchange(input, {}), input, 1, cmd, opt);
    if (input.empty()) return out_of_memory();
  }
  const BlobShape first(inputs[0], storage_type(opt));
  const BlobShape second(inputs[1], storage_type(opt));
  Factors factors = *factors_of(first, second, transposes_second_);
  const Dims whole = factors.products;
  cut_long_sums(factors, transposes_second_);
  const int64_t parts = factors.products[kPart];
  const DType type =
      parts == 1 && first.type == result_type && second.type == result_type ? result_type : DType::f32;
  const ncnn::Pipeline* pipeline = pipeline_for(type);
  if (pipeline == nullptr) return failure(StatusCode::device_failure, "ncnn could not create its pipeline");

  // The result lacks the axis of 1 that stood for a vector's.
  const bool has_vector = first.dims == 1 || second.dims == 1;
  const Dims all = has_vector ? Dims{whole[kGroup], whole[kMember], whole[kHeight] * whole[kWidth]}
                              : Dims{whole[kGroup], whole[kMember], whole[kHeight], whole[kWidth]};
  const auto rank = static_cast<size_t>(std::max({first.dims, second.dims, 2}) - (has_vector ? 1 : 0));
  const BlobShape shape =
      BlobShape::on_gpu(Dims(all.end() - rank, rank), result_type, whole[kBatch], BlobShape::kUnpacked);
  const ncnn::VkMat result = shape.allocate(opt.blob_vkallocator);
  if (result.empty()) return out_of_memory();
  Tensor target = matrices_of(shape);
  if (has_vector)
    target.strides = {target.strides[kBatch], target.strides[kMember], shape.w, 0, whole[kWidth], 1};
  target.shape = factors.products;

  GpuBlobs bindings = {inputs[0], inputs[1], result, ncnn::VkMat()};
  std::array<Tensor, 3> views = {factors.inputs[0], factors.inputs[1], target};
  // The shader's push constants: a scale, M, N, K, the batch, the mask's rank, the heads that share a matrix,
  // and the strides of the three lists and of the mask.
  const Dims workgroups = workgroups_for(factors.products);
  std::vector<ncnn::vk_constant_type> constants;
  for (const int64_t number :
       Dims{0, whole[kHeight], whole[kWidth], views[0].shape[kWidth], workgroups[2], 0, 1})
    constants.push_back({static_cast<int>(number)});
  for (size_t which = 0; which < views.size(); ++which) {
    Tensor& view = views[which];
    view.memory = memory_of(bindings[which]);
    const std::optional<int64_t> stride = even_stride(view);
    const bool is_usable = stride && view.type == type;
    // A matrix that all products share is copied only once.
    if (stride == 0) view.shape[kGroup] = view.shape[kMember] = 1;
    constants.push_back(
        {static_cast<int>(is_usable || stride == 0 ? *stride : view.shape[kHeight] * view.shape[kWidth])});
    if (is_usable) continue;
    VKNORM_LET(dense, new_tensor(type, view.shape, bindings[which], opt));
    if (which < inputs.size()) VKNORM_TRY(record_copy(view, dense, 1, owner_.backend(), cmd, opt));
    view = dense;
  }
  constants.push_back({0});
  const ncnn::Mat threads(8 * static_cast<int>(workgroups[0]), 8 * static_cast<int>(workgroups[1]),
                          static_cast<int>(workgroups[2]), nullptr);
  cmd.record_pipeline(pipeline, bindings, {}, constants, threads);
  if (bindings[2].data == result.data) return result;

  Tensor products = views[2];
  if (parts > 1) {
    // The library has no sum, so the mean of the parts is taken, and multiplied by their number.
    const int64_t size = whole[kHeight] * whole[kWidth];
    const Tensor terms = {.shape = {workgroups[2] / parts, size, parts},
                          .strides = {parts * size, 1, size},
                          .memory = products.memory};
    VKNORM_LET(means, new_tensor(type, {terms.shape[0], size}, bindings[3], opt));
    Program averaging = {
        .operands = {{{&kInputOperand, &terms}, {&kOutputOperand, nullptr}, {&kMeasuredMean, &means}}},
        .slots = 3};
    averaging.steps.reduce();
    VKNORM_TRY(record_once({.op = Op::layernorm}, averaging, owner_.backend(), cmd, opt));
    products = dense_tensor(type, whole, means.memory);
  }
  target.shape = whole;
  target.memory = memory_of(result);
  VKNORM_TRY(record_copy(products, target, static_cast<float>(parts), owner_.backend(), cmd, opt));
  return result;
}

}  // namespace vknorm::plugin
