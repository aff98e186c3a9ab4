#pragma once

#include "ncnn/deferring/install.h"

namespace vknorm::plugin {

/// Puts deferring layers in the place of those that the ledger's regions need, and appends the hidden layers
/// and the ledger. Every blob keeps its index and its producer's.
void wire(ncnn::Net& net, std::unique_ptr<Ledger> ledger);

}  // namespace vknorm::plugin
