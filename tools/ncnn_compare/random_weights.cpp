#include "random_weights.h"

#include <algorithm>
#include <cmath>

#include <layer.h>
#include <modelbin.h>

namespace vknorm::compare {
namespace {

/// Answers a layer's requests for weights, and notes them as a .bin file would hold them.
class Inventor : public ncnn::ModelBin {
 public:
  Inventor(std::vector<unsigned char>& file, std::mt19937& random, bool first_is_gain)
      : file_(&file), random_(&random), next_is_gain_(first_is_gain) {}

  using ncnn::ModelBin::load;
  ncnn::Mat load(int count, int type) const override {
    ncnn::Mat array(count);
    if (array.empty()) return array;
    const std::span values(static_cast<float*>(array), static_cast<size_t>(count));
    // Only matrices and kernels carry a type tag, and four zero bytes say fp32.
    if (type == 0) {
      file_->insert(file_->end(), 4, 0);
      // For unit gain: the fan-in is not known here, but is near the root of the count.
      const float bound = std::pow(static_cast<float>(count), -0.25F);
      // A large matrix repeats itself, since a billion random numbers would take longer than all else. The
      // period is a prime, so that its rows still differ.
      constexpr size_t kPeriod = 262139;
      fill_random(values.first(std::min(values.size(), kPeriod)), -bound, bound, *random_);
      for (size_t first = kPeriod; first < values.size(); first += kPeriod)
        std::copy_n(values.begin(), std::min(kPeriod, values.size() - first), &values[first]);
    } else {
      // Positive, because BatchNorm has a variance among its vectors.
      fill_random(values, next_is_gain_ ? 0.5F : 0.01F, next_is_gain_ ? 1.5F : 0.2F, *random_);
      next_is_gain_ = false;
    }
    const auto* bytes = static_cast<const unsigned char*>(array.data);
    file_->insert(file_->end(), bytes, bytes + values.size_bytes());
    return array;
  }

 private:
  std::vector<unsigned char>* file_;
  std::mt19937* random_;
  mutable bool next_is_gain_;
};

}  // namespace

void fill_random(std::span<float> values, float low, float high, std::mt19937& random) {
  std::ranges::generate(values,
                        [&] { return low + (high - low) * static_cast<float>(random() >> 8U) * 0x1p-24F; });
}

std::vector<unsigned char> random_weights(ncnn::Net& net, unsigned seed) {
  std::vector<unsigned char> file;
  std::mt19937 random(seed);
  for (ncnn::Layer* layer : net.layers()) {
    layer->load_model(Inventor(file, random, layer->type.ends_with("Norm") || layer->type == "FWHT"));
  }
  return file;
}

}  // namespace vknorm::compare
