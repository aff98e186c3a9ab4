// Writes to the current folder each distinct module that MoltenVK would be given for the conformance cases.
#include <cstdio>
#include <fstream>
#include <set>
#include <string>
#include <vector>

#include "base/errors.h"
#include "base/vendors.h"
#include "conformance/planning.h"
#include "conformance/table.h"
#include "kernel/specializer.h"
#include "probe/probe.h"

namespace vknorm::conformance {
namespace {

/// With shuffles. The cases that narrow it bring the other paths.
DeviceProfile apple_gpu() {
  DeviceProfile profile{.name = "Apple M1",
                        .kind = DeviceKind::integrated_gpu,
                        .vendor_id = vendor::kApple,
                        .driver_id = driver::kMoltenVk,
                        .max_invocations = 1024,
                        .max_shared_bytes = 32768,
                        .max_binding_bytes = UINT32_MAX,
                        .binding_alignment = 16,
                        .max_bindings = 31,
                        .storage_16bit = true,
                        .subgroups = true,
                        .subgroup_shuffle = true,
                        .subgroup_size = 32,
                        .subgroup_size_verified = true};
  profile.tuning = default_tuning(profile);
  return profile;
}

Status write_modules() {
  std::set<std::vector<uint32_t>> seen;
  const auto write = [&](const std::string& name, const Kernel& kernel) -> Status {
    const auto [words, is_new] = seen.insert(kernel_spirv(kernel));
    if (!is_new) return {};
    std::ofstream file(name + ".spv", std::ios::binary);
    file.write(reinterpret_cast<const char*>(words->data()),
               static_cast<std::streamsize>(words->size() * sizeof(uint32_t)));
    return file.flush() ? Status() : invalid("cannot write ", name, ".spv");
  };

  std::vector<Case> cases = {layernorm({512, 4096}).get()};
  cases[0].name = "plain_layernorm";
  cases.insert(cases.end(), all_cases().begin(), all_cases().end());
  PaperDevice device(apple_gpu());
  for (const Case& c : cases) {
    const Result<Planned> planned = plan_case(device.profile(), c);
    if (!planned.ok()) return invalid(c.name, ": ", planned.status().message());
    for (size_t at = 0; at < planned->dispatches.size(); ++at) {
      VKNORM_TRY(write(c.name + "_" + std::to_string(at), planned->dispatches[at].kernel));
    }
  }
  return probe_subgroups(device, [&](PipelineHandle, const Dispatch& dispatch, std::vector<uint32_t>&) {
    return write("probe", *dispatch.kernel);
  });
}

}  // namespace
}  // namespace vknorm::conformance

int main() {
  const vknorm::Status status = vknorm::conformance::write_modules();
  if (!status.ok()) std::fprintf(stderr, "%s\n", status.message().c_str());
  return status.ok() ? 0 : 1;
}
