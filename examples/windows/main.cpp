// An ordinary ncnn program for Windows, but for one line. It takes a .param file, such as the one in
// examples/ncnn, and a .bin file.
#include <cstdio>

#include <net.h>
#include <vknorm/ncnn.h>

int wmain(int argc, wchar_t** argv) {
  if (argc != 3) {
    std::fprintf(stderr, "usage: app model.param model.bin\n");
    return 2;
  }
  ncnn::Net net;
  net.opt.use_vulkan_compute = true;
  if (vknorm::load_param(net, argv[1]) != 0) return 1;  // In place of net.load_param(argv[1]).
  if (net.load_model(argv[2]) != 0) return 1;

  // In fp16, the squares of these overflow.
  float values[] = {1000, 2000, 3000, 4000};
  const ncnn::Mat input = ncnn::Mat(4, values).clone();
  ncnn::Mat output;
  ncnn::Extractor extractor = net.create_extractor();
  if (extractor.input("in0", input) != 0 || extractor.extract("out0", output) != 0) return 1;
  std::printf("%.2f %.2f %.2f %.2f\n", output[0], output[1], output[2], output[3]);
  return 0;
}
