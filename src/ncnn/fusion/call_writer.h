#pragma once

#include "ncnn/fusion/call_axes.h"
#include "ncnn/fusion/region.h"

namespace vknorm::plugin {

/// One of a call's operands. Null is its input.
using Slot = std::optional<Tensor> Operands::*;

/// The blobs that a call may read, with their shapes.
using KnownBlobs = std::vector<std::pair<int, BlobShape>>;

/// Part of a region as one call of the library, for blobs of given shapes.
struct FusedCall {
  Operation operation;
  Operands operands = {};                        ///< Of these, only the constants have their memory.
  std::vector<std::pair<Slot, int>> reads = {};  ///< The others' blobs.
  std::optional<BlobShape> output = std::nullopt;
  std::optional<BlobShape> sum = std::nullopt;
  const Node* split = nullptr;  ///< If the call covers one, whose tops are the sum.

  /// The blobs whose elements lie just where the output's and the sum's will, or -1.
  int under_output = -1;
  int under_sum = -1;
};

/// What a fusion's `numbers` must hold.
std::vector<float> numbers_of(const Region& region);

/// Writes a call by walking outwards from the norm, first through the steps before it and then those after.
/// The public members but `write` are for the patterns.
class CallWriter {
 public:
  /// A blob or constant, and which of its elements meets each of the call's.
  struct Reading {
    Space::Numbering order;  ///< Row-major.
    int64_t count;           ///< Of its elements.
    int blob = -1;
    std::optional<Tensor> loaded = std::nullopt;  ///< If it is no blob.
  };

  CallWriter(const Graph& graph, const Region& region, const KnownBlobs& known, const Weights& numbers)
      : graph_(graph), region_(region), known_(known), numbers_(numbers) {}

  /// Call it once.
  Result<FusedCall> write(size_t steps_before, size_t steps_after);

  const Graph& graph() const { return graph_; }
  Operation& operation() { return call_.operation; }

  /// Of the chain's blob that the walk has reached.
  const Dims& sizes() const { return at_.sizes; }
  Result<Dims> sizes_of(int blob) const;

  /// An error if the step's other input would make the chain's blob larger, or give it more axes.
  Status keeps_sizes(const Neighbour& step) const;

  /// The other operand of an add or a multiplication.
  Result<Reading> side_input(const Neighbour& step);
  Result<Reading> constant(const Constant& values);

  Status pass_view(const Neighbour& step);
  Status read_before(Slot slot, const Neighbour& step);
  Status write_sum(const Neighbour& step);
  Status multiply(float factor);
  Status multiply(const Reading& factor, float offset = 0);
  Status add(const Reading& term);

  /// Row h of a matrix goes with row h of the blob, which must be what is normalized.
  Status read_table(Slot slot, int blob, int64_t columns);

  /// Takes the first of these stages that is still open, and closes those before it.
  Result<unsigned> advance(unsigned stages);

 private:
  /// A blob of the chain.
  struct Place {
    Space::Numbering order = Space::kFirst;
    Dims sizes;
  };

  Status start_after(const Norm& norm);
  Status end_before(int blob);
  Status end_after();
  Result<Space::Numbering> spread_over(const Dims& sizes);
  Result<Reading> reading(int blob, Space::Numbering order) const;
  Result<Reading> number(float value);
  const BlobShape* shape_of(int blob) const;
  BlobShape shape_for(const Dims& sizes) const;
  bool is_full(const Reading& reading) const;
  bool suits_weights(const Reading& reading) const;
  Tensor& tensor_in(Slot slot);
  Status read(Slot slot, const Reading& reading);
  Status place(Tensor& tensor, Space::Numbering order, const Layout& layout, int64_t batch_stride);
  int blob_under(const Tensor& tensor, const BlobShape& shape, Slot slot);

  const Graph& graph_;
  const Region& region_;
  const KnownBlobs& known_;
  const Weights& numbers_;

  FusedCall call_;
  int64_t batch_ = 1;
  int64_t elements_ = 0;
  Space space_ = {1, 1};
  AxisRoles roles_ = {};
  Place at_;
  std::optional<Place> sum_at_;
  std::vector<std::pair<Slot, Reading>> before_;
  std::vector<PlacedTensor> placed_;
  unsigned open_stages_ = ~0U;
  float factor_ = 1;  ///< Still to be applied.
  int64_t table_columns_ = 0;
};

}  // namespace vknorm::plugin
