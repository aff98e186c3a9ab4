// Small random nets of norms and their neighbours, with what fuse_layers should make of each norm.
#pragma once

#include <map>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "test_net.h"

namespace vknorm::test {

/// The same numbers from a seed with every standard library.
class Dice {
 public:
  explicit Dice(unsigned seed) : random_(seed) {}

  size_t below(size_t count) { return random_() % count; }
  bool one_in(size_t count) { return below(count) == 0; }

  template <typename Option>
  Option among(std::initializer_list<Option> options) {
    return options.begin()[below(options.size())];
  }

 private:
  std::mt19937 random_;
};

struct GraphLayer {
  std::vector<std::string> bottoms;
  std::vector<std::string> tops;
};

/// A norm, and its fusion by the rules of docs/ncnn.md.
struct Expectation {
  size_t norm = 0;        ///< Into RandomGraph::layers.
  std::string pattern;    ///< Empty if nothing fuses.
  uint32_t bindings = 2;  ///< That one call takes, with weight and bias in one.
};

struct RandomGraph {
  Model model;
  std::vector<GraphLayer> layers;  ///< Those of the model, with its Input layers.
  std::map<std::string, Dims> shapes;
  std::vector<std::string> inputs;
  std::vector<std::string> keep;
  std::vector<std::string> outside;      ///< The float blobs that are neither inputs nor inside a fusion.
  std::vector<std::string> extractable;  ///< Those, and the ones inside.
  std::vector<Expectation> expectations;
  double fed_mean = 0;
  bool has_cpu_layer = false;
  bool has_int8 = false;
  bool has_exact_gelu = false;
  bool transposes_channels = false;
};

RandomGraph random_graph(Dice& dice);

/// What one Extractor is fed beside the inputs, and is asked for, in order.
struct Use {
  std::vector<std::string> fed;
  std::vector<std::string> extracted;
};

/// One that stock ncnn can serve: in light mode, it needs no blob again that a layer has used up.
Use random_use(const RandomGraph& graph, bool light, Dice& dice);

}  // namespace vknorm::test
