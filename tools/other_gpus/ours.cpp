// vknorm_compile_ours SPY TUNING [CASE ...] plans those cases for the first device and creates their
// pipelines. Without a case, it describes the device and all cases.
#include <dlfcn.h>

#include <algorithm>
#include <span>
#include <string_view>

#include "base/errors.h"
#include "cases.h"
#include "conformance/planning.h"
#include "events.h"
#include "shaders/constants.h"
#include "vknorm/vulkan.h"

namespace vknorm::other_gpus {
namespace {

using conformance::Case;
using conformance::SeenDispatch;

/// Nothing runs on a mock device, so it would fail the probe.
Result<std::shared_ptr<Device>> open_mock(const char* spy, const char* changes) {
  void* library = dlopen(spy, RTLD_NOW);
  if (library == nullptr) return invalid(dlerror());
  DeviceOptions options;
  options.probe = false;
  const auto device = open_device(
      options, reinterpret_cast<PFN_vkGetInstanceProcAddr>(dlsym(library, "vkGetInstanceProcAddr")));
  if (!device.ok()) return device.status();
  DeviceProfile profile = (*device)->profile();
  const Result<Tuning> tuning = parse_tuning(changes, profile.tuning);
  if (!tuning.ok()) return tuning.status();
  profile.tuning = *tuning;
  return (*device)->with_profile(profile);
}

/// The share of an operand that a dispatch binds.
double bound_share(const SeenDispatch& dispatch, const Tensor& tensor, bool written) {
  uint64_t bytes = 0;
  for (const Binding& binding : dispatch.bindings) {
    if (binding.range.handle == tensor.memory.handle && (binding.written || !written)) {
      bytes = std::max(bytes, binding.range.size);
    }
  }
  return static_cast<double>(bytes) / static_cast<double>(tensor.memory.size);
}

Status compile(Device& device, const Case& c) {
  const auto planned = conformance::plan_case(device.profile(), c);
  if (!planned.ok()) return planned.status();
  for (const SeenDispatch& dispatch : planned->dispatches) {
    const Kernel& kernel = dispatch.kernel;
    const bool reads_twice =
        dispatch.strategy == "norm/whole" && conformance::has_norm_flag(dispatch, shader::kTakesLaps);
    tell("dispatch", dispatch.strategy, kernel.module->name, kernel.local_size,
         kernel.specializations[shader::kQuadsId],
         bound_share(dispatch, planned->operands.input, false) * (reads_twice ? 2 : 1),
         bound_share(dispatch, planned->operands.output, true));
    VKNORM_TRY(timed("total_ms", [&] { return device.pipeline(kernel); }).status());
  }
  return {};
}

Status run(const char* spy, const char* tuning, std::span<char*> names) {
  // This one keeps the driver loaded.
  const auto first = open_mock(spy, tuning);
  if (!first.ok()) return first.status();
  const std::vector<Case> cases = model_cases();
  if (names.empty()) {
    const DeviceProfile& profile = (*first)->profile();
    tell("device", profile.name, profile.driver, to_string(profile.tuning));
    for (const Case& c : cases) {
      tell("case", c.name, to_string(c.operation.op), to_string(c.input.type), to_string(c.shape));
    }
    return {};
  }

  // A driver's first compile also sets its compiler up. Stock ncnn is spared that too.
  Case warm_up = cases.front();
  warm_up.shape = {1, 4};
  VKNORM_TRY(compile(**first, warm_up));
  for (const std::string_view name : names) {
    const auto c = std::ranges::find(cases, name, &Case::name);
    if (c == cases.end()) return invalid("there is no case ", name);
    // A device remembers what it has compiled.
    const auto device = open_mock(spy, tuning);
    if (!device.ok()) return device.status();
    tell("begin", name);
    tell("end", compile(**device, *c).message());
  }
  return {};
}

}  // namespace
}  // namespace vknorm::other_gpus

int main(int argc, char** argv) {
  const vknorm::Status status = argc < 3 ? vknorm::invalid("this program is run by tools/other-gpus")
                                         : vknorm::other_gpus::run(argv[1], argv[2], {argv + 3, argv + argc});
  if (!status.ok()) std::cerr << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
