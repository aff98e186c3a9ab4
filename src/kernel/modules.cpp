#include "kernel/modules.h"

#include <array>

namespace vknorm {
namespace {

// NOLINTBEGIN(modernize-avoid-c-arrays): the compiler counts the words.
constexpr uint32_t kNormShared[] = {
#include "norm_shared.inc"
};
constexpr uint32_t kNormShared16bit[] = {
#include "norm_shared_16bit.inc"
};
constexpr uint32_t kNormArithmetic[] = {
#include "norm_arithmetic.inc"
};
constexpr uint32_t kNormArithmetic16bit[] = {
#include "norm_arithmetic_16bit.inc"
};
constexpr uint32_t kNormShuffle[] = {
#include "norm_shuffle.inc"
};
constexpr uint32_t kNormShuffle16bit[] = {
#include "norm_shuffle_16bit.inc"
};
constexpr uint32_t kHadamardShared[] = {
#include "hadamard_shared.inc"
};
constexpr uint32_t kHadamardShared16bit[] = {
#include "hadamard_shared_16bit.inc"
};
constexpr uint32_t kHadamardShuffle[] = {
#include "hadamard_shuffle.inc"
};
constexpr uint32_t kHadamardShuffle16bit[] = {
#include "hadamard_shuffle_16bit.inc"
};
constexpr uint32_t kProbeArithmetic[] = {
#include "probe_arithmetic.inc"
};
constexpr uint32_t kProbeShuffle[] = {
#include "probe_shuffle.inc"
};

template <size_t kWords>
constexpr ShaderModule embedded(const char* name, const uint32_t (&words)[kWords]) {
  return {name, words, kWords};
}
// NOLINTEND(modernize-avoid-c-arrays)

constexpr std::array kNormModules = {
    embedded("norm_shared", kNormShared),         embedded("norm_shared_16bit", kNormShared16bit),
    embedded("norm_arithmetic", kNormArithmetic), embedded("norm_arithmetic_16bit", kNormArithmetic16bit),
    embedded("norm_shuffle", kNormShuffle),       embedded("norm_shuffle_16bit", kNormShuffle16bit),
};

constexpr std::array kHadamardModules = {
    embedded("hadamard_shared", kHadamardShared),
    embedded("hadamard_shared_16bit", kHadamardShared16bit),
    embedded("hadamard_shuffle", kHadamardShuffle),
    embedded("hadamard_shuffle_16bit", kHadamardShuffle16bit),
};

constexpr std::array kProbeModules = {embedded("probe_arithmetic", kProbeArithmetic),
                                      embedded("probe_shuffle", kProbeShuffle)};

}  // namespace

const ShaderModule& norm_module(Exchange exchange, bool storage_16bit) {
  return kNormModules[2 * static_cast<size_t>(exchange) + (storage_16bit ? 1 : 0)];
}

const ShaderModule& hadamard_module(Exchange exchange, bool storage_16bit) {
  return kHadamardModules[(exchange == Exchange::shuffle ? 2U : 0U) + (storage_16bit ? 1U : 0U)];
}

const ShaderModule& probe_module(Exchange exchange) {
  return kProbeModules[exchange == Exchange::shuffle ? 1 : 0];
}

}  // namespace vknorm
