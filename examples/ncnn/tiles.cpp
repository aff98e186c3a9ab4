// Runs a large image through a net with GroupNorms in tiles, which takes a fraction of the memory. It shows
// how far the tiles are from the whole image's result: with their own statistics, and with shared ones.
//
//     example_tiles [SIZE [TILE]]
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <random>
#include <vector>

#include <net.h>
#include <vknorm/ncnn.h>

namespace {

constexpr const char* kParam = R"(7767517
8 8
Input       in0   0 1 in0
Convolution conv1 1 1 in0 a 0=16 1=3 4=1 6=432
GroupNorm   norm1 1 1 a b 0=4 1=16 3=0
Swish       act1  1 1 b c
Convolution conv2 1 1 c d 0=16 1=3 4=1 6=2304
GroupNorm   norm2 1 1 d e 0=4 1=16 3=0
Swish       act2  1 1 e f
Convolution conv3 1 1 f out0 0=3 1=3 4=1 6=432
)";

/// Each of the three convolutions looks one pixel further.
constexpr int kOverlap = 3;

std::vector<float> random_weights() {
  std::minstd_rand random;
  std::vector<float> weights;
  for (const int count : {432, 2304, 432}) {
    weights.push_back(0);  // ncnn's tag for fp32.
    for (int index = 0; index < count; ++index)
      weights.push_back(static_cast<float>(random() % 201) / 500 - 0.2F);
  }
  return weights;
}

/// A dark corner and a bright one, with some texture.
ncnn::Mat picture(int size) {
  ncnn::Mat image(size, size, 3);
  for (int channel = 0; channel < image.c; ++channel) {
    for (int y = 0; y < size; ++y) {
      for (int x = 0; x < size; ++x) {
        const double across = (x + 0.5) / size;
        const double down = (y + 0.5) / size;
        image.channel(channel).row(y)[x] =
            static_cast<float>(across * down + 0.1 * std::sin(30 * across + 20 * channel * down));
      }
    }
  }
  return image;
}

/// Notes the most memory that blobs have held at once.
struct CountingAllocator : ncnn::VkBlobAllocator {
  using VkBlobAllocator::fastFree;
  using VkBlobAllocator::fastMalloc;
  using VkBlobAllocator::VkBlobAllocator;

  ncnn::VkBufferMemory* fastMalloc(size_t size) override {
    ncnn::VkBufferMemory* memory = VkBlobAllocator::fastMalloc(size);
    if (memory != nullptr) held += memory->capacity;
    peak = std::max(peak, held);
    return memory;
  }
  void fastFree(ncnn::VkBufferMemory* memory) override {
    held -= memory->capacity;
    VkBlobAllocator::fastFree(memory);
  }

  size_t held = 0;
  size_t peak = 0;
};

/// Makes an extractor gather or apply statistics, or neither.
using Mode = std::function<int(ncnn::Extractor&)>;

struct Filter {
  ncnn::Mat run(const ncnn::Mat& image, const Mode& mode = nullptr) {
    ncnn::Extractor extractor = net.create_extractor();
    extractor.set_blob_vkallocator(&memory);
    ncnn::Mat result;
    if ((mode && mode(extractor) != 0) || extractor.input("in0", image) != 0 ||
        extractor.extract("out0", result) != 0)
      std::exit(1);
    return result;
  }

  /// Each tile is run with a margin, which is then left out.
  ncnn::Mat run_in_tiles(const ncnn::Mat& image, int tile, const Mode& mode = nullptr) {
    ncnn::Mat whole(image.w, image.h, 3);
    for (int y = 0; y < image.h; y += tile) {
      for (int x = 0; x < image.w; x += tile) {
        const int top = std::max(y - kOverlap, 0);
        const int left = std::max(x - kOverlap, 0);
        ncnn::Mat part;
        ncnn::copy_cut_border(image, part, top, std::max(image.h - y - tile - kOverlap, 0), left,
                              std::max(image.w - x - tile - kOverlap, 0));
        const ncnn::Mat result = run(part, mode);
        for (int channel = 0; channel < whole.c; ++channel) {
          for (int row = y; row < std::min(y + tile, image.h); ++row)
            std::copy_n(result.channel(channel).row(row - top) + x - left, std::min(tile, image.w - x),
                        whole.channel(channel).row(row) + x);
        }
      }
    }
    return whole;
  }

  const ncnn::Net& net;
  CountingAllocator memory{net.vulkan_device()};
};

/// The norm of the differences over the norm of `whole`.
double relative_error(const ncnn::Mat& tiled, const ncnn::Mat& whole) {
  double differences = 0;
  double squares = 0;
  for (int channel = 0; channel < whole.c; ++channel) {
    for (int pixel = 0; pixel < whole.w * whole.h; ++pixel) {
      differences += std::pow(tiled.channel(channel)[pixel] - whole.channel(channel)[pixel], 2);
      squares += std::pow(whole.channel(channel)[pixel], 2);
    }
  }
  return std::sqrt(differences / squares);
}

}  // namespace

int main(int argc, char** argv) {
  const int size = argc > 1 ? std::atoi(argv[1]) : 1024;
  const int tile = argc > 2 ? std::atoi(argv[2]) : size / 4;
  if (tile < 1 || size < tile)
    return std::puts("usage: example_tiles [SIZE [TILE]], where 1 <= TILE <= SIZE"), 2;
  ncnn::Net net;
  net.opt.use_vulkan_compute = true;
  if (vknorm::load_param_mem(net, kParam) != 0) return 1;
  const std::vector<float> weights = random_weights();
  net.load_model(reinterpret_cast<const unsigned char*>(weights.data()));
  if (!net.opt.use_vulkan_compute) return std::puts("There is no GPU."), 1;

  Filter filter{net};
  const ncnn::Mat image = picture(size);
  const ncnn::Mat whole = filter.run(image);
  const auto print = [&](const char* method, const ncnn::Mat& result) {
    std::printf("%-40s error %.3f, peak %.1f MB\n", method, relative_error(result, whole),
                static_cast<double>(filter.memory.peak) / 1e6);
    filter.memory.peak = 0;
  };
  print("the whole image", whole);
  print("tiles, each with its own statistics", filter.run_in_tiles(image, tile));

  vknorm::TileStatistics statistics(net);
  const auto gather = [&](ncnn::Extractor& extractor) { return statistics.gather(extractor); };
  const auto apply = [&](ncnn::Extractor& extractor) { return statistics.apply(extractor); };
  filter.run(picture(tile), gather);
  print("tiles, with those of a small copy", filter.run_in_tiles(image, tile, apply));

  statistics = vknorm::TileStatistics(net);
  filter.run_in_tiles(image, tile, gather);
  print("tiles, with those merged over the tiles", filter.run_in_tiles(image, tile, apply));

  // The second norm has so far seen tiles that the first normalized each by itself. Another round mends that.
  vknorm::TileStatistics refined(net);
  filter.run_in_tiles(
      image, tile, [&](ncnn::Extractor& extractor) { return refined.gather(extractor) | apply(extractor); });
  statistics = refined;
  print("tiles, after a second round", filter.run_in_tiles(image, tile, apply));

  statistics = vknorm::TileStatistics(net);
  filter.run(image, gather);
  print("tiles, with those of the whole image", filter.run_in_tiles(image, tile, apply));
}
