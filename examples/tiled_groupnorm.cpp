// A VAE that decodes in tiles shows seams if each tile is normalized by itself. This measures the tiles,
// merges their statistics, and then normalizes each as a part of the whole image.
#include <vknorm/host.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

namespace {

constexpr int64_t kChannels = 8;
constexpr int64_t kGroups = 2;
constexpr int64_t kWidth = 16;

template <typename Value>
Value or_exit(vknorm::Result<Value> result) {
  if (result.ok()) return *std::move(result);
  std::fprintf(stderr, "%s\n", result.status().message().c_str());
  std::exit(1);
}

template <typename Number>
vknorm::HostTensor tensor_of(const vknorm::Dims& shape, const std::vector<Number>& values) {
  return {vknorm::DType::f32, shape, vknorm::encode(vknorm::DType::f32, values.data(), values.size())};
}

/// These rows of an image that brightens downwards.
vknorm::HostTensor image_rows(int64_t first, int64_t end) {
  std::vector<double> values;
  for (int64_t channel = 0; channel < kChannels; ++channel) {
    for (int64_t pixel = first * kWidth; pixel < end * kWidth; ++pixel)
      values.push_back(static_cast<double>(pixel) / 100 + std::sin(pixel * (channel + 1)));
  }
  return tensor_of({1, kChannels, end - first, kWidth}, values);
}

/// Of one group, over the tiles so far.
struct Moments {
  double count = 0;
  double mean = 0;
  double variance = 0;

  void merge(const Moments& tile) {
    count += tile.count;
    const double share = tile.count / count;
    const double distance = tile.mean - mean;
    mean += share * distance;
    variance += share * (tile.variance - variance) + share * (1 - share) * distance * distance;
  }
};

}  // namespace

int main() {
  const auto device = or_exit(vknorm::open_device());
  vknorm::GroupNormParams params;
  params.groups = kGroups;
  vknorm::GroupNorm norm(params);
  if (!norm.create_pipeline(device).ok()) return 1;
  const std::vector<vknorm::HostTensor> tiles = {image_rows(0, 16), image_rows(16, 24)};

  std::vector<Moments> groups(kGroups);
  vknorm::HostCall measure;
  measure.statistics_only = measure.mean = measure.rstd = true;
  for (const vknorm::HostTensor& tile : tiles) {
    measure.input = tile;
    const vknorm::HostResults measured = or_exit(vknorm::run(*device, norm, measure));
    const std::vector<float> mean = decode(*measured.mean);
    const std::vector<float> rstd = decode(*measured.rstd);
    for (size_t group = 0; group < groups.size(); ++group) {
      const double variance = std::pow(rstd[group], -2) - params.eps;
      groups[group].merge({static_cast<double>(element_count(tile.shape)), mean[group], variance});
    }
  }

  std::vector<double> mean;
  std::vector<double> rstd;
  for (const Moments& group : groups) {
    mean.push_back(group.mean);
    rstd.push_back(1 / std::sqrt(group.variance + params.eps));
  }
  vknorm::HostCall apply;
  apply.mean_in = tensor_of({1, kGroups}, mean);
  apply.rstd_in = tensor_of({1, kGroups}, rstd);

  // To show that there is no seam, each tile is compared with its rows of the whole image's result.
  const vknorm::HostTensor image = image_rows(0, 24);
  const std::vector<float> whole = or_exit(vknorm::run(*device, norm, image.shape, decode(image)));
  float largest = 0;
  size_t first_pixel = 0;
  for (const vknorm::HostTensor& tile : tiles) {
    apply.input = tile;
    const std::vector<float> part = decode(or_exit(vknorm::run(*device, norm, apply)).output);
    const size_t pixels = part.size() / kChannels;
    for (size_t at = 0; at < part.size(); ++at) {
      const size_t in_whole = at / pixels * (whole.size() / kChannels) + first_pixel + at % pixels;
      largest = std::max(largest, std::abs(part[at] - whole[in_whole]));
    }
    first_pixel += pixels;
  }
  std::printf("The tiles differ from the whole by %.4f\n", largest);
}
