// Times the suite on ggml's Vulkan back end, in f32, which is all that its norms take. Prints CSV.

#include <ggml-alloc.h>
#include <ggml-cpp.h>
#include <ggml-vulkan.h>

#include <algorithm>
#include <chrono>
#include <iostream>
#include <random>

#include "suite.h"

namespace vknorm::bench {
namespace {

using conformance::Op;

/// Past this, ggml multiplies by the dense matrix.
constexpr int64_t kMaxHadamardSize = 512;
constexpr int kMaxCalls = 200;
constexpr size_t kMaxTensors = 4 * kMaxCalls;

/// A graph of dependent calls, built as ggml's users build theirs: weight and bias are nodes of their own.
class Chain {
 public:
  Chain(ggml_backend_t backend, const SuiteCase& suite_case, int calls)
      : backend_(backend),
        context_(ggml_init({kMaxTensors * ggml_tensor_overhead() + ggml_graph_overhead(), nullptr, true})),
        allocator_(ggml_gallocr_new(ggml_backend_get_default_buffer_type(backend))),
        graph_(ggml_new_graph(context_.get())) {
    const Dims& shape = suite_case.shape;
    const Op op = suite_case.op;
    const int64_t width = shape[shape.rank() - 1];
    const bool by_channel = op == Op::groupnorm || op == Op::instancenorm;
    ggml_tensor* x = by_channel ? input(element_count(shape) / shape[0] / shape[1], 1, shape[1], shape[0])
                                : input(width, element_count(shape) / width);
    ggml_tensor* weight = by_channel ? input(1, 1, shape[1]) : input(width, op == Op::fwht ? width : 1);
    ggml_tensor* bias = by_channel ? input(1, 1, shape[1]) : input(width);
    ggml_context* context = context_.get();
    const auto groups = static_cast<int>(op == Op::groupnorm ? suite_case.groups : x->ne[2]);
    for (int call = 0; call < calls; ++call) {
      if (op == Op::fwht) {
        x = ggml_mul_mat(context, weight, x);
        ggml_mul_mat_set_hint(x, GGML_HINT_SRC0_IS_HADAMARD);
      } else if (op == Op::rmsnorm) {
        x = ggml_mul(context, ggml_rms_norm(context, x, 1e-5F), weight);
      } else {
        x = by_channel ? ggml_group_norm(context, x, groups, 1e-5F) : ggml_norm(context, x, 1e-5F);
        x = ggml_add(context, ggml_mul(context, x, weight), bias);
      }
    }
    ggml_build_forward_expand(graph_, x);
    if (!ggml_gallocr_alloc_graph(allocator_.get(), graph_)) throw std::runtime_error("out of device memory");
    for (ggml_tensor* tensor : inputs_) randomize(tensor, tensor == weight);
  }

  /// The median wall time.
  double microseconds(int runs) {
    std::vector<double> times;
    for (int run = 0; run < runs; ++run) {
      const auto start = std::chrono::steady_clock::now();
      if (ggml_backend_graph_compute(backend_, graph_) != GGML_STATUS_SUCCESS)
        throw std::runtime_error("ggml failed");
      times.push_back(
          std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count());
    }
    std::ranges::sort(times);
    return times[times.size() / 2];
  }

 private:
  ggml_tensor* input(int64_t fastest, int64_t second = 1, int64_t third = 1, int64_t slowest = 1) {
    inputs_.push_back(ggml_new_tensor_4d(context_.get(), GGML_TYPE_F32, fastest, second, third, slowest));
    ggml_set_input(inputs_.back());
    ggml_set_output(inputs_.back());  // Keeps it from being overwritten in one run, for the next.
    return inputs_.back();
  }

  static void randomize(ggml_tensor* tensor, bool near_one) {
    if (tensor->buffer == nullptr) return;  // This operator has no use for it.
    const size_t bytes = ggml_nbytes(tensor);
    std::vector<float> values(std::min<size_t>(bytes / sizeof(float), 4'000'037));
    std::minstd_rand generator;
    std::uniform_real_distribution<float> noise(near_one ? 0.99F : -1, 1.01F);
    for (float& value : values) value = noise(generator);
    const size_t piece = values.size() * sizeof(float);
    for (size_t at = 0; at < bytes; at += piece)
      ggml_backend_tensor_set(tensor, values.data(), at, std::min(piece, bytes - at));
  }

  ggml_backend_t backend_;
  ggml_context_ptr context_;
  ggml_gallocr_ptr allocator_;
  ggml_cgraph* graph_;
  std::vector<ggml_tensor*> inputs_;
};

/// A long chain less a short one, which takes out the cost of submitting and waiting.
double microseconds_each(ggml_backend_t backend, const SuiteCase& suite_case) {
  constexpr int kFew = 2;
  const int many = element_count(suite_case.shape) > 8'000'000 ? 10 : kMaxCalls;
  Chain short_chain(backend, suite_case, kFew);
  Chain long_chain(backend, suite_case, many);
  // Brings the GPU's clock back up.
  const auto warm = std::chrono::steady_clock::now() + std::chrono::milliseconds(150);
  while (std::chrono::steady_clock::now() < warm) long_chain.microseconds(1);
  const double long_time = long_chain.microseconds(5);
  return (long_time - short_chain.microseconds(5)) / (many - kFew);
}

}  // namespace
}  // namespace vknorm::bench

int main() try {
  namespace bench = vknorm::bench;
  const ggml_backend_ptr backend(ggml_backend_vk_init(0));
  std::cout << "name,dtype,peer,us\n";
  for (const bench::SuiteCase& suite_case : bench::standard_suite()) {
    const int64_t width = suite_case.shape[suite_case.shape.rank() - 1];
    if (suite_case.op == bench::Op::fwht && width > bench::kMaxHadamardSize) continue;
    const double microseconds = bench::microseconds_each(backend.get(), suite_case);
    std::cout << suite_case.name << ",f32,ggml," << microseconds << std::endl;
  }
} catch (const std::exception& error) {
  std::cerr << "perf_ggml: " << error.what() << '\n';
  return 1;
}
