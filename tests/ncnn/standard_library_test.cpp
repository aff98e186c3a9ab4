// Built with libstdc++'s checked containers, which are larger than those in ncnn, as MSVC's are in a Debug
// build. Every other test of the plugin shows that an ordinary build is not refused.
#include "ncnn/standard_library.h"

int main() {
  return vknorm::plugin::has_larger_vectors_than(ncnn::Net()) ? 0 : 1;
}
