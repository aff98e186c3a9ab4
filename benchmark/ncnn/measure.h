// Times a workload inside a real ncnn::Net, by the wall clock: recording, submitting and waiting.
#pragma once

#include <optional>

#include "net_workload.h"
#include "test_bed.h"
#include "vknorm/status.h"

namespace vknorm::bench {

struct Measurement {
  double us = 0;         ///< Of one call: how much longer a chain of layers takes for each further layer.
  double record_us = 0;  ///< The part of that which the host spends recording.
  double create_ms =
      0;  ///< To load a model of one layer, plus how much longer its first run is than its third.
  double second_run_ms =
      0;  ///< How much longer its second run is, in which the plugin may compile a faster kernel.
  double recreate_ms = 0;  ///< As create_ms, with ncnn's caches emptied but not the driver's.
  NetWorkload::Accuracy accuracy;
  uint64_t dispatches = 0;  ///< Of one call; known only for the plugin.
};

struct Measurements {
  std::optional<Measurement> stock;  ///< Absent where stock ncnn cannot run the workload.
  Measurement plugin;
};

Result<Measurements> measure(TestBed& bed, const NetWorkload& workload, bool creation_only);

}  // namespace vknorm::bench
