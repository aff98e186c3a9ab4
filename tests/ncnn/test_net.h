// A real ncnn::Net, spelled in a few lines of .param text, and what the tests ask of it.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include "blobs.h"
#include "conformance/case.h"
#include "ncnn/deferring/install.h"
#include "vknorm/ncnn.h"

namespace vknorm::test {

using blobs::BlobSpec;
using conformance::Inputs;
using conformance::Op;
using conformance::Operation;
using conformance::Values;

#if NCNN_BATCH
constexpr bool kHasBatches = true;
#else
constexpr bool kHasBatches = false;
#endif

ncnn::Option gpu_options(DType storage = DType::f32);
ncnn::Option cpu_options();

/// Seeded noise around `mean` that all three types hold exactly, if `mean` is small.
Values noise(int64_t count, unsigned seed, double mean = 0);

Values joined(Values first, const Values& second);

/// The text of a .param file with these layers, after an Input layer for each blob that none of them writes.
/// Their parameters may have names (named_parameters.h).
std::string param_text(const std::vector<std::string>& layers);

/// The same in binary form, as ncnn2mem writes it: a number is a float if it is spelled like one. Layers of
/// any type that ncnn lacks get the first custom index.
std::vector<int> param_words(const std::vector<std::string>& layers);

struct Model {
  std::vector<std::string> layers;  ///< Its inputs are "x" and perhaps "r", and its result is "y".
  Values weights = {};
};

struct NetSetup {
  ncnn::Option opt = gpu_options();
  bool plugin = true;
  NcnnOptions options = {};
  std::optional<LoadOptions> load = std::nullopt;  ///< With vknorm::load_param, instead of the two above.
  std::optional<conformance::Narrowing> narrowing = std::nullopt;
  const ncnn::VulkanDevice* device = nullptr;            ///< Instead of the default one.
  std::shared_ptr<plugin::DeviceState> state = nullptr;  ///< Instead of the device's shared one.
  bool binary = false;  ///< Loads the .param in its binary form. Only its first and last blob get names.
  std::function<void(ncnn::Net&)> before_registering = nullptr;
  std::function<void(ncnn::Net&)> after_registering = nullptr;
};

struct Feed {
  const char* name;
  BlobSpec spec;
  Values values;
};

struct Outcome {
  int code = 0;                     ///< ncnn's.
  std::vector<Values> blobs = {};   ///< Those asked for.
  std::vector<Dims> shapes = {};    ///< Likewise.
  uint64_t dispatches = 0;          ///< Recorded by the plugin meanwhile.
  bool reused_first_input = false;  ///< The first blob asked for lies in the first feed's memory.
};

class TestNet {
 public:
  explicit TestNet(const Model& model, const NetSetup& setup = {});

  /// ncnn's code for the load.
  int load_code() const { return load_code_; }
  ncnn::Net& net() { return net_; }

  /// Of the fusions, or else of the first layer of the plugin that is on the GPU. Null if there is none.
  std::shared_ptr<plugin::NcnnBackend> backend() const;

  /// Recorded so far by all the plugin's layers.
  uint64_t dispatch_count() const;

  /// Recorded so far by the fusions, if all of them last ran as a whole, and otherwise 0.
  uint64_t fused_dispatches() const;

  /// Of the latest dispatch that the plugin has recorded on this thread.
  static std::string last_strategy();

  /// Through Mats, as most programs do. Net chooses the type and packing.
  Outcome run(const std::vector<Feed>& feeds, const std::vector<const char*>& outputs = {"y"}) const;

  /// Through VkMats of exactly the feeds' type and packing, which the net alone holds.
  Outcome run_on_device(const std::vector<Feed>& feeds,
                        const std::vector<const char*>& outputs = {"y"}) const;

 private:
  ncnn::Net net_;
  std::vector<plugin::GpuLayer*> ours_;  ///< The net's state comes first.
  uint64_t fused_at_load_ = 0;
  int load_code_ = 0;
};

/// What stock ncnn computes in fp32 on the CPU.
Outcome stock_outcome(const Model& model, const std::vector<Feed>& feeds,
                      const std::vector<const char*>& outputs);

/// The kernels of all that share the backend's state, less the subgroup probe's.
std::vector<Kernel> layer_kernels(const plugin::NcnnBackend& backend);

/// The state of the default device, narrowed.
std::shared_ptr<plugin::DeviceState> narrowed_state(const ncnn::Option& opt,
                                                    const conformance::Narrowing& narrowing);

/// One layer with its weights, and an input for it, with the right result.
struct Sample {
  Operation operation;
  Model model;
  Feed feed;
  Inputs inputs;  ///< As the reference takes them.

  /// Whether `outcome` is a success within the accuracy promise for a result stored as `type`.
  ::testing::AssertionResult check(const Outcome& outcome, DType type) const;
};

/// The .param line, from blob `bottom` to blob `top`. `size` is that of the normalized axes, the channels or
/// the signs, and `affine` says whether there are weights.
std::string layer_line(const Operation& operation, int64_t size, bool affine, const std::string& bottom = "x",
                       const std::string& top = "y");

/// `operation` on a blob. `extra` is appended to the layer's parameters.
Sample make_sample(const Operation& operation, const BlobSpec& spec, const std::string& extra = "",
                   bool affine = true);

/// Whether `got` is `expected`, to within tolerance * (1 + |expected|).
::testing::AssertionResult is_near(const Values& got, const Values& expected, double tolerance);

/// What ncnn logs during `action`.
template <typename Action>
std::string log_of(const Action& action) {
  ::testing::internal::CaptureStderr();
  action();
  return ::testing::internal::GetCapturedStderr();
}

}  // namespace vknorm::test
