#include "inputs.h"

#include <algorithm>
#include <charconv>
#include <climits>
#include <cmath>
#include <set>
#include <sstream>

#include <layer.h>
#include <layer_type.h>

#include "base/errors.h"
#include "blobs.h"
#include "npy/npy.h"
#include "random_weights.h"

namespace vknorm::compare {
namespace {

Status check_blob_shape(const std::string& source, const Dims& shape) {
  if (shape.rank() < 1 || shape.rank() > 4) {
    return invalid(source, " has ", shape.rank(), " axes, but an ncnn blob has 1 to 4 and no batch axis");
  }
  const int64_t count = element_count(shape);
  if (count < 1 || count > INT_MAX) return invalid(source, " must have between 1 and ", INT_MAX, " elements");
  return {};
}

/// Random token ids are below this, which any vocabulary has.
constexpr float kRandomTokens = 100;

/// From here on, a float does not hold every integer.
constexpr float kMaxTokens = 1 << 24;

struct Array {
  Dims shape;
  std::vector<float> values;
};

Result<Array> read_array(const std::string& path) {
  VKNORM_LET(reader, npy::Reader::open(path, npy::Accepting::floats_and_integers));
  VKNORM_TRY(check_blob_shape(path, reader.shape()));
  VKNORM_LET(tensor, reader.read(DType::f32));
  return Array{tensor.shape, decode(tensor)};
}

/// Whatever type a file has, token ids reach ncnn as integers, and all else as floats.
Result<ncnn::Mat> blob_of(const Array& array, bool is_token_ids) {
  const std::vector<float>& values = array.values;
  for (size_t index = 0; is_token_ids && index < values.size(); ++index) {
    const float id = values[index];
    if (!(id >= 0 && id < kMaxTokens && id == std::trunc(id)))
      return invalid("an Embed layer takes this input as token ids, but it holds ", id);
  }
  ncnn::Mat blob = blobs::make_blob({.shape = array.shape}, values, 0);
  const size_t channel = static_cast<size_t>(blob.w) * blob.h * blob.d;
  for (size_t index = 0; is_token_ids && index < values.size(); ++index)
    static_cast<int*>(blob)[index / channel * blob.cstep + index % channel] = static_cast<int>(values[index]);
  return blob;
}

Result<Array> random_array(const std::string& text, bool is_token_ids, std::mt19937& random) {
  Dims shape;
  std::istringstream sizes(text + "x");
  for (std::string word; std::getline(sizes, word, 'x');) {
    int size = 0;
    const char* end = word.data() + word.size();
    if (std::from_chars(word.data(), end, size).ptr != end || size < 1) {
      return invalid("expected a shape such as 3x224x224 or a .npy file, but got '", text, "'");
    }
    shape.push_back(size);
  }
  VKNORM_TRY(check_blob_shape("the shape " + text, shape));
  std::vector<float> values(static_cast<size_t>(element_count(shape)));
  fill_random(values, is_token_ids ? 0 : -1, is_token_ids ? kRandomTokens : 1, random);
  for (float& value : values) value = is_token_ids ? std::floor(value) : value;
  return Array{shape, values};
}

/// Whether an input's values are indices into a table.
bool reaches_embedding(const ncnn::Net& net, int blob) {
  namespace type = ncnn::LayerType;
  // A text file's layers come after those whose blobs they read.
  std::set<int> copies = {blob};
  for (const ncnn::Layer* layer : net.layers()) {
    if (layer->bottoms.empty() || !copies.contains(layer->bottoms[0])) continue;
    if (layer->typeindex == type::Embed) return true;
    for (const int moves : {type::Split, type::Reshape, type::ExpandDims, type::Squeeze, type::Flatten,
                            type::Crop, type::Slice}) {
      if (layer->typeindex == moves) copies.insert(layer->tops.begin(), layer->tops.end());
    }
  }
  return false;
}

/// An SDPA layer with a KV cache takes it as its last two inputs, and returns it as its last two outputs.
int updated_cache_of(const ncnn::Net& net, int blob) {
  for (const ncnn::Layer* layer : net.layers()) {
    if (layer->type != "SDPA" || layer->tops.size() != 3 || layer->bottoms.size() < 2) continue;
    if (layer->bottoms.end()[-2] == blob) return layer->tops[1];
    if (layer->bottoms.back() == blob) return layer->tops[2];
  }
  return -1;
}

Status fill(Input& input, const std::string& source, std::mt19937& random) {
  VKNORM_LET(array, source.ends_with(".npy") ? read_array(source)
                                             : random_array(source, input.is_token_ids, random));
  VKNORM_LET(blob, blob_of(array, input.is_token_ids));
  input.values = blob;
  return {};
}

}  // namespace

Result<std::vector<Input>> make_inputs(const ncnn::Net& net, const std::vector<std::string>& arguments,
                                       unsigned seed) {
  std::vector<Input> inputs;
  std::string listed;
  for (const int blob : net.input_indexes()) {
    inputs.push_back({blob, {}, reaches_embedding(net, blob), updated_cache_of(net, blob)});
    if (!inputs.back().is_kv_cache()) listed += " " + net.blobs()[blob].name;
  }
  const Status miscounted =
      invalid("give a --shape or an --input for each of the model's inputs, which are:", listed);
  const auto is_missing = [](const Input& input) { return input.values.empty() && !input.is_kv_cache(); };

  std::mt19937 random(seed);
  for (const std::string& argument : arguments) {
    std::string name = argument.substr(0, argument.find('='));
    const bool is_marked = name.ends_with('!');
    if (is_marked) name.pop_back();
    std::vector<Input*> targets;
    for (Input& input : inputs) {
      const bool is_named =
          name == net.blobs()[input.blob].name || (name == "kv_cache" && input.is_kv_cache());
      if (is_named && argument.find('=') != std::string::npos) targets.push_back(&input);
    }
    const std::string source = targets.empty() ? argument : argument.substr(argument.find('=') + 1);
    if (targets.empty()) {
      const auto next = std::ranges::find_if(inputs, is_missing);
      if (next == inputs.end()) return miscounted;
      targets = {&*next};
    }
    for (Input* input : targets) {
      if (!input->values.empty()) return invalid("input ", name, " is given twice; the inputs are:", listed);
      input->is_token_ids |= is_marked;
      const Status status = fill(*input, source, random);
      if (!status.ok()) return invalid(status.message(), " (the inputs are:", listed, ")");
    }
  }
  if (std::ranges::any_of(inputs, is_missing)) return miscounted;
  return inputs;
}

}  // namespace vknorm::compare
