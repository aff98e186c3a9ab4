// The parameters of ncnn's own layers, which a net forgets as it loads them.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <datareader.h>
#include <net.h>

namespace vknorm::plugin {

/// What a layer has read from its ParamDict, which is too large to keep for each.
class Attributes {
 public:
  Attributes() = default;
  explicit Attributes(const ncnn::ParamDict& dictionary);

  int whole(int id, int absent = 0) const;
  float real(int id, float absent = 0) const;
  const std::vector<int>& list(int id) const { return find(id).list; }
  const std::string& text(int id) const { return find(id).text; }

 private:
  struct Entry {
    int id;
    std::optional<int> whole = std::nullopt;
    std::optional<float> real = std::nullopt;
    std::vector<int> list = {};
    std::string text = {};
  };

  const Entry& find(int id) const;

  std::vector<Entry> entries_;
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
    size_t bytes;
  };
  class Player;

  const ncnn::DataReader* source_;
  mutable std::vector<Entry> entries_;
  mutable std::string bytes_;  ///< Of all entries.
};

}  // namespace vknorm::plugin
