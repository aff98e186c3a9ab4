#include "cases.h"

#include <string>

#include "conformance/case_builder.h"

namespace vknorm::other_gpus {
namespace {

struct Variant {
  const char* name;
  DType type;
  bool packed;
};

constexpr Variant kF32{"f32", DType::f32, false};
constexpr Variant kF16{"f16", DType::f16, false};
constexpr Variant kF32Pack4{"f32p4", DType::f32, true};
constexpr Variant kF16Pack4{"f16p4", DType::f16, true};

using conformance::CaseBuilder;

CaseBuilder add_first(const CaseBuilder& norm) {
  return norm.residual().sum();
}

CaseBuilder fuse_all(const CaseBuilder& norm) {
  const Dims row = {norm.get().shape[1]};
  const conformance::Storage storage{norm.get().input.type};
  return add_first(norm)
      .mod_scale(row, storage)
      .mod_shift(row, storage)
      .activation(Activation::silu)
      .rotate(128);
}

CaseBuilder gate_and_modulate(const CaseBuilder& norm) {
  const Dims row = {norm.get().shape[1]};
  const conformance::Storage storage{norm.get().input.type};
  return add_first(norm).broadcast("gate", row, storage).mod_scale(row, storage).mod_shift(row, storage);
}

CaseBuilder rotate_and_quantize(const CaseBuilder& norm) {
  return add_first(norm).rotate(128).quantize();
}

struct Row {
  std::string name;
  CaseBuilder call;
  std::vector<Variant> variants;
  CaseBuilder (*finish)(const CaseBuilder&) = nullptr;  ///< Adds what depends on the variant.
};

}  // namespace

std::vector<conformance::Case> model_cases() {
  using namespace conformance;
  const Row rows[] = {
      {"ln768", layernorm({1500, 768}), {kF32, kF16, kF32Pack4, kF16Pack4}},
      {"ln197", layernorm({512, 197}), {kF32Pack4}},
      {"ln1280", layernorm({1500, 1280}), {kF16Pack4}},
      {"ln4096", layernorm({512, 4096}), {kF32, kF16, kF32Pack4, kF16Pack4}},
      {"ln4099", layernorm({512, 4099}), {kF16}},
      {"ln8192", layernorm({512, 8192}), {kF16}},
      {"rms128", rmsnorm({32768, 128}), {kF16, kF16Pack4}},
      {"rms4096x1", rmsnorm({1, 4096}), {kF16}},
      {"rms4096", rmsnorm({512, 4096}), {kF32, kF16Pack4}},
      {"gn320", groupnorm({1, 320, 64, 64}, 32), {kF32, kF16, kF16Pack4}},
      {"gn128", groupnorm({1, 128, 512, 512}, 32), {kF32, kF16, kF32Pack4, kF16Pack4}},
      {"in128", instancenorm({1, 128, 128, 128}), {kF16, kF16Pack4}},
      {"fwht128", fwht({32768, 128}), {kF16, kF16Pack4}},
      {"fwht4096", fwht({512, 4096}), {kF32, kF16, kF16Pack4}},
      {"signs4096", fwht({512, 4096}).signs(), {kF32, kF32Pack4, kF16Pack4}},
      {"fwht8192", fwht({512, 8192}), {kF16, kF16Pack4}},
      {"fwht32768", fwht({64, 32768}), {kF16}},
      {"addrms4096", rmsnorm({512, 4096}), {kF16}, add_first},
      {"fused4096", layernorm({512, 4096}), {kF16, kF16Pack4}, fuse_all},
      {"l2norm768", l2norm({1500, 768}), {kF16Pack4}},
      {"l2channels", l2norm({1, 96, 128, 128}).over_channels(), {kF16Pack4}},
      {"softmax197", softmax({2364, 197}), {kF16, kF16Pack4}},
      {"softmax4096", softmax({512, 4096}), {kF16Pack4}},
      {"softmax151936", softmax({1, 151936}), {kF16}},
      {"grn384", grn({1, 384, 56, 56}), {kF16Pack4}},
      {"given128", groupnorm({1, 128, 512, 512}, 32).given_statistics(), {kF16Pack4}},
      {"gated1152", layernorm({256, 1152}), {kF16Pack4}, gate_and_modulate},
      {"rope128", rmsnorm({256, 16, 128}).rope({256, 1, 64}), {kF16, kF16Pack4}},
      {"int8_4096", rmsnorm({512, 4096}), {kF16}, rotate_and_quantize},
  };
  std::vector<Case> cases;
  for (const Row& row : rows) {
    for (const Variant& variant : row.variants) {
      const int packed_axis = row.call.get().shape.rank() == 4 ? 1 : 0;
      // ncnn packs its blobs and works in place, which takes another kernel.
      const CaseBuilder typed = row.call.type(variant.type);
      const CaseBuilder call = variant.packed ? typed.layout(pack4(packed_axis)).in_place() : typed;
      cases.push_back((row.finish != nullptr ? row.finish(call) : call).get());
      cases.back().name = row.name + "-" + variant.name;
    }
  }
  return cases;
}

}  // namespace vknorm::other_gpus
