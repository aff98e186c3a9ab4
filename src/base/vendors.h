// The values of DeviceProfile::vendor_id and driver_id that tunings and workarounds test for.
#pragma once

#include <cstdint>

namespace vknorm::vendor {
enum : uint32_t {
  kAmd = 0x1002,
  kApple = 0x106b,
  kArm = 0x13b5,
  kIntel = 0x8086,
  kMesa = 0x10005,
  kNvidia = 0x10de,
  kQualcomm = 0x5143
};
}

namespace vknorm::driver {
enum : uint32_t {
  kNvidiaProprietary = 4,
  kIntelWindows = 5,
  kQualcommProprietary = 8,
  kMoltenVk = 14,
  kDozen = 23,
  kHoneykrisp = 26
};
}
