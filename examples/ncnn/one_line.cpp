// An ordinary ncnn program, but for one line. Its model is a single LayerNorm, so that it needs no files.
#include <cstdio>

#include <net.h>
#include <vknorm/ncnn.h>

constexpr const char* kParam = R"(7767517
2 2
Input     in0  0 1 in0
LayerNorm norm 1 1 in0 out0 0=4 1=1e-5
)";
constexpr float kWeights[] = {1, 1, 1, 1, 0, 0, 0, 0};

int main() {
  ncnn::Net net;
  net.opt.use_vulkan_compute = true;
  if (vknorm::load_param_mem(net, kParam) != 0) return 1;  // In place of net.load_param_mem(kParam).
  net.load_model(reinterpret_cast<const unsigned char*>(kWeights));

  // In fp16, the squares of these overflow.
  float values[] = {1000, 2000, 3000, 4000};
  const ncnn::Mat input = ncnn::Mat(4, values).clone();
  ncnn::Mat output;
  ncnn::Extractor extractor = net.create_extractor();
  if (extractor.input("in0", input) != 0 || extractor.extract("out0", output) != 0) return 1;
  std::printf("%.2f %.2f %.2f %.2f\n", output[0], output[1], output[2], output[3]);
}
