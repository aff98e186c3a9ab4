// Drivers with known faults in subgroup operations. List only what the probe cannot catch: crashes, and wrong
// results that show only in a larger shader. A pipeline that fails to build needs no entry, as it has a
// fallback.
#include <array>

#include "base/vendors.h"
#include "probe/probe.h"

namespace vknorm {
namespace {

struct Entry {
  Denied operations;
  uint32_t vendor_id;
  uint32_t driver_id;
  const char* reason;
  uint32_t first_version = 0;  ///< A driverVersion, which each vendor encodes in its own way.
  uint32_t last_version = UINT32_MAX;
  const char* name_part = "";
};

constexpr std::array kEntries = {
    Entry{Denied::subgroups, vendor::kQualcomm, driver::kQualcommProprietary,
          "Qualcomm's driver 512.762.39 for the Adreno 750 is known to crash on a subgroup reduction "
          "(https://github.com/ggml-org/llama.cpp/pull/29165)",
          512U << 22 | 762 << 12 | 39, 512U << 22 | 762 << 12 | 39, "750"},
    Entry{Denied::subgroups, vendor::kAmd, driver::kMoltenVk,
          "Metal's compiler for AMD GPUs is known to crash on gl_SubgroupInvocationID "
          "(https://github.com/dolphin-emu/dolphin/pull/10107)"},
    Entry{Denied::shuffles, vendor::kQualcomm, driver::kQualcommProprietary,
          "some of Qualcomm's drivers are known to shuffle wrongly "
          "(https://github.com/Tencent/ncnn/issues/6778)"},
    Entry{Denied::shuffles, vendor::kIntel, driver::kIntelWindows,
          "Intel's drivers from 101.8509 until 101.8860 are known to crash on an FWHT "
          "(https://github.com/ggml-org/llama.cpp/pull/27049)",
          101 << 14 | 8509, 101 << 14 | 8859},
};

}  // namespace

const char* denial(const DeviceProfile& profile, Denied operations) {
  for (const Entry& entry : kEntries) {
    if (operations == entry.operations && profile.vendor_id == entry.vendor_id &&
        profile.driver_id == entry.driver_id && profile.driver_version >= entry.first_version &&
        profile.driver_version <= entry.last_version &&
        profile.name.find(entry.name_part) != std::string::npos) {
      return entry.reason;
    }
  }
  return nullptr;
}

}  // namespace vknorm
