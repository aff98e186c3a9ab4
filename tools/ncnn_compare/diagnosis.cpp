#include "diagnosis.h"

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <numeric>

#include "base/errors.h"
#include "first_fault.h"
#include "ncnn/graph/norms.h"
#include "timing.h"
#include "vknorm/ncnn.h"
#include "worker.h"

namespace vknorm::compare {
namespace {

struct Cure {
  std::string name;
  Request request;
  std::string lines;  ///< For the program.
};

/// The precisions above the request's, from the cheapest up.
std::vector<Cure> precision_cures(const Request& request) {
  std::vector<Cure> cures;
  const auto add = [&](const char* name, const Precision& precision, const std::string& lines) {
    cures.push_back({name, request, "Put this before load_param:\n\n" + lines});
    cures.back().request.precision = precision;
  };
  const std::string no_f16 =
      "    net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = false;\n";
  const std::string bf16 = "    net.opt.use_bf16_packed = net.opt.use_bf16_storage = ";
  const DType storage = request.precision.storage;
  if (request.precision.computes_in_f16()) {
    add("fp16 arithmetic off", {.storage = DType::f16, .fp16_arithmetic = false},
        "    net.opt.use_fp16_arithmetic = false;\n");
  }
  if (storage == DType::f16) add("bf16", {.storage = DType::bf16}, no_f16 + bf16 + "true;\n");
  if (storage != DType::f32) add("f32", {.storage = DType::f32}, no_f16 + bf16 + "false;\n");
  return cures;
}

/// What LoadOptions::disable can leave to ncnn in this net. The names that concern the fault come first.
std::vector<std::string> names_to_disable(const ncnn::Net& net, const Fault& fault) {
  std::vector<int> layers(net.layers().size());
  std::iota(layers.begin(), layers.end(), 0);
  layers.insert(layers.begin(), fault.layers.begin(), fault.layers.end());
  const Report report = report_fusions(net);
  std::vector<std::string> names;
  const auto add = [&](const std::string& name) {
    if (std::ranges::count(names, name) == 0) names.push_back(name);
  };
  for (const int index : layers) {
    for (const FusionReport& fusion : report.fusions) {
      if (std::ranges::count(fusion.layers, index) == 0) continue;
      for (const plugin::ChainKind& chain : plugin::kChainKinds) {
        if (fusion.pattern.find(chain.name) != std::string::npos) add(chain.name);
      }
    }
    const ncnn::Layer& layer = *net.layers()[index];
    if (plugin::find_known_type(layer.typeindex) != nullptr) add(layer.type);
  }
  return names;
}

Cure disabling(Request request, const std::vector<std::string>& names) {
  request.disable.insert(request.disable.end(), names.begin(), names.end());
  std::string quoted;
  for (const std::string& name : request.disable)
    quoted += concat(quoted.empty() ? "" : ", ", std::quoted(name));
  return {"disable " + (names.size() == 1 ? names[0] : "all of those"), request,
          concat("Load the model with these lines:\n\n",
                 "    vknorm::LoadOptions options;\n    options.disable = {", quoted,
                 "};\n    vknorm::load_param(net, path, options);\n")};
}

class Diagnosis {
 public:
  explicit Diagnosis(const Nets& nets) : nets_(nets), truth_(nets.reference.outputs()) {}

  Result<std::string> run() {
    const Model& model = nets_.model;
    if (std::isnan(distance(truth_, truth_).relative)) {
      VKNORM_LET(fault, find_first_nan(model, nets_.reference));
      return "ncnn's fp32 result on the CPU has NaNs already, so the cause is in the model or its inputs.\n" +
             fault.description;
    }
    if (!model.expected.empty() && !is_right(distance(truth_, model.expected).relative)) {
      return std::string(
          "ncnn's fp32 result on the CPU is already far from --expect. So the cause is not 16 bits, the GPU "
          "or\n"
          "vknorm, but the conversion, or an input that is not the one that gave --expect.\n");
    }
    const double stock_error = error_of(nets_.stock);
    const double fused_error = error_of(nets_.fused);
    if (is_right(fused_error) && is_right(stock_error)) return std::string();

    announce("to find the fault");
    LoadedNet& wrong = is_right(fused_error) ? nets_.stock : nets_.fused;
    VKNORM_LET(fault, find_first_fault(model, wrong, nets_.reference, nets_.request.tolerance));
    if (is_right(fused_error)) {
      return "With vknorm the result is right. Stock ncnn's is wrong: it has " + error_in_words(nets_.stock) +
             ".\n" + fault.description;
    }
    const char* cause = is_right(stock_error) ? "vknorm is the cause, since stock ncnn's result is right.\n"
                                              : "Stock ncnn's is wrong too.\n";
    text_ = "The result is wrong: it has " + error_in_words(nets_.fused) + ".\n" + cause + fault.description +
            "\n";
    std::vector<Cure> cures = precision_cures(nets_.request);
    if (is_right(stock_error)) {
      const std::vector<Cure> disablings = disabling_cures(fault);
      cures.insert(cures.begin(), disablings.begin(), disablings.end());
    }
    for (const Cure& cure : cures) {
      VKNORM_LET(works, try_cure(cure));
      if (works) return text_;
    }
    return text_ +
           (is_right(stock_error)
                ? "Nothing helps. Load this model with net.load_param, and please report it.\n"
                : "No precision helps, so ncnn's GPU layer computes something else than its CPU layer.\n");
  }

 private:
  bool is_right(double error) const { return error <= nets_.request.tolerance; }
  double error_of(const LoadedNet& net) const { return distance(net.outputs(), truth_).relative; }

  /// What the net's result has, as the end of a sentence.
  std::string error_in_words(const LoadedNet& net) const {
    const Outputs outputs = net.outputs();
    for (size_t index = 0; index < outputs.size(); ++index) {
      const std::vector<float>& values = outputs[index];
      if (values.size() != truth_[index].size())
        return concat(values.size(), " values in an output that should have ", truth_[index].size());
      const auto is_finite = [](float value) { return std::isfinite(value); };
      if (!std::isfinite(error_of(net)) && !std::ranges::all_of(values, is_finite))
        return "values that are not finite";
    }
    return concat("a relative error of ", std::setprecision(2), error_of(net));
  }

  std::vector<Cure> disabling_cures(const Fault& fault) const {
    const std::vector<std::string> names = names_to_disable(nets_.fused.net(), fault);
    std::vector<Cure> cures;
    for (const std::string& name : names) cures.push_back(disabling(nets_.request, {name}));
    if (names.size() > 1) cures.push_back(disabling(nets_.request, names));
    return cures;
  }

  Result<bool> try_cure(const Cure& cure) {
    announce(cure.name);
    VKNORM_LET(net, LoadedNet::on_gpu(nets_.model, cure.request, Variant::fused, nets_.device));
    // From the second inference on, it has the kernels that it keeps.
    for (int run = 0; run < 2; ++run) VKNORM_TRY(net->infer());
    if (!is_right(error_of(*net))) {
      text_ += "Tried " + cure.name + ": it has " + error_in_words(*net) + ".\n";
      return false;
    }
    const std::vector<Inference> both = {[&] { return nets_.fused.infer(); }, [&] { return net->infer(); }};
    VKNORM_TRY(warm_up(both.back(), nets_.device.info));
    VKNORM_LET(ms, time_in_turns(both, nets_.request));
    const bool is_wider =
        cure.request.precision.storage == DType::f32 && nets_.request.precision.storage != DType::f32;
    text_ += concat("The cure is ", cure.name, ", with ", error_in_words(*net), ". An inference then takes ",
                    std::fixed, std::setprecision(2), ms[1], " ms and not ", ms[0],
                    is_wider ? ",\nand blobs and weights take twice the memory" : "", ".\n", cure.lines);
    return true;
  }

  const Nets& nets_;
  Outputs truth_;
  std::string text_;
};

}  // namespace

Result<std::string> diagnose(const Nets& nets) {
  return Diagnosis(nets).run();
}

}  // namespace vknorm::compare
