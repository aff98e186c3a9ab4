// The functions of <vknorm/ncnn_c_api.h>.
#include <algorithm>

#include "ncnn/backend/backend.h"
#include "vknorm/ncnn.h"

#if NCNN_C_API
#include "vknorm/ncnn_c_api.h"

namespace {

using vknorm::plugin::refuse;

/// `call` on the Net in `net`, or a message and -1 if there is none.
int with_net(ncnn_net_t net, const auto& call) {
  return net != nullptr ? call(*static_cast<ncnn::Net*>(net->pthis)) : refuse("the net is NULL");
}

template <typename Item>
bool is_list(const Item* items, int count) {
  if (count < 0 || (count > 0 && items == nullptr)) return false;
  if constexpr (std::is_pointer_v<Item>) return std::count(items, items + count, nullptr) == 0;
  return true;
}

const ncnn::DataReader& unwrapped(ncnn_datareader_t reader) {
  return *static_cast<const ncnn::DataReader*>(reader->pthis);
}

template <typename Pointer>
Pointer unwrapped(Pointer source) {
  return source;
}

/// Calls the C++ loader that takes this kind of source. One that returns a size gives 0 if it cannot be
/// called.
template <typename Return, typename Source>
Return load_with(Return (*load)(ncnn::Net&, decltype(unwrapped(Source())), const vknorm::LoadOptions&),
                 ncnn_net_t net, Source source, const vknorm_ncnn_options* given) {
  const vknorm_ncnn_options c = given != nullptr ? *given : vknorm_ncnn_options{};
  const char* fault = source == nullptr ? "load_param was given NULL to read from" : nullptr;
  if (!is_list(c.keep, c.keep_count) || !is_list(c.keep_indices, c.keep_index_count) ||
      !is_list(c.disable, c.disable_count))
    fault = "each list of the options must hold as many entries as its count says";
  if (net == nullptr) fault = "the net is NULL";
  if (fault != nullptr) vknorm::plugin::log_error(fault);
  if (fault != nullptr) return std::is_signed_v<Return> ? -1 : 0;
  const vknorm::LoadOptions options = {.keep = {c.keep, c.keep + c.keep_count},
                                       .keep_indices = {c.keep_indices, c.keep_indices + c.keep_index_count},
                                       .disable = {c.disable, c.disable + c.disable_count},
                                       .tuning_file = c.tuning_file != nullptr ? c.tuning_file : "",
                                       .probe = c.skip_probe == 0};
  return load(*static_cast<ncnn::Net*>(net->pthis), unwrapped(source), options);
}

}  // namespace

#if NCNN_STDIO
int vknorm_ncnn_load_param(ncnn_net_t net, const char* path, const vknorm_ncnn_options* options) {
  return load_with<int>(vknorm::load_param, net, path, options);
}

int vknorm_ncnn_load_param_bin(ncnn_net_t net, const char* path, const vknorm_ncnn_options* options) {
  return load_with<int>(vknorm::load_param_bin, net, path, options);
}

#ifdef _WIN32
int vknorm_ncnn_load_param_w(ncnn_net_t net, const wchar_t* path, const vknorm_ncnn_options* options) {
  return load_with<int>(vknorm::load_param, net, path, options);
}

int vknorm_ncnn_load_param_bin_w(ncnn_net_t net, const wchar_t* path, const vknorm_ncnn_options* options) {
  return load_with<int>(vknorm::load_param_bin, net, path, options);
}
#endif
#endif

int vknorm_ncnn_load_param_memory(ncnn_net_t net, const char* text, const vknorm_ncnn_options* options) {
  return load_with<int>(vknorm::load_param_mem, net, text, options);
}

int vknorm_ncnn_load_param_datareader(ncnn_net_t net, ncnn_datareader_t reader,
                                      const vknorm_ncnn_options* options) {
  return load_with<int>(vknorm::load_param, net, reader, options);
}

int vknorm_ncnn_load_param_bin_datareader(ncnn_net_t net, ncnn_datareader_t reader,
                                          const vknorm_ncnn_options* options) {
  return load_with<int>(vknorm::load_param_bin, net, reader, options);
}

size_t vknorm_ncnn_load_param_bin_memory(ncnn_net_t net, const unsigned char* bytes,
                                         const vknorm_ncnn_options* options) {
  return load_with<size_t>(vknorm::load_param, net, bytes, options);
}

int vknorm_ncnn_report(ncnn_net_t net, char* text, size_t size) {
  return with_net(net, [&](ncnn::Net& self) {
    return std::snprintf(text, text != nullptr ? size : 0, "%s", vknorm::describe_fusions(self).c_str());
  });
}

struct vknorm_ncnn_tile_statistics : vknorm::TileStatistics {
  using TileStatistics::TileStatistics;
};

vknorm_ncnn_tile_statistics* vknorm_ncnn_tile_statistics_create(ncnn_net_t net) {
  return net != nullptr ? new vknorm_ncnn_tile_statistics(*static_cast<ncnn::Net*>(net->pthis)) : nullptr;
}

void vknorm_ncnn_tile_statistics_destroy(vknorm_ncnn_tile_statistics* statistics) {
  delete statistics;
}

int vknorm_ncnn_tile_statistics_gather(vknorm_ncnn_tile_statistics* statistics, ncnn_extractor_t extractor) {
  if (statistics == nullptr || extractor == nullptr) return refuse("gather was given NULL");
  return statistics->gather(*reinterpret_cast<ncnn::Extractor*>(extractor));
}

int vknorm_ncnn_tile_statistics_apply(const vknorm_ncnn_tile_statistics* statistics,
                                      ncnn_extractor_t extractor) {
  if (statistics == nullptr || extractor == nullptr) return refuse("apply was given NULL");
  return statistics->apply(*reinterpret_cast<ncnn::Extractor*>(extractor));
}

int vknorm_ncnn_register_layers(ncnn_net_t net) {
  return with_net(net, [](ncnn::Net& self) { return vknorm::register_layers(self); });
}

int vknorm_ncnn_register_layers_without_probe(ncnn_net_t net) {
  return with_net(net, [](ncnn::Net& self) { return vknorm::register_layers(self, {.probe = false}); });
}

int vknorm_ncnn_use_tuning_file(const char* path) {
  return vknorm::use_tuning_file(path != nullptr ? path : "");
}
#endif
