#include "ncnn/graph/attributes.h"

#include <algorithm>
#include <climits>
#include <cmath>
#include <cstring>

#include "ncnn/layers/params.h"

namespace vknorm::plugin {
namespace {

/// Reaches ParamDict's protected parsers.
struct ParsingDict : ncnn::ParamDict {
  using ParamDict::load_param;
  using ParamDict::load_param_bin;
};

}  // namespace

Attributes::Attributes(const ncnn::ParamDict& dictionary) {
  for (int id = 0; id < kOwnParamIds; ++id) {
    if (dictionary.type(id) == 0) continue;
    Entry& entry = entries_.emplace_back(Entry{.id = id, .text = dictionary.get(id, std::string())});
    if (const int whole = dictionary.get(id, INT_MIN); whole != INT_MIN) entry.whole = whole;
    if (dictionary.get(id, 0.0F) != 0 || dictionary.get(id, 1.0F) != 1) entry.real = dictionary.get(id, 0.0F);
    const ncnn::Mat list = dictionary.get(id, ncnn::Mat());
    if (!list.empty())
      entry.list.assign(static_cast<const int*>(list), static_cast<const int*>(list) + list.w);
  }
}

const Attributes::Entry& Attributes::find(int id) const {
  static const auto& absent = *new Entry{-1};  // Never destroyed: a static's destructor may run a net.
  const auto entry = std::ranges::find(entries_, id, &Entry::id);
  return entry == entries_.end() ? absent : *entry;
}

int Attributes::whole(int id, int absent) const {
  return find(id).whole.value_or(absent);
}

float Attributes::real(int id, float absent) const {
  return find(id).real.value_or(absent);
}

// ncnn scans one int or one string at a time.
int Transcript::scan(const char* format, void* target) const {
  const int result = source_->scan(format, target);
  const auto* found = static_cast<const char*>(target);
  size_t bytes = 0;
  if (result == 1) bytes = std::strstr(format, "%d") != nullptr ? sizeof(int) : std::strlen(found) + 1;
  entries_.push_back({format, result == 1 ? 1U : 0U, bytes});
  bytes_.append(found, bytes);
  return result;
}

size_t Transcript::read(void* target, size_t bytes) const {
  const size_t result = source_->read(target, bytes);
  entries_.push_back({nullptr, result, result});
  bytes_.append(static_cast<const char*>(target), result);
  return result;
}

/// Answers the same calls in the same way.
class Transcript::Player final : public ncnn::DataReader {
 public:
  explicit Player(const Transcript& transcript) : transcript_(&transcript) {}

  int scan(const char* format, void* target) const override {
    while (!has_ended() && transcript_->entries_[next_].format != format) play(nullptr);
    return static_cast<int>(play(target));
  }

  size_t read(void* target, size_t bytes) const override {
    return !has_ended() && transcript_->entries_[next_].bytes == bytes ? play(target) : 0;
  }

  void skip_fields(size_t count) {
    while (count > 0 && !has_ended()) count -= play(nullptr) != 0 ? 1 : 0;
  }

 private:
  bool has_ended() const { return next_ == transcript_->entries_.size(); }

  size_t play(void* target) const {
    if (has_ended()) return 0;
    const Entry& entry = transcript_->entries_[next_++];
    if (target != nullptr) transcript_->bytes_.copy(static_cast<char*>(target), entry.bytes, position_);
    position_ += entry.bytes;
    return entry.result;
  }

  const Transcript* transcript_;
  mutable size_t next_ = 0;
  mutable size_t position_ = 0;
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
