#include "random_script.h"

#include "base/errors.h"

namespace vknorm::test {
namespace {

class ScriptWriter {
 public:
  explicit ScriptWriter(Dice& dice)
      : dice_(dice), sizes_(dice.among({Dims{8, -1, 4}, Dims{-1, 4, 8}, Dims{-1, 8}})) {
    result_.has_obstacles = dice.one_in(2);
  }

  RandomScript write() {
    current_ = input(sizes_);
    for (size_t blocks = 1 + dice_.below(3); blocks > 0; --blocks) add_block();
    return result_;
  }

 private:
  bool is_obstacle(size_t rarity) { return result_.has_obstacles && dice_.one_in(rarity); }

  template <typename... Parts>
  std::string let(Parts... parts) {
    const std::string name = concat("b", count_++);
    // The masks turn off fp16 arithmetic, and Vulkan.
    const char* mask = is_obstacle(30) ? dice_.among({" feature_mask=1", " feature_mask=16"}) : "";
    const std::string text = concat(parts...);
    result_.script += concat(name, " = ", text, text.starts_with("const") ? "" : mask, ";");
    return name;
  }

  std::string input(const Dims& sizes) {
    return result_.inputs.emplace(concat("in", result_.inputs.size()), sizes).first->first;
  }

  std::string commuted(const char* op, const std::string& first, const std::string& second) {
    return dice_.one_in(2) ? let(op, " ", first, " ", second) : let(op, " ", second, " ", first);
  }

  std::string reshaped(const std::string& blob, const Dims& sizes) {
    const int rank = sizes.rank();
    const auto size = [&](int axis) { return std::max<int64_t>(sizes[axis], -1); };
    return let("Reshape ", blob, " w=", size(rank - 1), " h=", size(rank - 2),
               rank == 3 ? concat(" c=", size(0)) : "");
  }

  /// A constant or an input that broadcasts to the current blob.
  std::string operand() {
    Dims sizes = sizes_;
    const size_t kept = dice_.below(static_cast<size_t>(sizes.rank()) + 1);
    for (int axis = 0; axis < sizes.rank() && std::cmp_less(kept, sizes.rank()); ++axis) {
      if (std::cmp_not_equal(axis, kept)) sizes[axis] = 1;
    }
    const bool is_constant = dice_.one_in(2);
    for (int axis = 0; is_constant && axis < sizes.rank(); ++axis)
      sizes[axis] = std::max<int64_t>(sizes[axis], 1);
    const auto source = [&](const Dims& stored) {
      return is_constant ? let("const ", to_string(stored)) : input(stored);
    };
    if (dice_.one_in(3)) return reshaped(source({element_count(sizes)}), sizes);
    if (sizes[0] == 1 && is_obstacle(2))
      return let("ExpandDims ", source(Dims(sizes.begin() + 1, sizes.rank() - 1)), " axes=0");
    return dice_.one_in(8) ? let("Swish ", source(sizes)) : source(sizes);
  }

  void maybe_change_view() {
    if (dice_.one_in(5)) {
      const bool moves_channels = sizes_.rank() == 3 && dice_.one_in(2);
      current_ = let("Permute ", current_,
                     moves_channels ? " order=3" : (sizes_.rank() == 3 ? " order=2" : " order=1"));
      std::swap(sizes_[0], sizes_[1]);
      if (moves_channels) std::swap(sizes_[1], sizes_[2]);
    }
    if (is_obstacle(5)) {
      const size_t axis = dice_.below(2);
      current_ = let("ExpandDims ", current_, " axes=", axis);
      if (dice_.one_in(2)) current_ = let("mul ", current_, " 0.5");
      current_ = let("Squeeze ", current_, " axes=", axis);
    }
    if (!dice_.one_in(6)) return;
    sizes_ = sizes_.rank() == 3 ? Dims{sizes_[0] * sizes_[1], sizes_[2]} : Dims{1, sizes_[0], sizes_[1]};
    current_ = reshaped(current_, sizes_);
  }

  std::string mean(const std::string& blob, const std::string& axes, int64_t count) {
    if (count < 0 || !dice_.one_in(3)) return let("mean ", blob, " ", axes);
    return let("div ", let("sum ", blob, " ", axes), " ", count, ".0");
  }

  /// Converters give all their norms one MemoryData, through a Split.
  std::string shared_eps() {
    if (eps_.empty()) eps_ = let("const 1 0.5");
    return eps_;
  }

  void add_chain() {
    const int rank = sizes_.rank();
    const bool is_spatial = rank == 3 && dice_.one_in(3);
    const int axis = dice_.among({0, rank - 1});
    const std::string axes = is_spatial ? "1,2" : concat(dice_.one_in(2) ? axis : axis - rank);
    const int64_t count = is_spatial ? sizes_[1] * sizes_[2] : sizes_[axis];
    const std::string centred =
        dice_.one_in(2) ? let("sub ", current_, " ", mean(current_, axes, count)) : current_;
    const std::string square = is_obstacle(4)    ? let("Power ", let("abs ", centred), " exponent=2.0")
                               : dice_.one_in(2) ? let("square ", centred)
                                                 : let("mul ", centred, " ", centred);
    const std::string variance = mean(square, axes, count);
    const std::string padded =
        dice_.one_in(2) ? let("add ", variance, " 0.5") : commuted("add", variance, shared_eps());
    if (dice_.one_in(6)) {
      current_ = let("div ", centred, " ", let("pow ", padded, " 0.4"));
      --result_.norms;
    } else if (dice_.one_in(2)) {
      current_ = let("div ", centred, " ", let("sqrt ", padded));
    } else {
      current_ =
          commuted("mul", centred,
                   dice_.one_in(2) ? let("rsqrt ", padded) : let("rdiv ", let("sqrt ", padded), " 1.0"));
    }
  }

  void add_spelled_softmax() {
    const int axis = dice_.among({0, -1});
    // Without its peak, stock ncnn's exponential must stay within fp16.
    const std::string exponent =
        dice_.one_in(2)
            ? let("TanH ", current_)
            : let("sub ", current_, " ",
                  let("Reduction ", current_, " op=max all=0 keep_axes=1 new_axes=1 axes=", axis));
    const std::string powers = is_obstacle(3) ? let("Exp ", exponent) : let("UnaryOp ", exponent, " op=exp");
    const std::string total = let("sum ", powers, " ", axis);
    current_ =
        dice_.one_in(2) ? let("div ", powers, " ", total) : commuted("mul", powers, let("recip ", total));
  }

  /// A large eps keeps a norm from magnifying roundings.
  void add_norm() {
    ++result_.norms;
    const int64_t width = sizes_[sizes_.rank() - 1];
    if (sizes_.rank() == 3 && is_obstacle(8)) {
      current_ = let("MVN ", current_, " variance=1 eps=0.5");
      return;
    }
    if (dice_.one_in(10)) return add_spelled_softmax();
    size_t kind = dice_.below(8);
    // ncnn's norms are told their sizes.
    if ((kind == 1 && sizes_.rank() == 2 && sizes_[0] < 0) || ((kind == 2 || kind == 3) && width < 0))
      kind = 0;
    if (kind == 0) current_ = let("Softmax ", current_, " new_axes=1 axis=", dice_.among({0, -1}));
    if (kind == 1 && sizes_.rank() == 3)
      current_ = let("Normalize ", current_, " eps=0.5 shared_scale=1 scales=1 +1");
    if (kind == 1 && sizes_.rank() == 2)
      current_ = let("mul ", let("GroupNorm ", current_, " eps=0.5 affine=0 channels=", sizes_[0]), " 0.5");
    if (kind == 2)
      current_ = let("sub ", let("LayerNorm ", current_, " eps=0.5 size=", width, " +", 2 * width), " 0.5");
    if (kind == 3)
      current_ = commuted("mul", let("RMSNorm ", current_, " eps=0.5 affine=0 size=", width),
                          let("add ", operand(), " 1.0"));
    if (kind > 3) add_chain();
  }

  std::string activated(const std::string& blob) {
    const auto [layer, parameters] =
        dice_.among<std::pair<const char*, const char*>>({{"Sigmoid", ""},
                                                          {"TanH", ""},
                                                          {"Mish", ""},
                                                          {"HardSwish", "alpha=0.3"},
                                                          {"HardSigmoid", "beta=0.4"},
                                                          {"ELU", "alpha=0.5"},
                                                          {"SELU", ""},
                                                          {"CELU", "alpha=2.0"},
                                                          {"Erf", ""},
                                                          {"Clip", "min=-0.5 max=1.5"},
                                                          {"AbsVal", ""},
                                                          {"Dropout", "scale=0.5"},
                                                          {"Noop", ""},
                                                          {"GELU", "fast=1"},
                                                          {"UnaryOp", "op=atan"},
                                                          {"ReLU", ""}});
    return let(layer, " ", blob, " ", parameters);
  }

  void add_eltwise() {
    std::string blobs = concat(current_, " ", activated(current_));
    const size_t further = dice_.below(3);
    for (size_t count = 0; count < further; ++count) blobs += " " + let("TanH ", input(sizes_));
    const std::string factors =
        " op=sum factors=" + std::string("0.5,-1.0,0.25,0.75").substr(0, 8 + 5 * further);
    current_ =
        let("Eltwise ", blobs, dice_.among<std::string>({" op=product", " op=sum", " op=max", factors}));
  }

  /// Some of these are too wide for a call to fill, or have a border along c.
  void add_padding() {
    const int rank = sizes_.rank();
    const size_t fill = dice_.below(3);
    std::string parameters = concat(" fill=", fill, dice_.one_in(2) ? " value=0.5" : "");
    const auto pad = [&](int axis, const char* before, const char* after) {
      if (sizes_[axis] < 3 || sizes_[axis] > 12) return;
      const std::array widths = {dice_.among<int64_t>({0, 1, 2}), dice_.among<int64_t>({0, 1, 2})};
      parameters += concat(" ", before, "=", widths[0], " ", after, "=", widths[1]);
      sizes_[axis] += widths[0] + widths[1];
    };
    pad(rank - 1, "left", "right");
    // Along a packed axis, stock ncnn's GPU layer is right only for a constant.
    if (rank == 3 || fill == 0) pad(rank - 2, "top", "bottom");
    if (rank == 3 && fill == 0 && dice_.one_in(4)) pad(0, "front", "behind");
    if (rank == 3 && sizes_[0] > 0 && dice_.one_in(6))
      parameters += concat(" channel_values=", sizes_[0], " +", sizes_[0]);
    current_ = let("Padding ", current_, parameters);
  }

  void add_elementwise() {
    const int64_t channels = sizes_[0];
    const size_t kind = dice_.below(channels > 0 ? 8 : 5);
    if (kind <= 1) current_ = activated(current_);
    if (kind == 2) current_ = commuted("mul", current_, let("Sigmoid ", let("mul ", current_, " 1.5")));
    if (kind == 3)
      current_ = commuted(dice_.among({"sub", "rsub", "max", "min"}), activated(current_), operand());
    if (kind == 4) add_eltwise();
    if (kind == 5) current_ = let("BatchNorm ", current_, " eps=1.0 channels=", channels, " +", 4 * channels);
    if (kind == 6) current_ = let("PReLU ", current_, " slopes=", channels, " +", channels);
    if (kind == 7) current_ = let("Scale ", current_, " bias=1 channels=", channels, " +", 2 * channels);
    if (!is_obstacle(4)) return;
    const char* on_cpu = dice_.among({"Exp ", "BNLL ", "Power "});
    current_ =
        let("TanH ", let(on_cpu, let("TanH ", current_), " ", *on_cpu == 'B' ? "" : "scale=0.5 shift=1.0"));
  }

  /// Halves or doubles an axis.
  void add_movement() {
    const auto axis = static_cast<int>(dice_.below(static_cast<size_t>(sizes_.rank())));
    int64_t& size = sizes_[axis];
    if (size < 4 || size % 2 != 0) {
      if (std::abs(element_count(sizes_)) > 64) return;
      current_ = dice_.one_in(2) ? let("Tile ", current_, " copies=2 axis=", axis)
                                 : let("Concat ", activated(current_), " ",
                                       dice_.one_in(2) ? current_ : input(sizes_), " axis=", axis);
      size *= 2;
      return;
    }
    size /= 2;
    if (is_obstacle(4)) {
      current_ = let("TanH ", let("GLU ", current_, " axis=", axis));
    } else if (dice_.one_in(3)) {
      const int64_t start = dice_.among<int64_t>({0, 1, size});
      current_ = let("Crop ", current_, " starts=", start, " ends=", start + size, " axes=", axis);
    } else {
      const std::string first = concat("b", count_++);
      const std::string second = concat("b", count_++);
      result_.script +=
          concat(first, ",", second, " = Slice ", current_, " lengths=-233,-233 axis=", axis, ";");
      // With a stand-in for a heavy layer, the parts go to different runs.
      const std::string gate = activated(second);
      current_ = commuted("mul", first, dice_.one_in(2) ? gate : let("Padding ", gate));
    }
  }

  void add_attention() {
    const std::string keys = dice_.one_in(2) ? activated(current_) : current_;
    const std::string scores = dice_.one_in(2)
                                   ? let("MatMul ", current_, " ", keys, " transposes_second=1")
                                   : let("MatMul ", current_, " ", let("Permute ", keys, " order=1"));
    if (dice_.one_in(4)) {
      // Linear attention, whose first product stays in fp32.
      current_ = let("TanH ", let("mul ", let("MatMul ", scores, " ", current_), " 0.0078125"));
      return;
    }
    const std::string weights = let("Softmax ", let("mul ", scores, " 0.03125"), " axis=-1 new_axes=1");
    current_ = let("mul ", let("MatMul ", weights, " ", current_), " 0.5");
    ++result_.norms;
  }

  void add_light_layers() {
    const int rank = sizes_.rank();
    const size_t kind = dice_.below(12);
    if (kind == 11) add_padding();
    if (kind < 4) add_elementwise();
    if (kind >= 4 && kind < 7) add_movement();
    if (kind == 7) add_attention();
    if (kind == 10 && rank == 3) {
      // As a converter puts them around a matrix product.
      const std::string product = let("Padding ", let("Reshape ", current_, " sizes=\"0w,-1\""));
      current_ = let("Reshape ", product, " ", current_, " sizes=\"0w,1h,1c\"");
    }
    if (kind == 8) {
      const std::string squares = let("square ", current_);
      const std::string statistic =
          rank == 3 && dice_.one_in(2)
              ? let("Reshape ", let("Pooling ", squares, " op=mean global=1"), " w=1 h=1 c=-1")
              : let("mean ", squares, " -1");
      current_ = commuted("mul", current_, let("TanH ", statistic));
    }
    // On the GPU, stock ncnn gives the rows of a packed 2-D blob the wrong rows of the tables.
    if (kind == 9 && rank == 3 && sizes_[rank - 1] > 0 && sizes_[rank - 1] % 2 == 0) {
      const Dims table = {sizes_[rank - 2], sizes_[rank - 1] / 2};
      const std::string cosines = input(table);
      current_ =
          let("mul ",
              let("RotaryEmbed ", current_, " ", cosines, " ", input(table), " interleaved=", dice_.below(2)),
              " 0.5");
    }
  }

  void add_block() {
    for (size_t count = dice_.below(3); count > 0; --count) add_light_layers();
    if (dice_.one_in(3)) current_ = commuted("mul", current_, operand());
    if (!dice_.one_in(3)) current_ = commuted("add", current_, operand());
    maybe_change_view();
    const std::string skip = current_;
    const Dims skip_sizes = sizes_;
    maybe_change_view();
    add_norm();
    if (dice_.one_in(3)) current_ = commuted("mul", current_, operand());
    maybe_change_view();
    if (dice_.one_in(3)) current_ = commuted("add", current_, operand());
    if (dice_.one_in(3))
      current_ = dice_.one_in(2) ? let("Swish ", current_) : let("ReLU ", current_, " slope=0.25");
    if (dice_.one_in(5)) add_padding();
    if (dice_.one_in(12))
      let("MatMul ", current_, " ", current_, " transposes_second=1");  // For the program, in fp32.
    // A Padding of nothing stands in for a heavy layer.
    if (dice_.one_in(2)) current_ = let(dice_.among({"Padding ", "Padding ", "TanH "}), current_);
    if (dice_.one_in(2)) return;
    if (sizes_ == skip_sizes) {
      current_ = commuted("add", current_, dice_.one_in(4) ? let("TanH ", skip) : skip);
    } else {
      let(dice_.among({"neg ", "TanH "}), skip);
    }
  }

  Dice& dice_;
  Dims sizes_;
  RandomScript result_;
  std::string current_;
  std::string eps_;
  int count_ = 0;
};

}  // namespace

RandomScript random_script(Dice& dice) {
  return ScriptWriter(dice).write();
}

Dims with_length(Dims sizes, int64_t length) {
  for (int axis = 0; axis < sizes.rank(); ++axis) sizes[axis] *= sizes[axis] < 0 ? -length : 1;
  return sizes;
}

}  // namespace vknorm::test
