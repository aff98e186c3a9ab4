#include "script.h"

#include <iterator>
#include <map>
#include <set>
#include <sstream>

#include "base/errors.h"

namespace vknorm::test {
namespace {

struct Statement {
  std::string top;
  std::string type;
  std::vector<std::string> bottoms = {};
  std::string params = {};
};

void add_weights(int64_t count, Values& weights) {
  // No 16-bit type holds these.
  for (const double value : noise(count, static_cast<unsigned>(weights.size())))
    weights.push_back(0.7 + value / 3);
}

Statement parse(const std::string& text, Values& weights) {
  static const std::set<std::string> kBinaryOps = {"add", "sub", "mul",  "div", "max",
                                                   "min", "pow", "rsub", "rdiv"};
  static const std::set<std::string> kUnaryOps = {"abs", "neg", "square", "sqrt", "rsqrt", "recip"};
  static const std::set<std::string> kReductions = {"sum", "sumsq", "mean", "l2"};
  Statement statement;
  std::istringstream words(text);
  std::string op;
  words >> statement.top >> op >> op;
  std::vector<std::string> rest;
  for (std::string word; words >> word;)
    (std::isalpha(word[0]) != 0 && word.find('=') == std::string::npos ? statement.bottoms : rest)
        .push_back(word);
  std::ostringstream params;
  if (kBinaryOps.contains(op)) {
    statement.type = "BinaryOp";
    params << "op=" << op;
    if (statement.bottoms.size() == 1) params << " with_scalar=1 scalar=" << std::exchange(rest[0], "");
  } else if (kUnaryOps.contains(op)) {
    statement.type = "UnaryOp";
    params << "op=" << op;
  } else if (kReductions.contains(op)) {
    statement.type = "Reduction";
    params << "op=" << op << " all=0 new_axes=1 axes=" << rest[0];
    rest[0] = std::ranges::count(rest, "keep_axes=0") == 0 ? "keep_axes=1" : "";
  } else if (op == "const") {
    statement.type = "MemoryData";
    const Dims sizes = sizes_of_text(rest[0]);
    const int rank = sizes.rank();
    params << "w=" << sizes[rank - 1] << " h=" << (rank > 1 ? sizes[rank - 2] : 0)
           << " c=" << (rank > 2 ? sizes[0] : 0) << " d=" << (rank > 3 ? sizes[1] : 0);
    rest.size() > 1 ? weights.push_back(std::stod(rest[1])) : add_weights(element_count(sizes), weights);
    rest.clear();
  } else {
    statement.type = op;
  }
  for (const std::string& word : rest) {
    word.starts_with('+') ? add_weights(std::stoi(word), weights) : void(params << ' ' << word);
  }
  statement.params = params.str();
  return statement;
}

}  // namespace

Dims sizes_of_text(const std::string& text) {
  Dims sizes;
  std::istringstream words(text);
  for (std::string size; std::getline(words, size, 'x');) sizes.push_back(std::stoi(size));
  return sizes;
}

std::vector<Feed> noise_of_sizes(const std::string& inputs, int batch) {
  constexpr std::array kNames = {"x", "r", "s"};
  std::vector<Feed> feeds;
  std::istringstream words(inputs);
  for (std::string word; words >> word;) {
    const Dims sizes = sizes_of_text(word);
    const int count = feeds.size() < 2 ? batch : 1;
    feeds.push_back({kNames[feeds.size()],
                     {.shape = sizes, .batch = count},
                     noise(element_count(sizes) * count, static_cast<unsigned>(feeds.size()), 0.25)});
  }
  return feeds;
}

std::string describe_norms(const ncnn::Net& net) {
  std::string text;
  std::istringstream lines(describe_fusions(net));
  for (std::string line; std::getline(lines, line);) {
    if (line.find(" run of ") == std::string::npos && !line.starts_with("on the CPU")) text += line + "\n";
  }
  return text;
}

bool needs_later_release(const std::string& script) {
  return std::ranges::any_of(model_of_script(script).layers, [](const std::string& line) {
    const std::string type = line.substr(0, line.find(' '));
    return (type == "RotaryEmbed" || type == "Tile" || type == "Reduction") &&
           !std::unique_ptr<ncnn::Layer>(ncnn::create_layer_vulkan(type.c_str()));
  });
}

Model model_of_script(const std::string& script) {
  Model model;
  std::vector<Statement> statements;
  std::map<std::string, int> readers;
  std::istringstream texts(script);
  for (std::string text; std::getline(texts, text, ';');) {
    for (const std::string& bottom : statements.emplace_back(parse(text, model.weights)).bottoms)
      ++readers[bottom];
  }
  std::map<std::string, int> copies_taken;
  for (const Statement& statement : statements) {
    std::string blobs;
    for (const std::string& bottom : statement.bottoms) {
      const int count = readers[bottom];
      const int copy = copies_taken[bottom]++;
      if (count > 1 && copy == 0) {
        model.layers.push_back("Split split_" + bottom + " 1 " + std::to_string(count) + " " + bottom);
        for (int top = 0; top < count; ++top) model.layers.back() += " " + bottom + "_" + std::to_string(top);
      }
      blobs += count > 1 ? bottom + "_" + std::to_string(copy) + " " : bottom + " ";
    }
    std::string tops = statement.top;
    std::ranges::replace(tops, ',', ' ');
    model.layers.push_back(concat(statement.type, " to_", statement.top, " ", statement.bottoms.size(), " ",
                                  std::ranges::count(tops, ' ') + 1, " ", blobs, tops, " ",
                                  statement.params));
  }
  return model;
}

}  // namespace vknorm::test
