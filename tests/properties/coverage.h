#pragma once

#include <string>
#include <vector>

#include "conformance/planning.h"

namespace vknorm::testing {

/// Works out, from the dispatches alone and as the shaders would, which addresses of the output they write.
/// Describes it if one is no element or lies outside its binding, or if a norm, or any pass of a transform,
/// does not write each element exactly once.
std::vector<std::string> coverage_faults(const conformance::Planned& planned);

}  // namespace vknorm::testing
