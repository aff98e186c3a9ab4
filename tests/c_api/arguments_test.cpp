// Layers by name, and what the C API makes of wrong arguments.

#include <cmath>
#include <fstream>
#include <locale>
#include <string>
#include <thread>

#include "c_api/handles.h"
#include "conformance/accuracy.h"
#include "vulkan/host.h"

namespace vknorm::testing {
namespace {

using conformance::Op;

::testing::AssertionResult invalid(vknorm_status code, std::initializer_list<const char*> words) {
  return refused(with_message(code), StatusCode::invalid_input, words);
}

::testing::AssertionResult unsupported(vknorm_status code, std::initializer_list<const char*> words) {
  return refused(with_message(code), StatusCode::unsupported, words);
}

TEST(Listing, GivesEveryTypeAndItsParameters) {
  std::string listing;
  for (size_t index = 0; const char* type = vknorm_layer_type(index); ++index) {
    listing += std::string(type) + ":";
    for (size_t param = 0; const char* name = vknorm_layer_param_name(type, param); ++param) {
      listing += std::string(" ") + name;
    }
    listing += "\n";
  }
  EXPECT_EQ(listing,
            "layernorm: eps weight_offset activation batch_invariant axis over_channels rotate eps_mode "
            "correction keep_mean mod_offset slope rope_interleaved quant_block\n"
            "rmsnorm: eps weight_offset activation batch_invariant axis over_channels rotate eps_mode "
            "correction mod_offset slope rope_interleaved quant_block\n"
            "groupnorm: eps weight_offset activation batch_invariant channels_last groups uneven_groups "
            "eps_mode correction keep_mean mod_offset slope quant_block\n"
            "instancenorm: eps weight_offset activation batch_invariant channels_last eps_mode correction "
            "keep_mean mod_offset slope quant_block\n"
            "fwht: scale order block inverse quant_block\n"
            "l2norm: eps weight_offset activation batch_invariant axis over_channels rotate eps_mode "
            "mod_offset slope rope_interleaved quant_block\n"
            "softmax: batch_invariant axis scale\n"
            "logsoftmax: batch_invariant axis scale\n"
            "grn: eps weight_offset activation batch_invariant channels_last mod_offset slope quant_block\n");
  EXPECT_EQ(vknorm_layer_param_name("batchnorm", 0), nullptr);
  EXPECT_EQ(vknorm_layer_param_name(nullptr, 0), nullptr);
  EXPECT_STREQ(vknorm_version(), VKNORM_VERSION);
}

TEST(Creating, NamesAWrongTypeOrParameter) {
  const struct {
    const char* type;
    std::vector<vknorm_param> params;
    const char* cause;
  } mistakes[] = {
      {"batchnorm", {}, "'batchnorm'"},
      {nullptr, {}, "type is null"},
      {"fwht", {{"eps", 1}}, "no parameter 'eps', only scale, order"},
      {"fwht", {{nullptr, 1}}, "null"},
      {"fwht", {{"block", 4}, {"block", 4}}, "block is given twice"},
      {"fwht", {{"inverse", 2}}, "inverse must be 0 or 1"},
      {"groupnorm", {{"groups", 1.5}}, "groups must be an integer"},
      {"groupnorm", {{"groups", 0x1p63}}, "groups must be an integer"},
      {"rmsnorm", {{"axis", NAN}}, "axis must be an integer"},
      {"rmsnorm", {{"activation", 0x1p32}}, "activation must be an integer"},
  };
  const auto other = create("fwht");
  for (const auto& [type, params, cause] : mistakes) {
    vknorm_layer* layer = other.get();
    EXPECT_TRUE(invalid(vknorm_layer_create(type, params.data(), params.size(), &layer), {cause}));
    EXPECT_EQ(layer, nullptr);
  }
}

TEST(Errors, BelongToTheirThread) {
  EXPECT_TRUE(invalid(vknorm_recorder_reset(nullptr), {"recorder is null"}));
  std::thread([] {
    EXPECT_STREQ(vknorm_last_error(), "");
    EXPECT_TRUE(invalid(vknorm_layer_create("fwht", nullptr, 0, nullptr), {"new handle is null"}));
  }).join();
  EXPECT_STREQ(vknorm_last_error(), "recorder is null");
}

class OpenedDevice : public ::testing::Test {
 protected:
  static void SetUpTestSuite() {
    ASSERT_TRUE(ok(vknorm_open_device(test_options().index.value_or(VKNORM_BEST_DEVICE), 0, &device)));
  }
  static void TearDownTestSuite() { vknorm_device_destroy(device); }

  vknorm_status supports(const vknorm_operands& operands) {
    return vknorm_layer_scratch_bytes(layer.get(), device, &operands, &scratch_bytes);
  }

  static inline vknorm_device* device = nullptr;
  Handle<vknorm_layer> layer = create("layernorm");
  std::vector<int64_t> shape{2, 8};
  uint64_t scratch_bytes = 1;
};

TEST_F(OpenedDevice, EachParameterReachesItsLayer) {
  const std::pair<std::vector<vknorm_param>, conformance::Operation> layers[] = {
      {{{"eps", 0.5}, {"axis", 1}, {"rotate", 4}}, {.eps = 0.5, .axis = 1, .rotate = 4}},
      {{{"weight_offset", 2}, {"over_channels", 1}, {"batch_invariant", 1}},
       {.op = Op::rmsnorm, .weight_offset = 2, .over_channels = true}},
      {{{"groups", 2}, {"uneven_groups", 1}}, {.op = Op::groupnorm, .groups = 2, .uneven_groups = true}},
      {{{"activation", VKNORM_ACTIVATION_SILU}, {"channels_last", 1}},
       {.op = Op::instancenorm, .activation = Activation::silu, .channels_last = true}},
      {{{"scale", 3}, {"order", 20}, {"block", 20}, {"inverse", 1}},
       {.op = Op::fwht, .scale = 3, .order = 20, .block = 20, .inverse = true}},
      {{{"eps", 2},
        {"eps_mode", VKNORM_EPS_OUTSIDE},
        {"activation", VKNORM_ACTIVATION_LEAKY_RELU},
        {"slope", 0.5}},
       {.op = Op::l2norm,
        .eps = 2,
        .activation = Activation::leaky_relu,
        .eps_mode = EpsMode::outside,
        .slope = 0.5}},
      {{{"correction", 1}, {"keep_mean", 1}}, {.correction = 1, .keep_mean = true}},
      {{{"axis", 1}, {"scale", 4}}, {.op = Op::softmax, .axis = 1, .scale = 4}},
      {{}, {.op = Op::logsoftmax}},
      {{}, {.op = Op::grn}},
  };
  const Dims sizes{2, 3, 40};
  std::vector<float> input(element_count(sizes));
  for (size_t index = 0; index < input.size(); ++index) input[index] = std::sin(index * index * 0.1F);
  for (const auto& [params, operation] : layers) {
    layer = create(to_string(operation.op), params);
    std::vector<float> output(input.size());
    ASSERT_TRUE(ok(vknorm_layer_create_pipeline(layer.get(), device)));
    ASSERT_TRUE(ok(vknorm_run(device, layer.get(), sizes.begin(), 3, input.data(), output.data())));
    const auto expected = reference(operation, {.shape = sizes, .input = {input.begin(), input.end()}});
    EXPECT_TRUE(
        compare_output(operation.op, sizes, DType::f32, {output.begin(), output.end()}, expected.output).ok())
        << to_string(operation.op);
  }
}

TEST_F(OpenedDevice, SaysWhatIsSupportedWithoutBuffersOrPipelines) {
  EXPECT_STRNE(vknorm_device_name(device), "");
  EXPECT_TRUE(ok(supports(in_place(tensor(shape)))));
  EXPECT_EQ(scratch_bytes, 0U);
  EXPECT_TRUE(ok(supports(in_place(tensor({1, 1 << 22})))));
  EXPECT_GT(scratch_bytes, 0U);
  layer = create("fwht");
  EXPECT_TRUE(invalid(supports(in_place(tensor({96}))), {"fwht", "96"}));
  EXPECT_TRUE(unsupported(supports(in_place(tensor({1 << 25}))), {"too large"}));
}

TEST_F(OpenedDevice, TakesItsSettingsFromATuningFile) {
  DeviceProfile profile = (*open_device({.index = test_options().index}))->profile();
  profile.tuning = *parse_tuning("max_team_threads=64,max_loads=1,looped_quads=0", {});
  const std::string path = ::testing::TempDir() + "c_api.tuning";
  std::ofstream(path) << tuning_file_text(profile);
  vknorm_device* tuned = nullptr;
  ASSERT_TRUE(ok(vknorm_device_with_tuning_file(device, path.c_str(), &tuned)));
  shape = {2, 4096};
  const vknorm_tensor row = tensor(shape);
  const vknorm_operands operands = in_place(row);
  EXPECT_TRUE(ok(vknorm_layer_scratch_bytes(layer.get(), tuned, &operands, &scratch_bytes)));
  EXPECT_GT(scratch_bytes, 0U) << "no such team holds the row";
  vknorm_device_destroy(tuned);
  EXPECT_TRUE(
      invalid(vknorm_device_with_tuning_file(device, "absent", &tuned), {"absent", "cannot be read"}));
  EXPECT_EQ(tuned, nullptr);
}

TEST(TuningFile, LoadsWhateverTheLocaleAndVersionOfVulkan) {
  struct Grouped : std::numpunct<char> {
    std::string do_grouping() const override { return "\3"; }
  };
  DeviceProfile profile = {.name = "A GPU", .driver = "a driver", .vendor_id = 0x10de, .driver_id = 4};
  profile.tuning.row_quads = 7;
  const std::string text = tuning_file_text(profile);
  const std::string path = ::testing::TempDir() + "locale.tuning";
  std::ofstream(path) << text;
  const std::locale earlier = std::locale::global(std::locale(std::locale::classic(), new Grouped));
  EXPECT_EQ(tuning_file_text(profile), text);
  profile.driver_id = 0;
  const Result<Tuning> loaded = load_tuning_file(path, profile);
  std::locale::global(earlier);
  ASSERT_TRUE(loaded.ok()) << loaded.status().message();
  EXPECT_EQ(loaded->row_quads, 7U);
}

TEST_F(OpenedDevice, GivesTheShapeOfStatistics) {
  shape = {2, 6, 5};
  const vknorm_tensor input = tensor(shape);
  std::vector<int64_t> sizes(VKNORM_MAX_RANK);
  int32_t rank = 0;
  layer = create("groupnorm", {{"groups", 3}});
  ASSERT_TRUE(ok(vknorm_layer_statistics_shape(layer.get(), &input, sizes.data(), &rank)));
  sizes.resize(rank);
  EXPECT_EQ(sizes, std::vector<int64_t>({2, 3}));
}

TEST_F(OpenedDevice, NamesAWrongTensor) {
  const std::pair<const char*, void (*)(vknorm_tensor&)> mistakes[] = {
      {"struct_size of bias is 0", [](vknorm_tensor& bias) { bias.struct_size = 0; }},
      {"struct_size of bias", [](vknorm_tensor& bias) { bias.struct_size = SIZE_MAX; }},
      {"shape of bias is null", [](vknorm_tensor& bias) { bias.shape = nullptr; }},
      {"rank of bias is negative", [](vknorm_tensor& bias) { bias.rank = -1; }},
      {"type of bias is 3", [](vknorm_tensor& bias) { bias.type = 3; }},
      {"packed_axis of bias", [](vknorm_tensor& bias) { bias.packed_axis = 1; }},
      {"packed_axis of bias", [](vknorm_tensor& bias) { bias.packed = 1, bias.packed_axis = -1; }},
  };
  const vknorm_tensor input = tensor(shape);
  vknorm_operands operands = in_place(input);
  vknorm_tensor bias = input;
  operands.bias = &bias;
  for (const auto& [cause, spoil] : mistakes) {
    spoil(bias = input);
    EXPECT_TRUE(invalid(supports(operands), {cause}));
  }
  (bias = input).rank = INT32_MAX;
  EXPECT_TRUE(unsupported(supports(operands), {"rank of bias"}));
  operands.output = nullptr;
  EXPECT_TRUE(invalid(supports(operands), {"output is null"}));
}

TEST_F(OpenedDevice, TakesALaterHeadersStructUnlessItUsesANewField) {
  struct {
    vknorm_tensor known;
    uint64_t added;
  } later{tensor(shape), 0};
  later.known.struct_size = sizeof(later);
  EXPECT_TRUE(ok(supports(in_place(later.known))));
  later.added = 1;
  EXPECT_TRUE(unsupported(supports(in_place(later.known)), {"input sets a field"}));
}

TEST_F(OpenedDevice, RefusesNullsFlagsAndSizesBeforeReadingAnything) {
  vknorm_device* other = nullptr;
  vknorm_recorder* recorder = nullptr;
  vknorm_layer* made = nullptr;
  float value = 1;
  EXPECT_TRUE(invalid(vknorm_open_device(99, 0, &other), {"no device 99"}));
  EXPECT_TRUE(unsupported(vknorm_open_device(0, VKNORM_NO_FINAL_BARRIER, &other), {"flags"}));
  EXPECT_TRUE(invalid(vknorm_adopt_device(nullptr, 0, &other), {"host is null"}));
  EXPECT_TRUE(unsupported(vknorm_recorder_create(device, VKNORM_NO_PROBE, &recorder), {"flags"}));
  EXPECT_TRUE(invalid(vknorm_recorder_create(nullptr, 0, &recorder), {"device is null"}));
  EXPECT_TRUE(invalid(vknorm_layer_create("fwht", nullptr, 1, &made), {"params is null"}));
  EXPECT_TRUE(invalid(vknorm_layer_load_weights(layer.get(), nullptr, 8, nullptr, 0), {"weight is null"}));
  EXPECT_TRUE(unsupported(vknorm_layer_load_weights(layer.get(), &value, SIZE_MAX, nullptr, 0), {"large"}));
  EXPECT_TRUE(invalid(vknorm_layer_create_pipeline(layer.get(), nullptr), {"device is null"}));
  EXPECT_TRUE(invalid(vknorm_layer_prepare(layer.get(), nullptr), {"operands is null"}));
  EXPECT_TRUE(invalid(vknorm_layer_forward(layer.get(), nullptr, nullptr), {"recorder is null"}));
  EXPECT_TRUE(invalid(vknorm_run(device, layer.get(), shape.data(), 2, nullptr, &value), {"input is null"}));
  shape = {-2, 8};
  EXPECT_TRUE(invalid(vknorm_run(device, layer.get(), shape.data(), 2, &value, &value), {"-2"}));
  shape = {INT64_MAX, 8};
  EXPECT_TRUE(unsupported(vknorm_run(device, layer.get(), shape.data(), 2, &value, &value), {"too large"}));
}

}  // namespace
}  // namespace vknorm::testing
