#include "command/options.h"

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cmath>
#include <concepts>
#include <cstdlib>
#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "layer/operands.h"
#include "layer/operators.h"

namespace vknorm::command {
namespace {

template <typename Value>
using Choices = std::vector<std::pair<std::string, Value>>;

const Choices<DType> kTypes{{"f32", DType::f32}, {"f16", DType::f16}, {"bf16", DType::bf16}};
const Choices<DType> kOutputTypes{kTypes[0], kTypes[1], kTypes[2], {"i8", DType::i8}};

/// An option whose text goes to `parse`. Unlike CLI11's own conversions, these take no empty text for zero
/// and no leading zero for octal.
CLI::Option* add(CLI::App& app, const std::string& name, const std::string& placeholder,
                 const std::string& help, const std::function<void(const std::string&)>& parse) {
  return app.add_option_function<std::string>(name, parse, help)->type_name(placeholder);
}

std::from_chars_result read_number(const char* first, const char* last, std::integral auto& number) {
  return std::from_chars(first, last, number);
}

/// libc++ 16 has no std::from_chars for floats. The program stays in the "C" locale.
std::from_chars_result read_number(const char* first, const char* /*null_terminator*/, float& number) {
  char* end = nullptr;
  errno = 0;
  number = std::strtof(first, &end);
  const bool out_of_range = errno == ERANGE && (number == 0 || std::isinf(number));
  return {end, end == first || out_of_range ? std::errc::invalid_argument : std::errc()};
}

template <typename Number>
Number parse_number(const std::string& name, const std::string& text) {
  Number number{};
  const char* last = text.data() + text.size();
  const auto [end, error] = read_number(text.data() + (text.starts_with('+') ? 1 : 0), last, number);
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
CLI::Option* add_block_size(CLI::App& app, const std::string& name, const std::string& placeholder,
                            int64_t& target, const std::string& help) {
  return add(app, name, placeholder, help, [name, &target](const std::string& text) {
    target = parse_number<int64_t>(name, text);
    if (target <= 0) throw CLI::ValidationError(name, "the block size must be positive, but is " + text);
  });
}

CLI::Option* add_file(CLI::App& app, const std::string& name, std::string& target, const std::string& help) {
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

Dims parse_list(const std::string& name, const std::string& text, char separator, const char* digits,
                const char* expected) {
  Dims list;
  for (size_t start = 0; start <= text.size();) {
    const size_t end = std::min(text.find(separator, start), text.size());
    const std::string number = text.substr(start, end - start);
    if (number.empty() || number.find_first_not_of(digits) != std::string::npos) {
      throw CLI::ValidationError(name, "'" + text + "' is not " + expected);
    }
    list.push_back(parse_number<int64_t>(name, number));
    start = end + 1;
  }
  return list;
}

void add_operator(CLI::App& app, Op& op) {
  Choices<Op> choices;
  for (const Operator& row : kOperators) choices.emplace_back(row.name, static_cast<Op>(choices.size()));
  add_choice(app, "OP", choices, op, "The operator")->required();
}

std::string dashed(std::string name) {
  std::ranges::replace(name, '_', '-');
  return name;
}

template <typename Field>
CLI::Option* add_parameter(CLI::App& app, const Parameter& parameter, Field& target) {
  const std::string name = "--" + dashed(parameter.name);
  if constexpr (std::is_same_v<Field, bool>) {
    return app.add_flag(name, target, parameter.help);
  } else if constexpr (std::is_enum_v<ValueOf<Field>>) {
    Choices<ValueOf<Field>> choices;
    for (const auto& kind : kinds_of(ValueOf<Field>{}))
      choices.emplace_back(dashed(kind.name), static_cast<ValueOf<Field>>(choices.size()));
    std::erase_if(choices, [](const auto& choice) { return choice.first == "none"; });
    return add_choice(app, name, choices, target, parameter.help);
  } else {
    if constexpr (std::is_same_v<Field, int64_t>) {
      if (target == 0 && !parameter.required)
        return add_block_size(app, name, parameter.symbol, target, parameter.help);
    }
    using Number = std::conditional_t<std::is_integral_v<Field>, Field, float>;
    return add_number<Number>(app, name, parameter.symbol, target, parameter.help);
  }
}

/// The heading in --help for the options of a trait: the operators that have it.
std::string heading(Trait trait) {
  std::string names;
  for (const Operator& row : kOperators) {
    if (row.has(trait)) names += (names.empty() ? "For " : ", ") + std::string(row.name);
  }
  return names;
}

/// The options that apply only to operators with a trait.
using OptionTraits = std::map<const CLI::Option*, Trait>;

void check_applicable(const CLI::App& app, const OptionTraits& traits, const Operator& chosen) {
  for (const CLI::Option* option : app.parse_order()) {
    if (!traits.contains(option) || chosen.has(traits.at(option))) continue;
    throw CLI::ValidationError(option->get_name() + " does not apply to " + chosen.name);
  }
  for (const Parameter& parameter : kParameters) {
    const std::string name = "--" + dashed(parameter.name);
    if (!parameter.required || !chosen.has(parameter.trait) || app.count(name) != 0) continue;
    throw CLI::ValidationError(chosen.name + (" requires " + name));
  }
}

/// For the layers, a parameter at its default is no parameter.
void check_needs(const CLI::App& app, const Request& request) {
  const auto need = [&](const char* option, bool has_it, const char* other) {
    if (app.count(option) != 0 && !has_it) throw CLI::RequiresError(option, other);
  };
  need("--sum-out", request.has_file("residual") || request.has_file("gate"), "--residual or --gate");
  need("--mod-offset", request.has_file("mod_scale"), "--mod-scale");
  need("--slope", request.operation.activation == Activation::leaky_relu, "--activation leaky-relu");
  if (!request.has_file("input") || request.has_file("output")) return;
  if (!request.statistics_only()) throw CLI::RequiredError("--output");
  for (const char* option : {"--out-dtype", "--compare", "--weight-offset"}) need(option, false, "--output");
}

void add_shared_options(CLI::App& app, Request& request) {
  add_choice(app, "--dtype", kTypes, request.dtype,
             "The input's type on the device. Default: f16 for a float16 file, else f32");
  add_choice(app, "--out-dtype", kOutputTypes, request.out_dtype,
             "Default: as the input. bf16 is saved as float32, and i8 needs --scale-out");
  add(app, "--out-axes", "AXES", "The output's axis order, as for NumPy's transpose",
      [&request](const std::string& text) {
        request.out_axes = parse_list("--out-axes", text, ',', "-0123456789", "an axis order such as 1,0,2");
      });
  add_device_options(app, request.device);

  OptionTraits traits;
  const auto limit = [&](CLI::Option* option, Trait trait) { traits[option->group(heading(trait))] = trait; };
  for (const Parameter& parameter : kParameters) {
    const auto declare = [&](auto field) { return add_parameter(app, parameter, request.operation.*field); };
    CLI::Option* option = std::visit(declare, parameter.field);
    // An operator that lacks this one keeps its promise anyway.
    if (option->get_name() != "--batch-invariant") limit(option, parameter.trait);
  }
  for (const OperandKind& kind : kOperands) {
    const std::string name =
        "--" + dashed(kind.name) + (is_written(kind.role) && kind.shape != ShapeRule::scales ? "-out" : "");
    CLI::Option* option = add_file(app, name, request.files[kind.name], kind.help);
    limit(option, kind.trait);
    if (kind.role != Role::sum) continue;
    limit(add_choice(app, "--sum-dtype", kTypes, request.sum_dtype, "Default: as the input")->needs(option),
          kind.trait);
  }
  app.get_option("--over-channels")->excludes("--axis");
  app.callback([&app, &request, traits] {
    check_applicable(app, traits, operator_of(request.operation.op));
    check_needs(app, request);
  });
}

}  // namespace

void add_device_options(CLI::App& app, DeviceOptions& device) {
  add_number<int>(app, "--device", "N", device.index, "As `vknorm devices` numbers them. Default: the best");
  app.add_flag_callback(
      "--no-subgroups", [&device] { device.subgroups = false; }, "Take the shared-memory path");
  add_file(app, "--tuning-file", device.tuning_file, "Launch settings from `vknorm tune`");
}

void add_run_arguments(CLI::App& app, Request& request) {
  add_operator(app, request.operation.op);
  add_file(app, "IN", request.files["input"], "A .npy file of float16, float32 or float64")->required();
  add_file(app, "-o,--output", request.files["output"],
           "Receives the result. Without it, only --mean-out and --rstd-out are computed");
  app.add_flag("--verify", request.verify, "Check the result against float64, computed on the CPU");
  add_file(app, "--compare", request.compare, "Print the result's distance from this array");
  add_shared_options(app, request);
}

void add_plan_arguments(CLI::App& app, Request& request) {
  add_operator(app, request.operation.op);
  add(app, "--shape", "SHAPE", "The input's, such as 1x320x64x64", [&request](const std::string& text) {
    request.shape = parse_list("--shape", text, 'x', "0123456789", "a shape such as 1x320x64x64");
  })->required();
  add_shared_options(app, request);
}

}  // namespace vknorm::command
