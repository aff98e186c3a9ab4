// Normalizes an array in host memory, on the best device there is.
#include <vknorm/host.h>

#include <cstdio>

int fail(const vknorm::Status& status) {
  std::fprintf(stderr, "%s\n", status.message().c_str());
  return 1;
}

int main() {
  const auto device = vknorm::open_device();
  if (!device.ok()) return fail(device.status());
  vknorm::LayerNorm norm;
  if (const auto status = norm.create_pipeline(*device); !status.ok()) return fail(status);
  const auto result = vknorm::run(**device, norm, {1, 4}, {40000, 40001, 40002, 40003});
  if (!result.ok()) return fail(result.status());
  for (const float value : *result) std::printf("%.3f ", value);  // -1.342 -0.447 0.447 1.342
  std::printf("\n");
}
