/* The plugin from C. Only the plugin knows FWHT, and only its norms fuse. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include <vknorm/ncnn_c_api.h>

static const char kParam[] =
    "7767517\n4 4\n"
    "Input x 0 1 x\n"
    "FWHT rotate 1 1 x a 0=1.0\n"
    "RMSNorm norm 1 1 a b 1=0.0 2=0\n"
    "ReLU relu 1 1 b y\n";

static int fail(const char* step) {
  fprintf(stderr, "%s failed\n", step);
  return 1;
}

static int register_and_load(ncnn_net_t net) {
  if (vknorm_ncnn_register_layers(net) != 0) return fail("registering");
  return ncnn_net_load_param_memory(net, kParam) == 0 ? 0 : fail("load_param");
}

#ifdef _WIN32
static int load_from_wide_path(ncnn_net_t net) {
  const wchar_t* path = L"\u6a21\u05d0.param";
  FILE* file = _wfopen(path, L"wb");
  if (file == NULL || fputs(kParam, file) < 0 || fclose(file) != 0) return fail("writing the file");
  /* The binary loader must refuse text. */
  const int right = vknorm_ncnn_load_param_bin_w(net, path, NULL) == -1 &&
                    vknorm_ncnn_load_param_w(net, NULL, NULL) == -1 &&
                    vknorm_ncnn_load_param_w(net, path, NULL) == 0 && vknorm_ncnn_report(net, NULL, 0) > 0;
  _wremove(path);
  return right ? 0 : fail("load_param from a wide path");
}
#endif

static int load_in_one_line(ncnn_net_t net) {
#ifdef _WIN32
  if (load_from_wide_path(net) != 0) return 1;
#endif
  char report[64];
  const char* const names[] = {"+ReLU"};
  vknorm_ncnn_options options = {.disable = names, .disable_count = 1};
  if (vknorm_ncnn_load_param_memory(net, kParam, &options) != 0 || vknorm_ncnn_report(net, NULL, 0) != 0)
    return fail("disabling");
  const char* const keep[] = {"b"};
  const int keep_index[] = {2};
  const vknorm_ncnn_options keeping[] = {{.keep = keep, .keep_count = 1},
                                         {.keep_indices = keep_index, .keep_index_count = 1}};
  for (int index = 0; index < 2; ++index) {
    if (vknorm_ncnn_load_param_memory(net, kParam, &keeping[index]) != 0 ||
        vknorm_ncnn_report(net, NULL, 0) != 0)
      return fail("keeping a blob");
  }
  options.keep_count = 1;
  if (vknorm_ncnn_load_param_memory(net, kParam, &options) != -1) return fail("refusing a wrong count");
  if (vknorm_ncnn_load_param(net, "absent", NULL) != -1 ||
      vknorm_ncnn_load_param_bin(net, NULL, NULL) != -1 ||
      vknorm_ncnn_load_param_memory(NULL, kParam, NULL) != -1) {
    return fail("refusing what is not there");
  }
  const unsigned char* next = (const unsigned char*)kParam;
  ncnn_datareader_t reader = ncnn_datareader_create_from_memory(&next);
  const int code = vknorm_ncnn_load_param_datareader(net, reader, NULL);
  ncnn_datareader_destroy(reader);
  vknorm_ncnn_report(net, report, sizeof report);
  return code == 0 && strcmp(report, "1 RMSNorm+ReLU\n") == 0 ? 0 : fail("load_param from a reader");
}

static int infer(ncnn_net_t net) {
  static const float kNoWeights[1] = {0};
  ncnn_net_load_model_memory(net, (const unsigned char*)kNoWeights);

  /* (3, 4) becomes (7, -1), whose root mean square is 5. */
  float values[4] = {3, 4};
  ncnn_mat_t input = ncnn_mat_create_external_1d(2, values, NULL);
  ncnn_mat_t output = NULL;
  ncnn_extractor_t extractor = ncnn_extractor_create(net);
  ncnn_extractor_input(extractor, "x", input);
  const int code = ncnn_extractor_extract(extractor, "y", &output);
  const float* y = (const float*)ncnn_mat_get_data(output);
  const int right = code == 0 && fabsf(y[0] - 1.4F) < 2e-3F && y[1] == 0;
  ncnn_extractor_destroy(extractor);
  ncnn_mat_destroy(output);
  ncnn_mat_destroy(input);
  return right ? 0 : fail("extracting (1.4, 0)");
}

/* The image (1, 3) has the mean 2 and the variance 1, which a tile of it then uses. */
static int run_in_tiles(void) {
  static const float kNoWeights[1] = {0};
  ncnn_net_t net = ncnn_net_create();
  ncnn_option_set_use_vulkan_compute(ncnn_net_get_option(net), 1);
  vknorm_ncnn_load_param_memory(net, "7767517\n2 2\nInput x 0 1 x\nInstanceNorm norm 1 1 x y 0=1 1=0.0 2=0\n",
                                NULL);
  ncnn_net_load_model_memory(net, (const unsigned char*)kNoWeights);
  vknorm_ncnn_tile_statistics* statistics = vknorm_ncnn_tile_statistics_create(net);
  int right = vknorm_ncnn_tile_statistics_gather(statistics, NULL) == -1;
  for (int pixels = 2; pixels > 0; --pixels) {
    float values[4] = {1, 3};
    ncnn_mat_t input = ncnn_mat_create_external_3d(pixels, 1, 1, values, NULL);
    ncnn_mat_t output = NULL;
    ncnn_extractor_t extractor = ncnn_extractor_create(net);
    right &= (pixels == 2 ? vknorm_ncnn_tile_statistics_gather(statistics, extractor)
                          : vknorm_ncnn_tile_statistics_apply(statistics, extractor)) == 0;
    ncnn_extractor_input(extractor, "x", input);
    right &= ncnn_extractor_extract(extractor, "y", &output) == 0 &&
             *(const float*)ncnn_mat_get_data(output) == -1;
    ncnn_extractor_destroy(extractor);
    ncnn_mat_destroy(output);
    ncnn_mat_destroy(input);
  }
  vknorm_ncnn_tile_statistics_destroy(statistics);
  ncnn_net_destroy(net);
  return right ? 0 : fail("running in tiles");
}

int main(void) {
  if (vknorm_ncnn_register_layers(NULL) != -1 || vknorm_ncnn_register_layers_without_probe(NULL) != -1) {
    return fail("refusing a NULL net");
  }
  int status = run_in_tiles();
  for (int in_one_line = 0; in_one_line < 2 && status == 0; ++in_one_line) {
    ncnn_net_t net = ncnn_net_create();
    ncnn_option_set_use_vulkan_compute(ncnn_net_get_option(net), 1);
    status = (in_one_line ? load_in_one_line(net) : register_and_load(net)) || infer(net);
    ncnn_net_destroy(net);
  }
  return status;
}
