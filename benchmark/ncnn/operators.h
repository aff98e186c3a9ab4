// Times the cases of benchmark/operators.csv in stock ncnn, each as the layers that a converter would write.
#pragma once

#include <optional>

#include "suite.h"
#include "test_bed.h"

namespace vknorm::bench {

/// Microseconds for one call. Nothing for a case that ncnn's layers cannot express: an int8 output, or
/// channels last on a batch.
Result<std::optional<double>> time_stock_operator(TestBed& bed, const SuiteCase& suite_case, DType type);

}  // namespace vknorm::bench
