// A residual add, an RMSNorm and a ReLU become one dispatch, with no change to the model.
#include <cstdio>

#include <net.h>
#include <vknorm/ncnn.h>

constexpr const char* kParam = R"(7767517
5 5
Input    in0  0 1 in0
Input    in1  0 1 in1
BinaryOp add  2 1 in0 in1 sum
RMSNorm  norm 1 1 sum normalized 0=2 1=1e-5
ReLU     relu 1 1 normalized out0
)";
constexpr float kWeights[] = {1, 1};

int main() {
  ncnn::Net net;
  net.opt.use_vulkan_compute = true;
  vknorm::register_layers(net);
  if (net.load_param_mem(kParam) != 0) return 1;
  for (const vknorm::Fusion& fusion : vknorm::fuse_layers(net)) std::puts(fusion.pattern.c_str());
  net.load_model(reinterpret_cast<const unsigned char*>(kWeights));

  float x[] = {3, -2};
  float residual[] = {4, 1};
  ncnn::Extractor extractor = net.create_extractor();
  extractor.input("in0", ncnn::Mat(2, x).clone());
  extractor.input("in1", ncnn::Mat(2, residual).clone());
  ncnn::Mat output;
  if (extractor.extract("out0", output) != 0) return 1;
  std::printf("%.2f %.2f\n", output[0], output[1]);
}
