#include "ncnn/layers/norm_layer.h"

#include "ncnn/layers/params.h"

namespace vknorm::plugin {

bool NormLayer::is_norm_type(int type_index) {
  return type_index == type::LayerNorm || type_index == type::RMSNorm || type_index == type::GroupNorm ||
         type_index == type::InstanceNorm;
}

NormLayer* NormLayer::from(ncnn::Layer* layer) {
  return is_norm_type(layer->typeindex) ? static_cast<NormLayer*>(GpuLayer::from(layer)) : nullptr;
}

Status NormLayer::configure(const ncnn::ParamDict& dictionary) {
  // All four have size, eps and affine in this order; GroupNorm's group count comes before them.
  const int first = kind_ == type::GroupNorm ? 1 : 0;
  Params params(dictionary);
  groups_ = kind_ == type::GroupNorm ? params.whole(0, 1) : 1;
  size_ = params.whole(first, 0);
  eps_ = params.real(first + 1, 0.001F);
  affine_ = params.whole(first + 2, 1) != 0;
  VKNORM_TRY(params.status());
  if (affine_ && size_ <= 0)
    return invalid("affine is set, so parameter ", first, " must give the number of weights, but it is ",
                   size_);
  if (groups_ <= 0 || size_ % groups_ != 0)
    return invalid(groups_, " groups do not divide ", size_, " channels");
  leave_to_ncnn(eps_ < 0 ? "its eps is negative" : unknown_parameter(dictionary, {0, 1, 2, first + 2}));

  // A layer for the GPU also runs on the CPU, for an app that turns Vulkan off after loading. Not every
  // release has one for each norm.
  ncnn::Layer* stock = vkdev != nullptr ? ncnn::create_layer_vulkan(kind_) : nullptr;
  if (stock == nullptr) stock = ncnn::create_layer_cpu(kind_);
  if (stock == nullptr) return {};
  stock_ = std::make_unique<Original>(stock, Original::Options{.is_lazy = vkdev != nullptr});
  take_identity(*stock, *this);
  return stock->load_param(params.typed()) == 0 ? Status() : invalid("ncnn refuses its parameters");
}

int NormLayer::load_model(const ncnn::ModelBin& model) {
  VKNORM_TRY_NCNN(log_status(*this, weights_.load(model, weight_vectors(), size_, "weights")));
  return stock_ ? stock_->load_model(ncnn::ModelBinFromMatArray(weights_.host().data())) : 0;
}

int NormLayer::create_pipeline(const ncnn::Option& opt) {
  const bool is_left = !reason_for_leaving().empty();
  VKNORM_TRY_NCNN(is_left ? GpuLayer::create_pipeline(opt) : SingleLayer::create_pipeline(opt));
  if (!stock_) return 0;
  VKNORM_TRY_NCNN(stock_->create_pipeline(opt));
  support_packing = stock_->layer().support_packing;
  support_any_packing = stock_->layer().support_any_packing;
  support_fp16_storage = stock_->layer().support_fp16_storage;
  support_bf16_storage = stock_->layer().support_bf16_storage;
  return 0;
}

int NormLayer::upload_model(ncnn::VkTransfer& cmd, const ncnn::Option& opt) {
  if (stock_) stock_->upload_model(cmd, opt);
  return SingleLayer::upload_model(cmd, opt);
}

int NormLayer::destroy_pipeline(const ncnn::Option& opt) {
  if (stock_) stock_->destroy_pipeline(opt);
  return SingleLayer::destroy_pipeline(opt);
}

void NormLayer::leave_to_ncnn(const std::string& reason) const {
  const std::lock_guard lock(mutex_);
  if (reason_for_leaving_.empty()) reason_for_leaving_ = reason;
}

std::string NormLayer::reason_for_leaving() const {
  const std::lock_guard lock(mutex_);
  return reason_for_leaving_;
}

int NormLayer::forward(const ncnn::VkMat& input, ncnn::VkMat& output, ncnn::VkCompute& cmd,
                       const ncnn::Option& opt) const {
  if (!stock_ || input.empty() || reason_for_leaving().empty()) {
    const Status status = run(input, output, cmd, opt);
    // ncnn's layer would not check that the blob fits its weights.
    if (status.ok() || status.code() == StatusCode::invalid_input || is_out_of_memory(status) || !stock_)
      return log_status(*this, status);
    leave_to_ncnn(status.message());
  }
  output.release();
  const bool is_spent = may_overwrite(input, opt);
  GpuBlobs outputs(1);
  const int code = stock_->run({input}, outputs, is_spent, cmd, opt);
  output = outputs[0];
  return code;
}

Operation NormLayer::operation() const {
  if (normalizes_rows()) return {.op = kind_ == type::RMSNorm ? Op::rmsnorm : Op::layernorm, .eps = eps_};
  return {.op = kind_ == type::GroupNorm ? Op::groupnorm : Op::instancenorm, .eps = eps_, .groups = groups_};
}

// The rule of ncnn's CPU layers: the fewest trailing axes that hold affine_size elements, else a whole
// channel.
int NormLayer::row_axes(const BlobShape& shape) const {
  if (shape.dims <= 2 || size_ == shape.w) return 1;
  return size_ == shape.w * shape.h ? 2 : shape.dims - 1;
}

int64_t NormLayer::row_width(const BlobShape& shape) const {
  return shape.w * (row_axes(shape) >= 2 ? shape.h : 1) * (row_axes(shape) == 3 ? shape.d : 1);
}

Status NormLayer::describe(const BlobShape& shape, Operands& operands) const {
  if (normalizes_rows()) {
    const int64_t width = row_width(shape);
    if (affine_ && size_ != width)
      return invalid("it has ", size_, " weights, but the blob's rows have ", width, " elements");
    operands.input = shape.as_rows(width);
  } else {
    if (is_one_channel(shape) && shape.h > 1 && size_ == shape.h && !has_advised_.exchange(true)) {
      log_error(*this,
                "a 2-D blob is one channel to InstanceNorm; the layer that normalizes each of its rows is "
                "GroupNorm, with as many groups as rows");
    }
    operands.input = is_one_channel(shape) ? shape.as_one_channel() : shape.as_channels();
    const int64_t channels = operands.input.shape[1];
    // ncnn's GroupNorm sizes its groups by the parameter even when it has no weights.
    if ((affine_ || kind_ == type::GroupNorm) && size_ != channels)
      return invalid("it is for ", size_, " channels, but the blob has ", channels);
  }
  operands.weight = weights_.tensor(0);
  operands.bias = weights_.tensor(1);
  return {};
}

ncnn::Mat NormLayer::stock_view(ncnn::Mat item) const {
  const BlobShape shape(item);
  // Where ncnn's InstanceNorm takes packs, it takes their lanes for channels, and reads past one weight.
  if (is_one_channel(shape)) {
    return {static_cast<int>(shape.h * shape.w), item.data,
            item.elemsize / static_cast<size_t>(item.elempack), 1};
  }
  // The norms of release 20260113 know nothing of a fourth dimension.
  if (item.dims == 4) {
    const int channel = item.d * item.h * item.w;
    item.w = normalizes_rows() ? static_cast<int>(row_width(shape)) : channel;
    item.h = channel / item.w;
    item.d = 1;
    item.dims = 3;
  }
  return item;
}

int NormLayer::forward_inplace(ncnn::Mat& blob, const ncnn::Option& opt) const {
  if (!stock_) return log_status(*this, invalid("this build of ncnn has no such layer for the CPU"));
  if (blob.empty()) return log_status(*this, invalid("the input blob is empty"));
  Operands unused;
  VKNORM_TRY_NCNN(log_status(*this, describe(BlobShape(blob), unused)));
  // With this option, ncnn's GroupNorm takes for granted that Net has packed the blob.
  ncnn::Option stock_opt = opt;
  stock_opt.use_packing_layout = blob.elempack > 1;
  for (int index = 0; index < batch_size(blob); ++index) {
    ncnn::Mat item = stock_view(batch_item(blob, index));
    VKNORM_TRY_NCNN(stock_->layer().forward_inplace(item, stock_opt));
  }
  return 0;
}

}  // namespace vknorm::plugin
