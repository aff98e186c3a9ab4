// A conformance case is one call of one layer, as plain data: the operation, its values and their layout, the
// limits of the device, and the path that the planner should take.
#pragma once

#include "conformance/reference.h"
#include "layer/operands.h"

namespace vknorm::conformance {

/// How a tensor departs from dense row-major order. Sizes are in elements.
struct Layout {
  int packed_axis = -1;   ///< Interleaved by four, as in ncnn's pack4.
  int fastest_axis = -1;  ///< Moved to vary fastest in memory, which makes a transposed view.
  int padded_axis = -1;   ///< Its stride grows by `padding`: a row stride, or padded channels.
  int padding = 0;
  int step = 1;          ///< The stride of the fastest axis.
  int offset = 0;        ///< Tensor::offset.
  int range_offset = 0;  ///< Shifts BufferRange::offset off its alignment.

  bool operator==(const Layout&) const = default;
};

struct Storage {
  DType type = DType::f32;
  Layout layout = {};
};

/// Where a written tensor goes: into a buffer of its own, or in place over another operand, whose type and
/// layout it then has.
enum class Place { own, input, residual, add_after };

/// How a case provides one of kOperands.
struct CaseOperand {
  Storage storage = {};
  Dims shape = {};  ///< For a broadcast operand. If empty, it is the input's shape.
  Place place = Place::own;
  bool loaded = false;  ///< Given to Layer::load_weights, and not passed with the call.
};

enum class Data {
  noise,       ///< Unit noise on a slow wave, so that rows and tiles differ in mean.
  large_mean,  ///< 1e4 +- 0.01.
  outlier,     ///< Noise whose first value is 33000.
  huge,        ///< Noise of magnitude up to 1e15.
  tiny,        ///< Noise of 1e-3, whose variance is less than eps.
  nan,         ///< Noise with one NaN.
  infinity,    ///< Noise with one infinity.
  masked,      ///< Noise of which the first tenth, and every third value, is -infinity.
  ramp,        ///< Rises by 0.001 from each value to the next.
};

/// The tuning that a case starts from. `gpu` is the H100's. `phone` is a small Adreno's, and also turns on
/// the workarounds for that driver, which are harmless on any other.
enum class BaseTuning { device, cautious, gpu, phone };

/// How a case makes the real device imitate a smaller one. A limit of 0 leaves the device's own.
struct Narrowing {
  bool subgroups = true;
  bool shuffle = true;
  bool storage_16bit = true;
  bool smallest_workgroups = false;  ///< 128 invocations and 16 KiB of shared memory.
  uint32_t max_grid = 0;
  uint64_t max_binding_bytes = 0;
  uint32_t binding_alignment = 0;
  uint32_t max_bindings = 0;
  BaseTuning base_tuning = BaseTuning::device;
  std::string tuning = {};  ///< Changes to `base_tuning`, as parse_tuning reads them.
};

/// Every path gives the same numbers, so only the recorded dispatches can prove that a case tests what it is
/// meant to. An expected strategy or module is waived on a device that lacks the features for it.
struct ExpectedPath {
  const char* strategy = nullptr;  ///< Some dispatch must have this strategy.
  const char* module = nullptr;    ///< Some dispatch's module must have this in its name.
  int min_dispatches = 0;
  int max_dispatches = INT32_MAX;
  bool uses_grid_z = false;
  uint32_t norm_flag = 0;  ///< Some dispatch must have this flag, such as shader::kTakesLaps.
};

struct Case {
  std::string name;  ///< Unique in the table, of letters, digits and underscores.
  Operation operation;
  Dims shape;
  Data data = Data::noise;

  Storage input;
  Storage output;
  Place output_place = Place::own;
  bool statistics_only = false;
  std::map<std::string_view, CaseOperand> operands;

  Narrowing device;
  ExpectedPath path;
  bool flushed_results = false;  ///< The device flushes f16 subnormals, so accept 0 for any of them.

  bool has(std::string_view operand) const { return operands.contains(operand); }
  bool loads(std::string_view operand) const { return has(operand) && operands.at(operand).loaded; }
  Dims shape_of(const OperandKind& kind) const;
};

/// The case's values: the same on every platform, and rounded to the types that store them.
Inputs make_inputs(const Case& c);

Result<DeviceProfile> narrow(DeviceProfile profile, const Narrowing& narrowing);

}  // namespace vknorm::conformance
