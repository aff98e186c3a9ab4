// What a program may do with one Extractor: feed any blobs and extract any, in any order.
#pragma once

#include "random_script.h"

namespace vknorm::test {

struct Action {
  enum Kind { feed, feed_on_gpu, clear_on_gpu, extract, extract_on_gpu };

  Kind kind;
  int blob;
  BlobSpec spec = {};  ///< Of what is fed.
  unsigned seed = 0;   ///< Of its values.
};

struct Session {
  bool light = true;
  std::vector<Action> actions = {};
};

/// The sizes of every blob of a net, for one length of its inputs.
using BlobSizes = std::vector<Dims>;

/// One that stock ncnn can serve: it never runs out of inputs, nor meets blobs that do not fit each other.
/// Most blobs are fed with the first of `sizes`, and some with the second.
Session random_session(const ncnn::Net& stock, const std::array<BlobSizes, 2>& sizes, Dice& dice);

std::string to_string(const Session& session, const ncnn::Net& net);

/// The blobs are those that are extracted.
Outcome run_session(const ncnn::Net& net, const Session& session);

}  // namespace vknorm::test
