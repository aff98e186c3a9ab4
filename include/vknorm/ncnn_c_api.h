/* The plugin for users of ncnn's C API (link vknorm::ncnn). <vknorm/ncnn.h> describes what these do. */
#ifndef VKNORM_NCNN_C_API_H
#define VKNORM_NCNN_C_API_H

#include <c_api.h>

#ifdef __cplusplus
extern "C" {
#endif

/* All zeros, or a NULL pointer to it, are the defaults. */
typedef struct vknorm_ncnn_options {
  const char* const* keep;
  int keep_count;
  const int* keep_indices;
  int keep_index_count;
  const char* const* disable;
  int disable_count;
  const char* tuning_file;
  int skip_probe;
} vknorm_ncnn_options;

/* Each takes the place of the ncnn_net_load_param function with the same ending. */
int vknorm_ncnn_load_param_memory(ncnn_net_t net, const char* text, const vknorm_ncnn_options* options);
int vknorm_ncnn_load_param_datareader(ncnn_net_t net, ncnn_datareader_t reader,
                                      const vknorm_ncnn_options* options);
size_t vknorm_ncnn_load_param_bin_memory(ncnn_net_t net, const unsigned char* bytes,
                                         const vknorm_ncnn_options* options);
int vknorm_ncnn_load_param_bin_datareader(ncnn_net_t net, ncnn_datareader_t reader,
                                          const vknorm_ncnn_options* options);
#if NCNN_STDIO
int vknorm_ncnn_load_param(ncnn_net_t net, const char* path, const vknorm_ncnn_options* options);
int vknorm_ncnn_load_param_bin(ncnn_net_t net, const char* path, const vknorm_ncnn_options* options);
#ifdef _WIN32
int vknorm_ncnn_load_param_w(ncnn_net_t net, const wchar_t* path, const vknorm_ncnn_options* options);
int vknorm_ncnn_load_param_bin_w(ncnn_net_t net, const wchar_t* path, const vknorm_ncnn_options* options);
#endif
#endif

/* Writes the lines of vknorm::describe_fusions, and returns their length, as snprintf does. */
int vknorm_ncnn_report(ncnn_net_t net, char* text, size_t size);

/* As vknorm::TileStatistics. `create` returns NULL only for a NULL net. */
typedef struct vknorm_ncnn_tile_statistics vknorm_ncnn_tile_statistics;
vknorm_ncnn_tile_statistics* vknorm_ncnn_tile_statistics_create(ncnn_net_t net);
void vknorm_ncnn_tile_statistics_destroy(vknorm_ncnn_tile_statistics* statistics);
int vknorm_ncnn_tile_statistics_gather(vknorm_ncnn_tile_statistics* statistics, ncnn_extractor_t extractor);
int vknorm_ncnn_tile_statistics_apply(const vknorm_ncnn_tile_statistics* statistics,
                                      ncnn_extractor_t extractor);

/* Call before ncnn_net_load_param. Returns 0, or logs the cause and returns -1. */
int vknorm_ncnn_register_layers(ncnn_net_t net);

/* The same, but trusts the driver's subgroup operations without checking them. */
int vknorm_ncnn_register_layers_without_probe(ncnn_net_t net);

/* Call before ncnn_net_load_model, with a file of `vknorm tune`. Returns 0, or logs the cause and returns -1.
 */
int vknorm_ncnn_use_tuning_file(const char* path);

#ifdef __cplusplus
}
#endif

#endif
