#pragma once

#include <string>
#include <vector>

#include <net.h>

#include "model.h"

namespace vknorm::compare {

/// The net's inputs, in its order, from arguments as in ModelFiles::inputs. "NAME!=" marks token ids that the
/// graph does not show to be such. KV caches are empty, unless "kv_cache=HEADSxTOKENSxWIDTH" fills them all.
Result<std::vector<Input>> make_inputs(const ncnn::Net& net, const std::vector<std::string>& arguments,
                                       unsigned seed);

}  // namespace vknorm::compare
