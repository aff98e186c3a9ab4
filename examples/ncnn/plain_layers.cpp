// A runtime that must call net.load_param itself still gets vknorm's norms, as plain layers.
#include <cstdio>

#include <net.h>
#include <vknorm/ncnn.h>

constexpr const char* kParam = R"(7767517
2 2
Input    in0  0 1 in0
RMSNorm  norm 1 1 in0 out0 0=2 1=1e-5
)";
constexpr float kWeights[] = {1, 1};

int main() {
  ncnn::Net net;
  net.opt.use_vulkan_compute = true;
  vknorm::register_layers(net);
  if (net.load_param_mem(kParam) != 0) return 1;
  net.load_model(reinterpret_cast<const unsigned char*>(kWeights));

  float x[] = {7, -1};
  ncnn::Extractor extractor = net.create_extractor();
  extractor.input("in0", ncnn::Mat(2, x).clone());
  ncnn::Mat output;
  if (extractor.extract("out0", output) != 0) return 1;
  std::printf("%.2f %.2f\n", output[0], output[1]);
}
