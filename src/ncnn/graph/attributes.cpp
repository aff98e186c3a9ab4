#include "ncnn/graph/attributes.h"

#include <cstring>
#include <utility>

namespace vknorm::plugin {
namespace {

/// Reaches ParamDict's protected parsers.
struct ParsingDict : ncnn::ParamDict {
  using ParamDict::load_param;
  using ParamDict::load_param_bin;
};

}  // namespace

// ncnn scans one int or one string at a time.
int Transcript::scan(const char* format, void* target) const {
  const int result = source_->scan(format, target);
  const auto* found = static_cast<const char*>(target);
  size_t bytes = 0;
  if (result == 1) bytes = std::strstr(format, "%d") != nullptr ? sizeof(int) : std::strlen(found) + 1;
  entries_.push_back({format, result == 1 ? 1U : 0U, {found, bytes}});
  return result;
}

size_t Transcript::read(void* target, size_t bytes) const {
  const size_t result = source_->read(target, bytes);
  entries_.push_back({nullptr, result, {static_cast<const char*>(target), result}});
  return result;
}

/// Answers the same calls in the same way.
class Transcript::Player final : public ncnn::DataReader {
 public:
  explicit Player(const Transcript& transcript) : rest_(transcript.entries_) {}

  int scan(const char* format, void* target) const override {
    while (!rest_.empty() && rest_[0].format != format) play(nullptr);
    return rest_.empty() ? 0 : static_cast<int>(play(target));
  }

  size_t read(void* target, size_t bytes) const override {
    return !rest_.empty() && rest_[0].bytes.size() == bytes ? play(target) : 0;
  }

  void skip_fields(size_t count) {
    while (count > 0 && !rest_.empty()) count -= play(nullptr) != 0 ? 1 : 0;
  }

 private:
  size_t play(void* target) const {
    const Entry& entry = std::exchange(rest_, rest_.subspan(1))[0];
    if (target != nullptr) entry.bytes.copy(static_cast<char*>(target), entry.bytes.size());
    return entry.result;
  }

  mutable std::span<const Entry> rest_;
};

void Transcript::replay(const ncnn::Net& net,
                        const std::function<void(size_t, const ncnn::ParamDict&)>& visit) const {
  const bool is_text = entries_.front().format != nullptr;
  Player player(*this);
  player.skip_fields(3);  // The magic number and two counts.
  ParsingDict dictionary;
  for (size_t index = 0; const ncnn::Layer* layer : net.layers()) {
    // The type, in text a name, two counts, and the blobs.
    player.skip_fields((is_text ? 4 : 3) + layer->bottoms.size() + layer->tops.size());
    if ((is_text ? dictionary.load_param(player) : dictionary.load_param_bin(player)) != 0) break;
    visit(index++, dictionary);
  }
}

}  // namespace vknorm::plugin
