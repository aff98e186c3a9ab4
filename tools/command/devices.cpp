#include <array>
#include <cinttypes>
#include <cstdio>
#include <string>

#include "command/commands.h"
#include "probe/probe.h"
#include "vknorm/device.h"

namespace vknorm::command {
namespace {

std::string describe_subgroups(const DeviceProfile& profile) {
  if (!profile.subgroup_fault.empty()) return "not used, because " + profile.subgroup_fault;
  if (!profile.subgroups) return "no arithmetic, so the shared-memory path is taken";
  const char* size = profile.subgroup_size_control    ? "pinned"
                     : profile.subgroup_size_verified ? "fixed"
                                                      : "as reported";
  const char* denied = denial(profile, Denied::shuffles);
  return "size " + std::to_string(profile.subgroup_size) + " (" + size + "), arithmetic" +
         (profile.subgroup_shuffle ? ", shuffle" : "") +
         (denied != nullptr ? std::string("; no shuffles, because ") + denied : "");
}

}  // namespace

Status devices() {
  constexpr std::array kKinds = {"discrete GPU", "integrated GPU", "other", "software"};
  const auto profiles = list_devices();
  if (!profiles.ok()) return profiles.status();
  for (size_t index = 0; index < profiles->size(); ++index) {
    const DeviceProfile& profile = (*profiles)[index];
    std::printf("%zu: %s%s\n", index, profile.name.c_str(),
                index == best_device(*profiles) ? " [default]" : "");
    std::printf("   kind:       %s\n", kKinds[static_cast<size_t>(profile.kind)]);
    std::printf("   driver:     %s\n", profile.driver.c_str());
    std::printf("   subgroups:  %s\n", describe_subgroups(profile).c_str());
    std::printf("   workgroups: %u invocations, %u bytes of shared memory, grid %u x %u x %u\n",
                profile.max_invocations, profile.max_shared_bytes, profile.max_grid[0], profile.max_grid[1],
                profile.max_grid[2]);
    std::printf("   bindings:   %" PRIu64 " bytes, aligned to %u, %s 16-bit storage\n",
                profile.max_binding_bytes, profile.binding_alignment,
                profile.storage_16bit ? "with" : "without");
  }
  return {};
}

}  // namespace vknorm::command
