// vknorm._core: one call on NumPy arrays, with its keywords read from the tables of parameters and operands.
#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <stdexcept>

#include "base/errors.h"
#include "layer/operands.h"
#include "layer/operators.h"

namespace py = pybind11;

namespace vknorm {
namespace {

/// In the order of DType. NumPy has no bf16.
constexpr std::array kNumpyTypes = {"float32", "float16", "", "int8"};

void check(const Status& status) {
  if (status.code() == StatusCode::device_failure) throw std::runtime_error(status.message());
  if (!status.ok()) throw py::value_error(status.message());
}

template <typename Value>
Value checked(Result<Value> result) {
  check(result.status());
  return *std::move(result);
}

DType type_of(const py::handle& dtype) {
  const std::string name = py::str(py::dtype::from_args(py::reinterpret_borrow<py::object>(dtype)));
  const auto found = std::ranges::find(kNumpyTypes, name);
  if (found == kNumpyTypes.end())
    throw py::value_error("the type " + name + " is not float32, float16 or int8");
  return static_cast<DType>(found - kNumpyTypes.begin());
}

HostTensor to_tensor(const py::handle& given) {
  // Unlike py::array::ensure, this passes on the MemoryError of a view that is too large to copy.
  const py::array array = py::module_::import("numpy").attr("asarray")(given, py::arg("order") = "C");
  HostTensor tensor{type_of(array.dtype())};
  for (py::ssize_t axis = 0; axis < array.ndim(); ++axis) tensor.shape.push_back(array.shape(axis));
  const auto* first = static_cast<const std::byte*>(array.data());
  tensor.elements.assign(first, first + array.nbytes());
  return tensor;
}

py::array to_array(const HostTensor& tensor) {
  return {py::dtype(kNumpyTypes[static_cast<size_t>(tensor.type)]),
          std::vector<py::ssize_t>(tensor.shape.begin(), tensor.shape.end()), tensor.elements.data()};
}

template <typename Field>
void assign(const std::string& name, const py::handle& given, Field& field) {
  using Value = ValueOf<Field>;
  if constexpr (std::is_enum_v<Value>) {
    const auto& kinds = kinds_of(Value{});
    std::string names;
    for (size_t index = 0; index < kinds.size(); ++index) {
      names += concat(index == 0 ? "" : ", ", kinds[index].name);
      if (!given.equal(py::str(kinds[index].name))) continue;
      field = static_cast<Value>(index);
      return;
    }
    throw py::value_error(concat(name, " is ", std::string(py::repr(given)), ", not one of ", names));
  } else {
    try {
      field = given.cast<Value>();
    } catch (const py::cast_error&) {
      throw py::value_error(concat(name, " cannot be ", std::string(py::repr(given))));
    }
  }
}

void read_keyword(const std::string& name, const py::handle& given, Operation& operation, HostCall& call) {
  const Operator& op = operator_of(operation.op);
  const auto parameter = std::ranges::find(kParameters, name, &Parameter::name);
  const auto operand = std::ranges::find(kOperands, name, &OperandKind::name);
  if (parameter != kParameters.end() && op.has(parameter->trait)) {
    std::visit([&](auto field) { assign(name, given, operation.*field); }, parameter->field);
  } else if (operand != kOperands.end() && operand->given != nullptr) {
    call.*operand->given = to_tensor(given);
  } else if (name == "out_dtype") {
    call.output_type = type_of(given);
  } else if (name == "out_axes") {
    std::vector<int64_t> axes;
    assign(name, given, axes);
    call.output_axes = Dims(axes.data(), axes.size());
  } else {
    throw py::value_error(concat(op.name, ": ", name, " does not apply"));
  }
}

/// The results by their names.
py::dict run_on(const std::shared_ptr<Device>& device, const std::string& op, const py::array& input,
                const std::vector<std::string>& wanted, const py::kwargs& keywords) {
  const auto row = std::ranges::find(kOperators, op, &Operator::name);
  if (row == kOperators.end()) throw py::value_error("there is no operator " + op);
  Operation operation{.op = static_cast<Op>(row - kOperators.begin())};
  HostCall call{.input = to_tensor(input)};
  for (const Parameter& parameter : kParameters) {
    if (parameter.required && row->has(parameter.trait) && !keywords.contains(parameter.name))
      throw py::value_error(concat(op, " requires ", parameter.name));
  }
  for (const auto& [name, given] : keywords) read_keyword(py::str(name), given, operation, call);
  const auto wants = [&](const char* name) { return std::ranges::count(wanted, name) > 0; };
  if (wants("sum")) call.sum_type = call.input.type;
  call.mean = wants("mean");
  call.rstd = wants("rstd");
  call.statistics_only = !wants("output") && !wants("scale_out") && (call.mean || call.rstd);

  HostResults results;
  {
    const py::gil_scoped_release released;
    Layer layer = make_layer(operation);
    check(layer.create_pipeline(device));
    results = checked(run(*device, layer, call));
  }
  py::dict named;
  if (!call.statistics_only) named["output"] = to_array(results.output);
  for (const OperandKind& kind : kOperands) {
    if (kind.result != nullptr && results.*kind.result) named[kind.name] = to_array(*(results.*kind.result));
  }
  return named;
}

template <typename Rows, typename Predicate>
std::vector<std::string> names_of(const Rows& rows, Predicate is_listed) {
  std::vector<std::string> names;
  for (const auto& row : rows) {
    if (is_listed(row)) names.emplace_back(row.name);
  }
  return names;
}

}  // namespace
}  // namespace vknorm

PYBIND11_MODULE(_core, module) {
  using namespace vknorm;  // NOLINT(google-build-using-namespace)
  module.attr("version") = vknorm_version();
  const auto all = [](const auto&) { return true; };
  module.attr("operators") = names_of(kOperators, all);
  module.attr("parameters") = names_of(kParameters, all);
  module.attr("operands") =
      names_of(kOperands, [](const OperandKind& kind) { return !is_written(kind.role); });
  module.attr("results") = names_of(kOperands, [](const OperandKind& kind) { return is_written(kind.role); });
  py::class_<Device, std::shared_ptr<Device>>(module, "Device")
      .def(py::init([](std::optional<int> index) { return checked(open_device({.index = index})); }))
      .def("never_close", [](const py::handle& self) { self.inc_ref(); })
      .def("run", run_on);
}
