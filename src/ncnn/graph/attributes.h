// The parameters of ncnn's own layers, which a net forgets as it loads them.
#pragma once

#include <functional>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <datareader.h>
#include <net.h>

namespace vknorm::plugin {

/// What ncnn takes for a bound that is absent.
constexpr float kLargestFloat = std::numeric_limits<float>::max();

/// A layer's parameters. A dictionary is large, so only the layers that the plugin knows keep theirs.
class Attributes {
 public:
  void keep(const ncnn::ParamDict& dictionary) { dictionary_.emplace(dictionary); }

  int whole(int id, int absent = 0) const { return dictionary_->get(id, absent); }
  float real(int id, float absent = 0) const { return dictionary_->get(id, absent); }
  std::string text(int id) const { return dictionary_->get(id, std::string()); }

  /// Whether a text file has given this list without decimal points.
  bool has_whole_numbers(int id) const {
    constexpr int kListOfIntegers = 5;
    return dictionary_->type(id) == kListOfIntegers;
  }

  std::span<const int> list(int id) const {
    const ncnn::Mat array = dictionary_->get(id, ncnn::Mat());  // It shares the dictionary's memory.
    return {static_cast<const int*>(array.data), static_cast<size_t>(array.w)};
  }

 private:
  std::optional<ncnn::ParamDict> dictionary_;
};

/// Notes what a net reads of a .param file, so that ncnn's own parser can be shown the parameters again.
class Transcript final : public ncnn::DataReader {
 public:
  explicit Transcript(const ncnn::DataReader& source) : source_(&source) {}

  int scan(const char* format, void* target) const override;
  size_t read(void* target, size_t bytes) const override;

  /// Gives `visit` the index and the parameters of each layer of the net that has just loaded from this. It
  /// stops where they cannot be read again.
  void replay(const ncnn::Net& net, const std::function<void(size_t, const ncnn::ParamDict&)>& visit) const;

 private:
  struct Entry {
    const char* format;  ///< Null for a binary read.
    size_t result;
    std::string bytes;
  };
  class Player;

  const ncnn::DataReader* source_;
  mutable std::vector<Entry> entries_;
};

}  // namespace vknorm::plugin
