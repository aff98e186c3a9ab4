#include "net_workload.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <random>
#include <span>
#include <sstream>

#include "conformance/accuracy.h"
#include "vknorm/host.h"

namespace vknorm::bench {
namespace {

using conformance::Op;

std::vector<float> noise(int64_t count, float mean, float deviation, unsigned seed) {
  std::mt19937 random(seed);
  std::normal_distribution<float> distribution(mean, deviation);
  std::vector<float> values(static_cast<size_t>(count));
  std::ranges::generate(values, [&] { return distribution(random); });
  return values;
}

/// Repeats a run of noise of prime length, which is quick and leaves no two rows alike.
void fill_with_noise(ncnn::Mat& blob, DType type) {
  const std::vector<float> values = noise(1048573, 0.5F, 1, 1);
  const std::vector<std::byte> run = encode(type, values.data(), values.size());
  const size_t bytes = blob.total() * blob.elemsize;
  for (size_t done = 0; done < bytes; done += run.size()) {
    std::memcpy(static_cast<std::byte*>(blob.data) + done, run.data(), std::min(run.size(), bytes - done));
  }
}

conformance::Values widened(std::span<const float> values) {
  return {values.begin(), values.end()};
}

}  // namespace

std::string chain_of(const char* type, const std::string& params, int layers) {
  std::ostringstream text;
  text << "7767517\n" << layers + 1 << ' ' << layers + 1 << "\nInput input 0 1 0\n";
  for (int layer = 1; layer <= layers; ++layer) {
    text << type << " layer" << layer << " 1 1 " << layer - 1 << ' ' << layer << ' ' << params << '\n';
  }
  return text.str();
}

NetWorkload::NetWorkload(const SuiteCase& suite_case, DType type) : op_(suite_case.op), spec_{.type = type} {
  const Dims& shape = suite_case.shape;
  const int64_t width = shape[shape.rank() - 1];
  if (normalizes_rows()) {
    groups_ = element_count(shape) / width;
    spec_.shape = {groups_, width};
  } else {
    const int64_t channels = shape[0] * shape[1];
    const int64_t columns = shape.rank() > 2 ? width : 1;
    groups_ = op_ == Op::groupnorm ? shape[0] * suite_case.groups : channels;
    spec_.shape = {channels, element_count(shape) / channels / columns, columns};
  }
  spec_.pack = blobs::natural_pack(spec_.shape);
  const int64_t weights = normalizes_rows() ? width : spec_.shape[0];
  weight_ = noise(weights, 1, 0.02F, 2);
  if (op_ != Op::rmsnorm) bias_ = noise(weights, 0, 0.1F, 3);
  input_ = blobs::create_blob(spec_);
  if (!input_.empty()) fill_with_noise(input_, type);
}

std::string NetWorkload::param_text(int layers) const {
  constexpr std::array kTypes = {"LayerNorm", "RMSNorm", "GroupNorm", "InstanceNorm"};
  const std::string size = std::to_string(weight_.size());
  const std::string params = op_ == Op::groupnorm ? "0=" + std::to_string(groups_) + " 1=" + size + " 2=1e-5"
                                                  : "0=" + size + " 1=1e-5";
  return chain_of(kTypes[static_cast<size_t>(op_)], params, layers);
}

std::vector<float> NetWorkload::weight_file(int layers) const {
  std::vector<float> file;
  for (int layer = 0; layer < layers; ++layer) {
    file.insert(file.end(), weight_.begin(), weight_.end());
    file.insert(file.end(), bias_.begin(), bias_.end());
  }
  return file;
}

NetWorkload::Accuracy NetWorkload::check(const ncnn::Mat& output) const {
  const int64_t size = elements() / groups_;
  const size_t channels = normalizes_rows() ? weight_.size() : weight_.size() / static_cast<size_t>(groups_);
  const int64_t samples = std::clamp<int64_t>((int64_t{1} << 20) / size, 2, 61);
  Accuracy accuracy;
  for (int64_t sample = 0; sample < samples; ++sample) {
    const int64_t group = sample * (groups_ - 1) / (samples - 1);
    const size_t first = normalizes_rows() ? 0 : static_cast<size_t>(group) * channels;
    const auto count = static_cast<int64_t>(channels);
    const conformance::Inputs inputs = {
        .shape = normalizes_rows() ? Dims{size} : Dims{1, count, size / count},
        .input = widened(blobs::read_blob(input_, type(), group * size, size)),
        .weight = widened(std::span(weight_).subspan(first, channels)),
        .bias = bias_.empty() ? conformance::Values{} : widened(std::span(bias_).subspan(first, channels))};
    const conformance::Values got = widened(blobs::read_blob(output, type(), group * size, size));
    const conformance::Comparison comparison = conformance::compare_output(
        op_, inputs.shape, type(), got, conformance::reference({.op = op_}, inputs).output);
    accuracy.max_error = std::max(accuracy.max_error, comparison.max_error);
    accuracy.as_promised = accuracy.as_promised && comparison.ok();
  }
  return accuracy;
}

}  // namespace vknorm::bench
