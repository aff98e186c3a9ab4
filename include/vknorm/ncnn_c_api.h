/* The plugin for users of ncnn's C API (link vknorm::ncnn). <vknorm/ncnn.h> describes what these do. */
#ifndef VKNORM_NCNN_C_API_H
#define VKNORM_NCNN_C_API_H

#include <c_api.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Call before ncnn_net_load_param. Returns 0, or logs the cause and returns -1. */
int vknorm_ncnn_register_layers(ncnn_net_t net);

/* The same, but trusts the driver's subgroup operations without checking them. */
int vknorm_ncnn_register_layers_without_probe(ncnn_net_t net);

/* Call before ncnn_net_load_model, with a file of `vknorm tune`. Returns 0, or logs the cause and returns -1.
 */
int vknorm_ncnn_use_tuning_file(const char* path);

/* Call between ncnn_net_load_param and ncnn_net_load_model. `keep` names `keep_count` inner blobs that the
 * program feeds or extracts. Returns the number of fusions, which is 0 after a logged error. */
int vknorm_ncnn_fuse_layers(ncnn_net_t net, const char* const* keep, int keep_count);

/* The same, with the blobs' indices. */
int vknorm_ncnn_fuse_layers_by_index(ncnn_net_t net, const int* keep, int keep_count);

#ifdef __cplusplus
}
#endif

#endif
