#pragma once

#include <vector>

#include "conformance/case.h"

namespace vknorm::other_gpus {

/// Calls of real models, named as in "ln768-f16p4", where p4 stands for ncnn's pack4.
std::vector<conformance::Case> model_cases();

}  // namespace vknorm::other_gpus
