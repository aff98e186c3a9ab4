// Never edit this program. It fuses a net, then feeds and extracts the blobs just outside each fusion, and
// expects what stock ncnn computes on the CPU.
#include <cmath>
#include <cstdio>
#include <string>
#include <vector>

#include <net.h>
#include <vknorm/ncnn.h>

namespace {

using Names = std::vector<std::string>;

constexpr const char* kParam = R"(7767517
19 20
Input        in0     0 1 in0
Input        in1     0 1 in1
Input        in2     0 1 in2
UnaryOp      negate0 1 1 in0 x 0=1
UnaryOp      negate1 1 1 in1 r 0=1
BinaryOp     add0    2 1 x r sum0
Split        split   1 2 sum0 skip branch
LayerNorm    norm0   1 1 branch normal0 0=5 1=1e-5
Swish        swish   1 1 normal0 y
BinaryOp     mul     2 1 skip y product 0=2
Permute      last    1 1 product permuted 0=3
RMSNorm      norm1   1 1 permuted normal1 0=8 1=1e-5
Permute      first   1 1 normal1 restored 0=4
GroupNorm    norm2   1 1 restored normal2 0=2 1=8 2=1e-5
GELU         gelu    1 1 normal2 u 0=1
BinaryOp     add1    2 1 u in2 sum1
InstanceNorm norm3   1 1 sum1 normal3 0=8 1=1e-5
ReLU         relu    1 1 normal3 v
UnaryOp      negate2 1 1 v out 0=1
)";

struct Use {
  Names fed;
  Names extracted;
};

const std::vector<Use> kUses = {
    {{"in0", "in1", "in2"}, {"out"}},
    {{"in0", "in1", "in2"}, {"x", "r", "y", "skip", "product", "restored", "u", "v", "out"}},
    {{"x", "r"}, {"y", "skip"}},
    {{"x", "r"}, {"skip", "y"}},
    {{"y", "skip", "in2"}, {"product", "out"}},
    {{"product"}, {"restored"}},
    {{"restored"}, {"u"}},
    {{"u", "in2"}, {"v"}},
    {{"v"}, {"out"}},
};

int failures = 0;

void check(bool right, const std::string& what) {
  if (right) return;
  std::printf("WRONG: %s\n", what.c_str());
  ++failures;
}

ncnn::Mat wave(ncnn::Mat blob, float phase) {
  for (size_t index = 0; index < blob.total(); ++index) blob[index] = std::sin(phase += 1.7F);
  return blob;
}

void load_param(ncnn::Net& net, bool with_plugin) {
  net.opt.use_vulkan_compute = with_plugin;
  net.opt.use_packing_layout = with_plugin;
  net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = false;
  if (with_plugin) check(vknorm::register_layers(net, vknorm::NcnnOptions{true}) == 0, "register_layers");
  check(net.load_param_mem(kParam) == 0, "load_param");
}

void load_model(ncnn::Net& net) {
  static const ncnn::Mat weights = wave(ncnn::Mat(50), 0);
  check(net.load_model(static_cast<const unsigned char*>(weights.data)) == 50 * sizeof(float), "load_model");
}

std::vector<ncnn::Mat> run(const ncnn::Net& net, const Use& use, bool light) {
  ncnn::Extractor extractor = net.create_extractor();
  extractor.set_light_mode(light);
  float phase = 0;
  for (const std::string& name : use.fed) extractor.input(name.c_str(), wave(ncnn::Mat(5, 4, 8), ++phase));
  std::vector<ncnn::Mat> blobs;
  for (const std::string& name : use.extracted) {
    ncnn::Mat blob;
    check(extractor.extract(name.c_str(), blob) == 0, "extracting " + name);
    blobs.push_back(blob.clone());
  }
  return blobs;
}

bool agree(const ncnn::Mat& got, const ncnn::Mat& expected) {
  bool same = got.w == 5 && got.h == 4 && got.c == 8 && got.total() == expected.total();
  for (size_t index = 0; same && index < got.total(); ++index) {
    same = std::abs(got[index] - expected[index]) < 1e-3F;
  }
  return same;
}

void compare(const ncnn::Net& fused, const ncnn::Net& stock, const Use& use) {
  for (const bool light : {true, false}) {
    const std::vector<ncnn::Mat> got = run(fused, use, light);
    const std::vector<ncnn::Mat> expected = run(stock, use, light);
    for (size_t index = 0; index < got.size(); ++index) {
      check(agree(got[index], expected[index]), use.extracted[index] + " from " + use.fed[0]);
    }
  }
}

Names patterns(const std::vector<vknorm::Fusion>& fusions) {
  Names names;
  for (const vknorm::Fusion& fusion : fusions) names.push_back(fusion.pattern);
  return names;
}

void fuse_everything(const ncnn::Net& stock) {
  ncnn::Net net;
  load_param(net, true);
  const char* const first_input = net.input_names()[0];
  const std::vector<vknorm::Fusion> fusions = vknorm::fuse_layers(net);
  check(patterns(fusions) == Names{"Add+Split+LayerNorm+Swish", "Permute+RMSNorm+Permute", "GroupNorm+GELU",
                                   "Add+InstanceNorm+ReLU"},
        "the patterns");
  check(!fusions.empty() && fusions[0].layers == std::vector<int>{5, 6, 7, 8}, "the first fusion's layers");
  check(net.layers()[7]->name == "norm0", "the layers' places");
  check(std::string(first_input) == "in0" && net.input_names().size() == 3, "the inputs' names");
  check(Names(net.output_names().begin(), net.output_names().end()) == Names{"out"}, "the outputs' names");
  load_model(net);
  for (const Use& use : kUses) compare(net, stock, use);
}

void keep_inner_blobs(const ncnn::Net& stock) {
  ncnn::Net net;
  load_param(net, true);
  check(patterns(vknorm::fuse_layers(net, {"normal0", "sum1"})) ==
            Names{"Add+Split+LayerNorm", "Permute+RMSNorm+Permute", "GroupNorm+GELU", "InstanceNorm+ReLU"},
        "the patterns around kept blobs");
  load_model(net);
  compare(net, stock, {{"in0", "in1", "in2"}, {"normal0", "sum1", "out"}});
  compare(net, stock, {{"normal0"}, {"y"}});
  compare(net, stock, {{"sum1"}, {"out"}});
}

void call_in_every_form() {
  ncnn::Net nets[3];
  for (ncnn::Net& net : nets) load_param(net, true);
  const auto fuse = &vknorm::fuse_layers;
  check(vknorm::fuse_layers(nets[0], {}).size() == 4, "an empty list");
  check(vknorm::fuse_layers(nets[1], {"normal2"}).size() == 3, "one name");
  check(fuse(nets[2], Names{"normal1", "normal2"}).size() == 2, "a pointer to fuse_layers");
  const auto add_layers = &vknorm::register_layers;
  ncnn::Net fresh;
  check(add_layers(fresh, {}) == 0, "a pointer to register_layers");
}

}  // namespace

int main() {
  ncnn::Net stock;
  load_param(stock, false);
  load_model(stock);
  fuse_everything(stock);
  keep_inner_blobs(stock);
  call_in_every_form();
  return failures == 0 ? 0 : 1;
}
