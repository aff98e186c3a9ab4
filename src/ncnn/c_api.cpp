// The functions of <vknorm/ncnn_c_api.h>.
#include <algorithm>

#include "ncnn/backend/backend.h"
#include "vknorm/ncnn.h"

#if NCNN_C_API
#include "vknorm/ncnn_c_api.h"

namespace {

/// `call` on the Net in `net`, or a message and `failure` if there is none.
int with_net(ncnn_net_t net, int failure, const auto& call) {
  if (net != nullptr) return static_cast<int>(call(*static_cast<ncnn::Net*>(net->pthis)));
  vknorm::plugin::log_error("the net is NULL");
  return failure;
}

template <typename Item>
bool is_list(const Item* items, int count) {
  if (count < 0 || (count > 0 && items == nullptr)) return false;
  if constexpr (std::is_pointer_v<Item>) return std::count(items, items + count, nullptr) == 0;
  return true;
}

int refuse(const char* cause, int failure) {
  vknorm::plugin::log_error(cause);
  return failure;
}

/// `load` is given the Net, and the options in their C++ form.
int load_with(ncnn_net_t net, const void* source, const vknorm_ncnn_options* given, const auto& load) {
  const vknorm_ncnn_options c = given != nullptr ? *given : vknorm_ncnn_options{};
  if (source == nullptr) return refuse("load_param was given NULL to read from", -1);
  if (!is_list(c.keep, c.keep_count) || !is_list(c.keep_indices, c.keep_index_count) ||
      !is_list(c.disable, c.disable_count))
    return refuse("each list of the options must hold as many entries as its count says", -1);
  const vknorm::LoadOptions options = {.keep = {c.keep, c.keep + c.keep_count},
                                       .keep_indices = {c.keep_indices, c.keep_indices + c.keep_index_count},
                                       .disable = {c.disable, c.disable + c.disable_count},
                                       .tuning_file = c.tuning_file != nullptr ? c.tuning_file : "",
                                       .probe = c.skip_probe == 0};
  return with_net(net, -1, [&](ncnn::Net& self) { return load(self, options); });
}

const ncnn::DataReader& reader_in(ncnn_datareader_t reader) {
  return *static_cast<const ncnn::DataReader*>(reader->pthis);
}

}  // namespace

#if NCNN_STDIO
int vknorm_ncnn_load_param(ncnn_net_t net, const char* path, const vknorm_ncnn_options* options) {
  return load_with(net, path, options,
                   [&](ncnn::Net& self, const auto& given) { return vknorm::load_param(self, path, given); });
}
#endif

int vknorm_ncnn_load_param_memory(ncnn_net_t net, const char* text, const vknorm_ncnn_options* options) {
  return load_with(net, text, options, [&](ncnn::Net& self, const auto& given) {
    return vknorm::load_param_mem(self, text, given);
  });
}

int vknorm_ncnn_load_param_datareader(ncnn_net_t net, ncnn_datareader_t reader,
                                      const vknorm_ncnn_options* options) {
  return load_with(net, reader, options, [&](ncnn::Net& self, const auto& given) {
    return vknorm::load_param(self, reader_in(reader), given);
  });
}

#if NCNN_STDIO
int vknorm_ncnn_load_param_bin(ncnn_net_t net, const char* path, const vknorm_ncnn_options* options) {
  return load_with(net, path, options, [&](ncnn::Net& self, const auto& given) {
    return vknorm::load_param_bin(self, path, given);
  });
}
#endif

int vknorm_ncnn_load_param_bin_datareader(ncnn_net_t net, ncnn_datareader_t reader,
                                          const vknorm_ncnn_options* options) {
  return load_with(net, reader, options, [&](ncnn::Net& self, const auto& given) {
    return vknorm::load_param_bin(self, reader_in(reader), given);
  });
}

size_t vknorm_ncnn_load_param_bin_memory(ncnn_net_t net, const unsigned char* bytes,
                                         const vknorm_ncnn_options* options) {
  size_t read = 0;
  load_with(net, bytes, options, [&](ncnn::Net& self, const auto& given) {
    return read = vknorm::load_param(self, bytes, given);
  });
  return read;
}

int vknorm_ncnn_report(ncnn_net_t net, char* text, size_t size) {
  return with_net(net, -1, [&](ncnn::Net& self) {
    return std::snprintf(text, text != nullptr ? size : 0, "%s", vknorm::describe_fusions(self).c_str());
  });
}

int vknorm_ncnn_register_layers(ncnn_net_t net) {
  return with_net(net, -1, [](ncnn::Net& self) { return vknorm::register_layers(self); });
}

int vknorm_ncnn_register_layers_without_probe(ncnn_net_t net) {
  return with_net(net, -1, [](ncnn::Net& self) { return vknorm::register_layers(self, {.probe = false}); });
}

int vknorm_ncnn_use_tuning_file(const char* path) {
  return vknorm::use_tuning_file(path != nullptr ? path : "");
}
#endif
