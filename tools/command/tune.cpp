#include <chrono>
#include <cstdio>

#include "base/errors.h"
#include "command/commands.h"
#include "output/output_files.h"
#include "search.h"

namespace vknorm::command {

Status tune(const TuneRequest& request) {
  const auto start = std::chrono::steady_clock::now();
  VKNORM_TRY(check_output_paths({request.output}));
  VKNORM_LET(device, open_device(request.device));
  DeviceProfile profile = device->profile();
  std::fprintf(stderr, "%s (%s)\n", profile.name.c_str(), profile.driver.c_str());
  if (profile.kind == DeviceKind::software)
    std::fputs("A software driver: what suits it says nothing of a GPU.\n", stderr);

  // What is under way at the deadline still has to end.
  const auto allowed = std::chrono::milliseconds(request.seconds * 900);
  VKNORM_LET(found, bench::search_tuning(device, {.start = request.from_cautious ? Tuning{} : profile.tuning,
                                                  .deadline = start + allowed,
                                                  .on_progress = [](const std::string& line) {
                                                    std::fprintf(stderr, "%s\n", line.c_str());
                                                  }}));
  std::fprintf(stderr, "%s. These settings are %.2f times as fast as those at the start.\n",
               found.finished ? "Done" : "Out of time, and a larger --seconds would try more",
               found.speed_up);
  profile.tuning = found.tuning;
  return write_text_output(request.output, tuning_file_text(profile));
}

}  // namespace vknorm::command
