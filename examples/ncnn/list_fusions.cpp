// Lists what vknorm finds in the model.param of the current folder. The one here spells an RMSNorm as five
// layers.
#include <cstdio>

#include <net.h>
#include <vknorm/ncnn.h>

int main() {
  ncnn::Net net;
  net.opt.use_vulkan_compute = true;
  vknorm::load_param(net, "model.param");  // In place of net.load_param("model.param").
  std::fputs(vknorm::describe_fusions(net).c_str(), stdout);
  return net.layers().empty() ? 1 : 0;
}
