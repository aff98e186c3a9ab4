// load_param on graphs that ncnn can read, of the layers that the plugin knows, with any parameters and
// wiring. Stock ncnn itself crashes on arbitrary text, so the bytes choose the parts of a well-formed file.
#include <array>
#include <cstdlib>
#include <string>

#include "base/errors.h"
#include "fuzz/choices.h"
#include "vknorm/ncnn.h"

namespace vknorm::testing {
namespace {

// clang-format off
constexpr std::array kLayers = {
    "BinaryOp", "BinaryOp 0=1", "BinaryOp 0=2", "BinaryOp 0=3", "BinaryOp 1=1 2=1e-5", "UnaryOp 0=4", "UnaryOp 0=5",
    "Reduction 0=3 1=0 -23303=1,-1 4=1 5=1", "Reduction 0=8 5=1", "Split", "MemoryData 0=1", "MemoryData 0=4 1=2",
    "Input", "AbsVal", "Clip", "Eltwise", "ExpandDims", "GELU", "GroupNorm", "InstanceNorm", "LayerNorm", "MVN 0=1",
    "Normalize", "Permute", "Power", "RMSNorm", "ReLU", "Reshape", "RotaryEmbed", "Scale", "Softmax 1=1", "Squeeze",
    "Swish", "FWHT"};
constexpr std::array kNumbers = {"0", "1", "2", "3", "4", "-1", "-2", "6", "16", "-233", "2147483647", "-2147483647",
                                 "0.5", "2.0", "-0.5", "1e-6", "3e38"};
// clang-format on

std::string random_parameter(const Choose& choose) {
  const auto number = [&] { return kNumbers[static_cast<size_t>(choose(kNumbers.size()))]; };
  const int64_t id = choose(8) == 7 ? choose(32) : choose(6);
  if (choose(6) != 5) return concat(" ", id, "=", number());
  const int64_t count = choose(6);
  std::string text = concat(" ", -23300 - id, "=", count);
  for (int64_t index = 0; index < count; ++index) text += concat(",", number());
  return text;
}

std::string random_graph(const Choose& choose) {
  std::string lines = "Input in 0 1 0\n";
  const int64_t layers = 1 + choose(24);
  int64_t blobs = 1;
  for (int64_t layer = 0; layer < layers; ++layer) {
    const std::string_view text = kLayers[static_cast<size_t>(choose(kLayers.size()))];
    const std::string_view type = text.substr(0, text.find(' '));
    int64_t bottoms = type == "MemoryData" || type == "Input" ? 0 : 1;
    if (type == "BinaryOp" && text.find("1=1") == text.npos) bottoms = 2;
    if (choose(8) == 7) bottoms = choose(4);
    const int64_t tops = type == "Split" || choose(16) == 15 ? 2 + choose(2) : 1;
    lines += concat(type, " layer", layer, " ", bottoms, " ", tops);
    for (int64_t bottom = 0; bottom < bottoms; ++bottom) lines += concat(" ", blobs - 1 - choose(blobs));
    for (int64_t top = 0; top < tops; ++top) lines += concat(" ", blobs++);
    lines += text.substr(type.size());
    for (int64_t count = choose(3); count > 0; --count) {
      // ncnn reads shape hints without checking their length.
      const std::string parameter = random_parameter(choose);
      if (parameter.find("30=") == std::string::npos) lines += parameter;
    }
    lines += '\n';
  }
  return concat("7767517\n", layers + 1, " ", blobs, "\n", lines);
}

}  // namespace
}  // namespace vknorm::testing

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string text = vknorm::testing::random_graph(vknorm::testing::choices_of({data, size}));
  ncnn::Net net;
  net.opt.use_vulkan_compute = true;
  if (vknorm::load_param_mem(net, text.c_str()) != 0) return 0;
  if (net.vulkan_device() == nullptr) std::abort();  // Then nothing would be tested.
  vknorm::describe_fusions(net);
  return 0;
}
