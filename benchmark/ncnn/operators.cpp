#include "operators.h"

#include <algorithm>
#include <regex>

#include "base/errors.h"
#include "blobs.h"
#include "ncnn_setup.h"

namespace vknorm::bench {
namespace {

/// Lines of a .param file from blob "in" to blob "out#", in which # is the number of the repeat.
struct Block {
  Dims blob;
  std::string lines;
  int64_t weights = 0;
};

std::string constant(const char* name, int64_t w, int64_t h, int64_t c) {
  return concat("MemoryData ", name, "# 0 1 ", name, "# 0=", w, " 1=", h, " 2=", c, "\n");
}

Block grn_block(const Dims& shape, bool channels_last) {
  const int64_t channels = shape[0] * shape[1];
  const char* image = channels_last ? "2,0,1" : "2,1,2";
  const auto along = [&](const char* name) {
    return channels_last ? constant(name, channels, 1, 1) : constant(name, 1, 1, channels);
  };
  return {
      channels_last ? Dims{shape[2], shape[3], channels} : Dims{channels, shape[2], shape[3]},
      concat("Split s# 1 3 in a# b# c#\nReduction g# 1 1 a# g# 0=8 1=0 -23303=", image,
             " 4=1 5=1\nSplit t# 1 2 g# d# e#\nReduction m# 1 1 d# m# 0=3 4=1\n"
             "BinaryOp p# 1 1 m# p# 1=1 2=1e-6\nBinaryOp n# 2 1 e# p# n# 0=3\nBinaryOp q# 2 1 b# n# q# 0=2\n",
             along("w"), "BinaryOp r# 2 1 q# w# r# 0=2\n", along("v"),
             "BinaryOp u# 2 1 r# v# u#\nBinaryOp out# 2 1 u# c# out#\n"),
      2 * channels};
}

std::optional<Block> block_of(const SuiteCase& c) {
  const Dims& shape = c.shape;
  const int64_t width = last_size(shape);
  const Dims rows = {element_count(shape) / width, width};
  const Dims image(shape.begin() + 1, static_cast<size_t>(shape.rank() - 1));
  const bool over_channels = c.variant == Variant::over_channels;
  if (c.variant == Variant::int8 || (c.variant == Variant::channels_last && shape[0] > 1))
    return std::nullopt;
  if (c.op == Op::grn) return grn_block(shape, c.variant == Variant::channels_last);
  if (c.variant == Variant::given)
    return Block{image, concat("BatchNorm out# 1 1 in out# 0=", shape[1], "\n"), 4 * shape[1]};
  if (c.op == Op::softmax)
    return Block{over_channels ? image : rows,
                 concat("Softmax out# 1 1 in out# 0=", over_channels ? 0 : 1, " 1=1\n")};
  if (c.op == Op::logsoftmax)
    return Block{rows, "Softmax s# 1 1 in s# 0=1 1=1\nUnaryOp out# 1 1 s# out# 0=8\n"};
  if (over_channels)
    return Block{image, concat("Normalize out# 1 1 in out# 2=1e-12 9=1 3=", shape[1], "\n"), shape[1]};
  if (c.op == Op::l2norm) {
    return Block{rows,
                 "Split s# 1 2 in a# b#\nReduction n# 1 1 a# n# 0=8 1=0 -23303=1,-1 4=1 5=1\n"
                 "BinaryOp m# 1 1 n# m# 0=4 1=1 2=1e-12\nBinaryOp out# 2 1 b# m# out# 0=3\n"};
  }
  if (c.variant == Variant::gated) {
    return Block{shape,
                 concat("Split s# 1 2 in a# b#\n", constant("g", width, 1, shape[0]),
                        "BinaryOp m# 2 1 a# g# m# 0=2\nBinaryOp t# 2 1 m# b# t#\nLayerNorm n# 1 1 t# n# 0=",
                        width, "\n", constant("w", width, 1, shape[0]), "BinaryOp p# 2 1 n# w# p# 0=2\n",
                        constant("v", width, 1, shape[0]), "BinaryOp out# 2 1 p# v# out#\n"),
                 (2 + 3 * shape[0]) * width};
  }
  // Each repeat swaps heads and tokens, so that no further layer is needed between them.
  return Block{shape,
               concat("RMSNorm n# 1 1 in n# 0=", width, "\nPermute p# 1 1 n# p# 0=2\n",
                      constant("c", width / 2, shape[0], 0), constant("s", width / 2, shape[0], 0),
                      "RotaryEmbed out# 3 1 p# c# s# out#\n"),
               width + width * shape[0]};
}

Result<double> median_ms(TestBed& bed, const Block& block, const ncnn::VkMat& input, int repeats) {
  std::string lines = "Input out0 0 1 out0\n";
  for (int repeat = 1; repeat <= repeats; ++repeat) {
    const std::string numbered = std::regex_replace(block.lines, std::regex("#"), std::to_string(repeat));
    lines += std::regex_replace(numbered, std::regex(" in "), concat(" out", repeat - 1, " "));
  }
  const auto layers = std::ranges::count(lines, '\n');
  const std::vector weights(static_cast<size_t>(block.weights * repeats), 0.5F);
  ncnn::Net net;
  VKNORM_TRY(bed.load(net, concat("7767517\n", layers, " ", 2 * layers, "\n", lines), weights));
  std::array<double, 7> times{};
  VKNORM_TRY(bed.raise_clock());
  for (double& time : times) {
    VKNORM_LET(timing, bed.run(net, input, net.layers().back()->tops[0]));
    time = timing.total_ms;
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

}  // namespace

Result<std::optional<double>> time_stock_operator(TestBed& bed, const SuiteCase& suite_case, DType type) {
  const bool software = ncnn_setup::is_software(bed.info());
  const std::optional<Block> block = block_of(software ? shrunk(suite_case, 1 << 14) : suite_case);
  if (!block) return std::optional<double>();
  bed.begin_case(type);
  ncnn::Mat blob = blobs::create_blob({block->blob, type, blobs::natural_pack(block->blob)});
  constexpr char kOrdinaryByte = 0x3c;  // Repeated, it is a number between 0.01 and 1.1 in every type.
  std::fill_n(static_cast<char*>(blob.data), blob.total() * blob.elemsize, kOrdinaryByte);
  VKNORM_LET(input, bed.upload(blob));
  // The difference between a long chain and a short one leaves out what a submission costs.
  const int extra_repeats = software || element_count(block->blob) > 8'000'000 ? 4 : 32;
  VKNORM_LET(short_ms, median_ms(bed, *block, input, 2));
  VKNORM_LET(long_ms, median_ms(bed, *block, input, 2 + extra_repeats));
  return std::optional(1000 * (long_ms - short_ms) / extra_repeats);
}

}  // namespace vknorm::bench
