// Any bytes are a message or a tuning, with which calls are planned within the device's limits.
#include <sys/mman.h>

#include <cstdlib>
#include <fstream>
#include <string>

#include "conformance/table.h"
#include "support/plan_faults.h"

namespace vknorm::testing {
namespace {

using namespace conformance;

Result<Tuning> load(const std::string& text) {
  static const std::string kPath = "/proc/self/fd/" + std::to_string(memfd_create("fuzzed.tuning", 0));
  std::ofstream(kPath, std::ios::binary) << text;
  return load_tuning_file(kPath, {});
}

void try_file(const std::string& text) {
  Result<Tuning> tuning = load(text);
  // No mutation finds a checksum, but the message tells it.
  const std::string message = tuning.status().message();
  if (const size_t told = message.find("'checksum "); told != std::string::npos) {
    const std::string checksum = message.substr(told + 1, message.size() - told - 2);
    tuning = load(text.substr(0, text.rfind("checksum ")) + checksum);
  }
  if (!tuning.ok()) return;
  const DeviceProfile profile = {.tuning = *tuning};
  for (const CaseBuilder& layer : {layernorm({4, 1000}), groupnorm({1, 12, 300, 300}, 2), fwht({2, 4096})}) {
    const Result<Planned> planned = plan_case(profile, layer.get());
    if (!planned.ok() || !limit_faults(profile, planned->dispatches).empty()) std::abort();
  }
}

}  // namespace
}  // namespace vknorm::testing

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string bytes(data, data + size);
  vknorm::testing::try_file(bytes);
  vknorm::testing::try_file("vknorm tuning 1\ndevice 0 0 a\ndriver 0 b\n" + bytes + "\nchecksum 0");
  return 0;
}
