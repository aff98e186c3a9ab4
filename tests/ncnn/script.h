// Models in a line or two. A script is statements such as "d = sub x m", with semicolons between them.
//
//   add sub mul div max min pow A B     where B may be a number; also rsub and rdiv
//   square sqrt rsqrt recip abs neg A
//   mean sum sumsq l2 A AXES [PARAMS]   AXES is such as 1,2; the axes are kept unless PARAMS has keep_axes=0
//   const SIZES [VALUE]                 a MemoryData, such as 8x1x1, of that value or of noise
//   Type BLOBS PARAMS [+COUNT]          any layer of ncnn, with that many weights
//
// Parameters have names (named_parameters.h). "a,b = Slice ..." has two tops.
// A blob that is read twice gets a Split, as it would from a converter.
#pragma once

#include "test_net.h"

namespace vknorm::test {

Model model_of_script(const std::string& script);

/// Noise for x, r and s, of sizes such as "4x8 8". The first two have the batch.
std::vector<Feed> noise_of_sizes(const std::string& inputs, int batch = 1);

/// describe_fusions, without the runs that have no norm and the layers on the CPU.
std::string describe_norms(const ncnn::Net& net);

/// Whether the script has a layer that older releases of ncnn run on the CPU, and this one does.
bool needs_later_release(const std::string& script);

/// Such as "8x3x5".
Dims sizes_of_text(const std::string& text);

}  // namespace vknorm::test
