// Turns a norm's geometry into passes: their items, kernel constants and push constants.
#pragma once

#include <algorithm>
#include <cstdint>

#include "plan/common/pass.h"
#include "plan/rows/geometry.h"

namespace vknorm {

/// What the passes over a split group agree on.
struct Tiling {
  int64_t tiles = 1;       ///< Of a row.
  bool premerged = false;  ///< A pass of its own merges the partials.
  BufferRange partials;
};

class PassWriter {
 public:
  /// The arguments are those of add_norm_passes.
  PassWriter(const DeviceProfile& profile, const RowProgram& program, const IndexSpace& space,
             int64_t channels, const GeometryChooser& chooser, Plan& plan)
      : profile_(profile),
        program_(program),
        space_(space),
        channels_(channels),
        plan_(plan),
        chooser_(chooser),
        limits_(workgroup_limits(profile)) {}

  /// `kind` is one of the passes in shaders/constants.h. add_tile_pass is for those that read the tensor, and
  /// add_partials_pass for those that touch only scratch.
  Status add_tile_pass(uint32_t kind, const NormGeometry& fitted);
  Status add_partials_pass(uint32_t kind, const NormGeometry& fitted, int64_t items);

  int64_t group_rows() const { return channels_ == 0 ? 1 : std::min(program_.group_channels, channels_); }

  int64_t peer_count(const NormGeometry& geometry) const;

  Tiling tiling;

 private:
  /// The geometry to run. It is the general form of a fitted one if that exists and the problem asks for it.
  struct Form {
    NormGeometry geometry;
    bool has_general;
  };

  bool may_be_general(uint32_t kind) const;
  Form form_of(uint32_t kind, const NormGeometry& fitted) const;
  Pass& begin_pass(uint32_t kind, const Form& form, size_t slots);
  size_t slots_read_first() const;
  bool touches_weights(uint32_t kind, const NormGeometry& geometry) const;
  int64_t full_units(uint32_t kind, const NormGeometry& geometry) const;
  int64_t look_ahead(const NormGeometry& geometry) const;
  Exchange exchange_for(const NormGeometry& geometry) const;
  int64_t sum_cells(const NormGeometry& geometry) const;
  void describe_results(const NormGeometry& geometry, Pass& pass) const;
  void describe_divisor(Pass& pass) const;
  void describe_quantities(uint32_t kind, const NormGeometry& geometry, Pass& pass) const;
  void describe_steps(bool only_sums, Pass& pass) const;
  Status finish_pass(uint32_t kind, const NormGeometry& geometry, uint32_t flags, Pass& pass) const;

  const DeviceProfile& profile_;
  const RowProgram& program_;
  const IndexSpace& space_;
  int64_t channels_;
  Plan& plan_;
  const GeometryChooser& chooser_;
  WorkgroupLimits limits_;
};

}  // namespace vknorm
