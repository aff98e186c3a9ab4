// Never edit this program or its files. fwht.param and fwht.param.bin hold one model that uses every id of
// the FWHT layer, and fwht.bin its signs. fwht.values holds its four blobs, computed with dense float64
// matrices.
#include <cmath>
#include <cstdio>
#include <fstream>
#include <iterator>
#include <vector>

#include <net.h>
#include <vknorm/ncnn.h>

namespace {

constexpr int kBlobs = 4;
constexpr int kWidth = 40;

bool gives(std::vector<float> values, bool binary, bool on_gpu) {
  ncnn::Net net;
  net.opt.use_vulkan_compute = on_gpu;
  net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = false;
  if (vknorm::register_layers(net) != 0) return false;
  if ((binary ? net.load_param_bin("fwht.param.bin") : net.load_param("fwht.param")) != 0) return false;
  if (net.load_model("fwht.bin") != 0 || net.layers()[1]->support_vulkan != on_gpu) return false;

  ncnn::Extractor extractor = net.create_extractor();
  extractor.input(0, ncnn::Mat(kWidth, values.data()).clone());
  for (int blob = 1; blob < kBlobs; ++blob) {
    ncnn::Mat result;
    if (extractor.extract(blob, result) != 0 || result.w != kWidth) return false;
    for (int index = 0; index < kWidth; ++index) {
      if (!(std::abs(result[index] - values[blob * kWidth + index]) < 1e-5F)) return false;
    }
  }
  return true;
}

}  // namespace

int main() {
  std::ifstream file("fwht.values");
  const std::vector<float> values(std::istream_iterator<float>(file), {});
  int failures = 0;
  for (const bool binary : {false, true}) {
    for (const bool on_gpu : {false, true}) {
      const bool right = values.size() == size_t{kBlobs} * kWidth && gives(values, binary, on_gpu);
      std::printf("%s .param on the %s: %s\n", binary ? "binary" : "text", on_gpu ? "GPU" : "CPU",
                  right ? "right" : "WRONG");
      failures += right ? 0 : 1;
    }
  }
  return failures;
}
