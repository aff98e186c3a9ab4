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
    const char* mask = is_obstacle(30) ? dice_.among({" 31=1", " 31=16"}) : "";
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
    return let("Reshape ", blob, " 0=", size(rank - 1), " 1=", size(rank - 2),
               rank == 3 ? concat(" 2=", size(0)) : "");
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
      return let("ExpandDims ", source(Dims(sizes.begin() + 1, sizes.rank() - 1)), " -23303=1,0");
    return dice_.one_in(8) ? let("Swish ", source(sizes)) : source(sizes);
  }

  void maybe_change_view() {
    if (dice_.one_in(5)) {
      const bool moves_channels = sizes_.rank() == 3 && dice_.one_in(2);
      current_ = let("Permute ", current_, moves_channels ? " 0=3" : (sizes_.rank() == 3 ? " 0=2" : " 0=1"));
      std::swap(sizes_[0], sizes_[1]);
      if (moves_channels) std::swap(sizes_[1], sizes_[2]);
    }
    if (is_obstacle(5)) {
      const size_t axis = dice_.below(2);
      current_ = let("ExpandDims ", current_, " -23303=1,", axis);
      if (dice_.one_in(2)) current_ = let("mul ", current_, " 0.5");
      current_ = let("Squeeze ", current_, " -23303=1,", axis);
    }
    if (!dice_.one_in(6)) return;
    sizes_ = sizes_.rank() == 3 ? Dims{sizes_[0] * sizes_[1], sizes_[2]} : Dims{1, sizes_[0], sizes_[1]};
    current_ = reshaped(current_, sizes_);
  }

  std::string mean(const std::string& blob, const std::string& axes, int64_t count) {
    if (count < 0 || !dice_.one_in(3)) return let("mean ", blob, " ", axes);
    return let("div ", let("sum ", blob, " ", axes), " ", count, ".0");
  }

  void add_chain() {
    const int rank = sizes_.rank();
    const bool is_spatial = rank == 3 && dice_.one_in(3);
    const int axis = dice_.among({0, rank - 1});
    const std::string axes = is_spatial ? "1,2" : concat(dice_.one_in(2) ? axis : axis - rank);
    const int64_t count = is_spatial ? sizes_[1] * sizes_[2] : sizes_[axis];
    const std::string centred =
        dice_.one_in(2) ? let("sub ", current_, " ", mean(current_, axes, count)) : current_;
    const std::string square = is_obstacle(4)    ? let("Power ", let("abs ", centred), " 0=2.0")
                               : dice_.one_in(2) ? let("square ", centred)
                                                 : let("mul ", centred, " ", centred);
    const std::string variance = mean(square, axes, count);
    const std::string padded =
        dice_.one_in(2) ? let("add ", variance, " 0.5") : commuted("add", variance, let("const 1 0.5"));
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

  /// A large eps keeps a norm from magnifying roundings.
  void add_norm() {
    ++result_.norms;
    const int64_t width = sizes_[sizes_.rank() - 1];
    if (sizes_.rank() == 3 && is_obstacle(8)) {
      current_ = let("MVN ", current_, " 0=1 2=0.5");
      return;
    }
    size_t kind = dice_.below(8);
    // ncnn's norms are told their sizes.
    if ((kind == 1 && sizes_.rank() == 2 && sizes_[0] < 0) || ((kind == 2 || kind == 3) && width < 0))
      kind = 0;
    if (kind == 0) current_ = let("Softmax ", current_, " 1=1 0=", dice_.among({0, -1}));
    if (kind == 1 && sizes_.rank() == 3) current_ = let("Normalize ", current_, " 2=0.5 1=1 3=1 +1");
    if (kind == 1 && sizes_.rank() == 2)
      current_ = let("mul ", let("GroupNorm ", current_, " 2=0.5 3=0 1=", sizes_[0]), " 0.5");
    if (kind == 2)
      current_ = let("sub ", let("LayerNorm ", current_, " 1=0.5 0=", width, " +", 2 * width), " 0.5");
    if (kind == 3)
      current_ =
          commuted("mul", let("RMSNorm ", current_, " 1=0.5 2=0 0=", width), let("add ", operand(), " 1.0"));
    if (kind > 3) add_chain();
  }

  void add_block() {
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
      current_ = dice_.one_in(2) ? let("Swish ", current_) : let("ReLU ", current_, " 0=0.25");
    if (dice_.one_in(2)) current_ = let(dice_.among({"neg ", "TanH "}), current_);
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
