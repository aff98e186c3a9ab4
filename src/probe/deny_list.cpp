// Only crashes belong here. The probe finds wrong answers, and a refused pipeline has a fallback.
#include "probe/deny_list.h"

#include <array>

namespace vknorm {
namespace {

// PCI vendor ids, and values of VkDriverId.
constexpr uint32_t kAny = 0;
constexpr uint32_t kAmd = 0x1002;
constexpr uint32_t kImaginationProprietary = 7;
constexpr uint32_t kQualcommProprietary = 8;
constexpr uint32_t kMoltenVk = 14;

/// None of the reports names a version that has the fix, so each entry is for all versions.
struct Entry {
  uint32_t vendor_id;
  uint32_t driver_id;
  const char* name_part;
  const char* reason;
};

constexpr std::array kEntries = {
    Entry{kAny, kQualcommProprietary, "750",
          "Qualcomm's compiler for the Adreno 750 is known to crash on a subgroup reduction "
          "(https://github.com/ggml-org/llama.cpp/pull/29165)"},
    Entry{kAny, kImaginationProprietary, "",
          "Imagination's PowerVR compiler is known to crash on a subgroup reduction "
          "(https://github.com/ggml-org/llama.cpp/pull/20565)"},
    Entry{kAmd, kMoltenVk, "",
          "Metal's compiler for AMD GPUs is known to crash on gl_SubgroupInvocationID "
          "(https://github.com/dolphin-emu/dolphin/pull/10107)"},
};

}  // namespace

const char* known_subgroup_crash(const DeviceProfile& profile) {
  for (const Entry& entry : kEntries) {
    if (profile.driver_id == entry.driver_id &&
        (entry.vendor_id == kAny || profile.vendor_id == entry.vendor_id) &&
        profile.name.find(entry.name_part) != std::string::npos) {
      return entry.reason;
    }
  }
  return nullptr;
}

}  // namespace vknorm
