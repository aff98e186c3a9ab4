#include "kernel/modules.h"

#include "shaders.inc"

namespace vknorm {

using namespace embedded;  // NOLINT(google-build-using-namespace)

const ShaderModule& norm_module(Exchange exchange, bool storage_16bit) {
  if (exchange == Exchange::shuffle) return storage_16bit ? norm_shuffle_16bit : norm_shuffle;
  if (exchange == Exchange::arithmetic) return storage_16bit ? norm_arithmetic_16bit : norm_arithmetic;
  return storage_16bit ? norm_shared_16bit : norm_shared;
}

const ShaderModule& hadamard_module(Exchange exchange, bool storage_16bit) {
  if (exchange == Exchange::shuffle) return storage_16bit ? hadamard_shuffle_16bit : hadamard_shuffle;
  return storage_16bit ? hadamard_shared_16bit : hadamard_shared;
}

const ShaderModule& probe_module(Exchange exchange) {
  return exchange == Exchange::shuffle ? probe_shuffle : probe_arithmetic;
}

}  // namespace vknorm
