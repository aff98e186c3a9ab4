// A model may use layer types that its program registers itself. The tool lacks their code, and so cannot run
// it.
#pragma once

#include <set>

#include "request.h"
#include "vknorm/status.h"

namespace vknorm::compare {

/// The types in a text .param file that neither this ncnn nor the plugin has.
std::set<std::string> find_missing_types(const std::string& param_path);

/// Why a model with those types cannot be timed.
Status cannot_run(const std::set<std::string>& missing_types);

/// What describe_fusions says of the model, with empty layers in the place of those types.
Result<std::string> list_fusions(const ModelFiles& files, const Request& request,
                                 const std::set<std::string>& missing_types);

}  // namespace vknorm::compare
