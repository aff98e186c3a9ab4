#include "command/options.h"

#include <algorithm>
#include <charconv>
#include <functional>
#include <string>
#include <utility>
#include <vector>

namespace vknorm::command {
namespace {

using conformance::Op;

template <typename Value>
using Choices = std::vector<std::pair<std::string, Value>>;

/// Options that apply to the same operators, under one heading of --help.
struct Group {
  const char* heading;
  std::vector<Op> operators;
};

const Group kNorms{"All norms", {Op::layernorm, Op::rmsnorm, Op::groupnorm, Op::instancenorm}};
const Group kCentred{"Norms other than rmsnorm", {Op::layernorm, Op::groupnorm, Op::instancenorm}};
const Group kRowNorms{"layernorm and rmsnorm", {Op::layernorm, Op::rmsnorm}};
const Group kChannelNorms{"groupnorm and instancenorm", {Op::groupnorm, Op::instancenorm}};
const Group kGroupNorm{"groupnorm", {Op::groupnorm}};
const Group kFwht{"fwht", {Op::fwht}};

const Choices<DType> kTypes{{"f32", DType::f32}, {"f16", DType::f16}, {"bf16", DType::bf16}};

/// An option whose text goes to `parse`. Unlike CLI11's own conversions, these take no empty text for zero
/// and no leading zero for octal.
CLI::Option* add(CLI::App& app, const std::string& name, const std::string& placeholder,
                 const std::string& help, const std::function<void(const std::string&)>& parse) {
  return app.add_option_function<std::string>(name, parse, help)->type_name(placeholder);
}

template <typename Number>
Number parse_number(const std::string& name, const std::string& text) {
  Number number{};
  const char* last = text.data() + text.size();
  const auto [end, error] = std::from_chars(text.data() + (text.starts_with('+') ? 1 : 0), last, number);
  if (error == std::errc() && end == last) return number;
  throw CLI::ValidationError(
      name,
      "'" + text + "' is not " + (std::is_integral_v<Number> ? "an integer" : "a number") + " in range");
}

template <typename Number, typename Target>
CLI::Option* add_number(CLI::App& app, const std::string& name, const std::string& placeholder,
                        Target& target, const std::string& help) {
  return add(app, name, placeholder, help,
             [name, &target](const std::string& text) { target = parse_number<Number>(name, text); });
}

/// The layers take a block size of 0 to mean none, so here it would be an option that does nothing.
CLI::Option* add_block_size(CLI::App& app, const std::string& name, int64_t& target,
                            const std::string& help) {
  return add(app, name, "B", help, [name, &target](const std::string& text) {
    target = parse_number<int64_t>(name, text);
    if (target <= 0) throw CLI::ValidationError(name, "the block size must be positive, but is " + text);
  });
}

CLI::Option* add_file(CLI::App& app, const std::string& name, Path& target, const std::string& help) {
  return add(app, name, "FILE", help, [name, &target](const std::string& text) {
    if (text.empty()) throw CLI::ValidationError(name, "the file name is empty");
    target = text;
  });
}

template <typename Value, typename Target>
CLI::Option* add_choice(CLI::App& app, const std::string& name, const Choices<Value>& choices, Target& target,
                        const std::string& help) {
  std::string names;
  for (const auto& choice : choices) names += (names.empty() ? "" : "|") + choice.first;
  return add(app, name, names, help, [name, choices, names, &target](const std::string& text) {
    const auto found = std::ranges::find(choices, text, &Choices<Value>::value_type::first);
    if (found == choices.end()) throw CLI::ValidationError(name, "'" + text + "' is not one of " + names);
    target = found->second;
  });
}

Dims parse_shape(const std::string& text) {
  Dims shape;
  for (size_t start = 0; start <= text.size();) {
    const size_t end = std::min(text.find('x', start), text.size());
    const std::string size = text.substr(start, end - start);
    if (size.empty() || size.find_first_not_of("0123456789") != std::string::npos) {
      throw CLI::ValidationError("--shape", "'" + text + "' is not a shape such as 1x320x64x64");
    }
    shape.push_back(parse_number<int64_t>("--shape", size));
    start = end + 1;
  }
  return shape;
}

void add_operator(CLI::App& app, Op& op) {
  Choices<Op> choices;
  for (const Op choice : {Op::layernorm, Op::rmsnorm, Op::groupnorm, Op::instancenorm, Op::fwht}) {
    choices.emplace_back(to_string(choice), choice);
  }
  add_choice(app, "OP", choices, op, "The operator")->required();
}

void add_norm_options(CLI::App& app, Request& request) {
  conformance::Operation& operation = request.operation;
  app.option_defaults()->group(kNorms.heading);
  add_file(app, "--weight", request.weight, "Of the shape of the normalized axes, or [C]");
  add_file(app, "--bias", request.bias, "Likewise");
  add_number<float>(app, "--eps", "E", operation.eps, "Added to the variance (default 1e-5)");
  add_number<float>(app, "--weight-offset", "V", operation.weight_offset,
                    "Added to the weight; Gemma uses 1");
  auto* residual = add_file(app, "--residual", request.residual, "Added to the input before the norm");
  auto* sum = add_file(app, "--sum-out", request.sum_out, "Receives input + residual")->needs(residual);
  add_choice(app, "--sum-dtype", kTypes, request.sum_dtype, "Default: as the input")->needs(sum);
  add_file(app, "--mod-scale", request.mod_scale, "Multiplies the result by 1 + this, broadcast");
  add_file(app, "--mod-shift", request.mod_shift, "Then adds this, broadcast");
  const Choices<Activation> activations{{"silu", Activation::silu},
                                        {"gelu", Activation::gelu},
                                        {"gelu-tanh", Activation::gelu_tanh},
                                        {"relu", Activation::relu}};
  add_choice(app, "--activation", activations, operation.activation, "Applied to the result");
  add_file(app, "--rstd-out", request.rstd_out, "Receives 1 / sqrt(variance + eps), in float32");

  app.option_defaults()->group(kCentred.heading);
  add_file(app, "--mean-out", request.mean_out, "Receives the means, in float32");

  app.option_defaults()->group(kRowNorms.heading);
  auto* axis = add_number<int>(app, "--axis", "A", operation.axis, "The first normalized axis (default -1)");
  app.add_flag("--over-channels", operation.over_channels, "Normalize over C of [N, C, ...]")->excludes(axis);
  add_block_size(app, "--rotate", operation.rotate, "End with an orthonormal FWHT in blocks of B");

  app.option_defaults()->group(kChannelNorms.heading);
  app.add_flag("--channels-last", operation.channels_last, "The input is [N, ..., C], not [N, C, ...]");

  app.option_defaults()->group(kGroupNorm.heading);
  add_number<int64_t>(app, "--groups", "G", operation.groups, "The number of groups (required)");
  app.add_flag("--uneven-groups", operation.uneven_groups, "G need not divide C; the last group is short");
}

void add_fwht_options(CLI::App& app, Request& request) {
  conformance::Operation& operation = request.operation;
  app.option_defaults()->group(kFwht.heading);
  add_number<float>(app, "--scale", "S", operation.scale, "Default: 1 / sqrt(n)");
  add_number<int>(app, "--order", "M", operation.order, "n is M * 2^k, where M is 12, 20, 28 or 40");
  add_block_size(app, "--block", operation.block, "Transform independent blocks of B");
  add_file(app, "--signs", request.signs, "Multiplies the last axis first");
  app.add_flag("--inverse", operation.inverse, "The transposed matrix, then the signs");
}

void check_applicable(const CLI::App& app, Op op) {
  for (const Group* group : {&kNorms, &kCentred, &kRowNorms, &kChannelNorms, &kGroupNorm, &kFwht}) {
    if (std::ranges::count(group->operators, op) != 0) continue;
    for (const CLI::Option* option : app.parse_order()) {
      if (option->get_group() != group->heading) continue;
      throw CLI::ValidationError(option->get_name() + " does not apply to " + to_string(op));
    }
  }
  if (op == Op::groupnorm && app.count("--groups") == 0) {
    throw CLI::ValidationError("groupnorm requires --groups");
  }
}

void add_shared_options(CLI::App& app, Request& request) {
  add_choice(app, "--dtype", kTypes, request.dtype,
             "The input's type on the device. Default: f16 for a float16 file, else f32");
  add_choice(app, "--out-dtype", kTypes, request.out_dtype,
             "Default: as the input. bf16 is saved as float32");
  add_device_options(app, request.device);
  app.add_flag("--batch-invariant", request.operation.batch_invariant,
               "A row's bits do not depend on the row count; for fwht they never do");
  add_norm_options(app, request);
  add_fwht_options(app, request);
  app.callback([&app, &request] { check_applicable(app, request.operation.op); });
}

}  // namespace

void add_device_options(CLI::App& app, DeviceOptions& device) {
  add_number<int>(app, "--device", "N", device.index, "As `vknorm devices` numbers them. Default: the best");
  app.add_flag_callback(
      "--no-subgroups", [&device] { device.subgroups = false; }, "Take the shared-memory path");
}

void add_run_arguments(CLI::App& app, Request& request) {
  add_operator(app, request.operation.op);
  add_file(app, "IN", request.input, "A .npy file of float16, float32 or float64")->required();
  add_file(app, "-o,--output", request.output, "Receives the result")->required();
  app.add_flag("--verify", request.verify, "Check the result against float64, computed on the CPU");
  add_file(app, "--compare", request.compare, "Print the result's distance from this array");
  add_shared_options(app, request);
}

void add_plan_arguments(CLI::App& app, Request& request) {
  add_operator(app, request.operation.op);
  add(app, "--shape", "SHAPE", "The input's, such as 1x320x64x64", [&request](const std::string& text) {
    request.shape = parse_shape(text);
  })->required();
  add_shared_options(app, request);
}

}  // namespace vknorm::command
