// A case of the suite as ncnn sees it, with its data and its right result.
#pragma once

#include <string>
#include <vector>

#include <mat.h>

#include "blobs.h"
#include "suite.h"

namespace vknorm::bench {

/// The .param text of `layers` equal layers in a row. Blob 0 is the input, and blob i the result of i of
/// them.
std::string chain_of(const char* type, const std::string& params, int layers);

class NetWorkload {
 public:
  /// A batch is folded into the channels, which every version of ncnn runs as one call.
  NetWorkload(const SuiteCase& suite_case, DType type);

  DType type() const { return spec_.type; }
  int64_t elements() const { return element_count(spec_.shape); }

  /// 1 for a row norm, whose blob is a matrix.
  int64_t packed_channels() const { return normalizes_rows() ? 1 : spec_.shape[0] / spec_.pack; }

  /// Empty if the host is out of memory.
  const ncnn::Mat& input() const { return input_; }

  /// The model of a chain of such norms.
  std::string param_text(int layers) const;
  std::vector<float> weight_file(int layers) const;

  /// The largest |y - ref| / (1 + |ref|) over a few rows or groups, the first and the last among them, and
  /// whether they keep vknorm's accuracy promise.
  struct Accuracy {
    double max_error = 0;
    bool as_promised = true;
  };
  Accuracy check(const ncnn::Mat& output) const;

 private:
  bool normalizes_rows() const {
    return op_ == conformance::Op::layernorm || op_ == conformance::Op::rmsnorm;
  }

  conformance::Op op_;
  blobs::BlobSpec spec_;
  int64_t groups_;  ///< Or rows.
  std::vector<float> weight_;
  std::vector<float> bias_;
  ncnn::Mat input_;
};

}  // namespace vknorm::bench
