#include "inputs.h"

#include <algorithm>
#include <charconv>
#include <climits>
#include <sstream>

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

Result<ncnn::Mat> blob_from_file(const std::string& path) {
  Result<npy::Reader> reader = npy::Reader::open(path);
  if (!reader.ok()) return reader.status();
  VKNORM_TRY(check_blob_shape(path, reader->shape()));
  const Result<HostTensor> tensor = reader->read(DType::f32);
  if (!tensor.ok()) return tensor.status();
  return blobs::make_blob({.shape = tensor->shape}, decode(*tensor), 0);
}

Result<ncnn::Mat> random_blob(const std::string& text, std::mt19937& random) {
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
  fill_random(values, -1, 1, random);
  return blobs::make_blob({.shape = shape}, values, 0);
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
    const Result<ncnn::Mat> blob =
        source.ends_with(".npy") ? blob_from_file(source) : random_blob(source, random);
    if (!blob.ok()) return invalid(blob.status().message(), " (the inputs are:", listed, ")");
    inputs[index] = *blob;
  }
  return inputs;
}

}  // namespace vknorm::compare
