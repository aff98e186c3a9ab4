#include "inputs.h"

#include <algorithm>
#include <charconv>
#include <climits>
#include <cmath>
#include <sstream>

#include "base/errors.h"
#include "blobs.h"
#include "gpu_run.h"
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

}  // namespace

Result<std::vector<ncnn::Mat>> make_inputs(const ncnn::Net& net, const std::vector<std::string>& arguments,
                                           unsigned seed) {
  const std::vector<std::string> names(net.input_names().begin(), net.input_names().end());
  std::string listed;
  for (const std::string& name : names) listed += " " + name;
  if (arguments.size() != names.size()) {
    return invalid("give a --shape or an --input for each of the model's inputs, which are:", listed);
  }

  std::mt19937 random(seed);
  std::vector<ncnn::Mat> inputs(names.size());
  for (const std::string& argument : arguments) {
    const auto named =
        std::ranges::find_if(names, [&](const auto& name) { return argument.starts_with(name + "="); });
    const auto next = std::ranges::find_if(inputs, &ncnn::Mat::empty);
    const auto index =
        static_cast<size_t>(named == names.end() ? next - inputs.begin() : named - names.begin());
    if (!inputs[index].empty())
      return invalid("input ", names[index], " is given twice; the inputs are:", listed);
    const std::string source = named == names.end() ? argument : argument.substr(named->size() + 1);
    const bool is_token_ids = holds_token_ids(net, net.input_indexes()[index]);
    const Result<Array> array =
        source.ends_with(".npy") ? read_array(source) : random_array(source, is_token_ids, random);
    const Result<ncnn::Mat> blob = array.ok() ? blob_of(*array, is_token_ids) : array.status();
    if (!blob.ok()) return invalid(blob.status().message(), " (the inputs are:", listed, ")");
    inputs[index] = *blob;
  }
  return inputs;
}

}  // namespace vknorm::compare
