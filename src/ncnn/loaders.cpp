// A twin for each loader of ncnn::Net. All make a DataReader, and hand it to one of the two that take one.
#include <cerrno>
#include <cstring>
#include <cwchar>

#include "base/errors.h"
#include "ncnn/backend/backend.h"
#include "vknorm/ncnn.h"

namespace vknorm {

using Loader = int (*)(ncnn::Net&, const ncnn::DataReader&, const LoadOptions&);

int load_param_mem(ncnn::Net& net, const char* text, const LoadOptions& options) {
  const auto* next = reinterpret_cast<const unsigned char*>(text);
  return load_param(net, ncnn::DataReaderFromMemory(next), options);
}

size_t load_param(ncnn::Net& net, const unsigned char* bytes, const LoadOptions& options) {
  const unsigned char* next = bytes;
  load_param_bin(net, ncnn::DataReaderFromMemory(next), options);
  return static_cast<size_t>(next - bytes);
}

#if NCNN_STDIO
namespace {

/// Reads and closes what fopen has just returned for the file of this name.
int load_file(Loader loader, ncnn::Net& net, std::FILE* file, const char* name, const LoadOptions& options) {
  if (file == nullptr) return plugin::refuse(concat("cannot open ", name, ": ", std::strerror(errno)));
  const int code = loader(net, ncnn::DataReaderFromStdio(file), options);
  std::fclose(file);
  return code;
}

}  // namespace

int load_param(ncnn::Net& net, std::FILE* file, const LoadOptions& options) {
  return load_param(net, ncnn::DataReaderFromStdio(file), options);
}

int load_param_bin(ncnn::Net& net, std::FILE* file, const LoadOptions& options) {
  return load_param_bin(net, ncnn::DataReaderFromStdio(file), options);
}

int load_param(ncnn::Net& net, const char* path, const LoadOptions& options) {
  return load_file(load_param, net, std::fopen(path, "rb"), path, options);
}

int load_param_bin(ncnn::Net& net, const char* path, const LoadOptions& options) {
  return load_file(load_param_bin, net, std::fopen(path, "rb"), path, options);
}

#ifdef _WIN32
namespace {

int load_wide_path(Loader loader, ncnn::Net& net, const wchar_t* path, const LoadOptions& options) {
  // The log is in UTF-8, which takes at most three bytes for each unit of UTF-16.
  std::vector<char> name(3 * std::wcslen(path) + 1);
  WideCharToMultiByte(CP_UTF8, 0, path, -1, name.data(), static_cast<int>(name.size()), nullptr, nullptr);
  return load_file(loader, net, _wfopen(path, L"rb"), name.data(), options);
}

}  // namespace

int load_param(ncnn::Net& net, const wchar_t* path, const LoadOptions& options) {
  return load_wide_path(load_param, net, path, options);
}

int load_param_bin(ncnn::Net& net, const wchar_t* path, const LoadOptions& options) {
  return load_wide_path(load_param_bin, net, path, options);
}
#endif  // _WIN32
#endif  // NCNN_STDIO

#if NCNN_PLATFORM_API && __ANDROID_API__ >= 9
namespace {

int load_asset(Loader loader, ncnn::Net& net, AAssetManager* assets, const char* path,
               const LoadOptions& options) {
  AAsset* asset = AAssetManager_open(assets, path, AASSET_MODE_BUFFER);
  if (asset == nullptr) return plugin::refuse(concat("cannot open the asset ", path));
  const int code = loader(net, ncnn::DataReaderFromAndroidAsset(asset), options);
  AAsset_close(asset);
  return code;
}

}  // namespace

int load_param(ncnn::Net& net, AAsset* asset, const LoadOptions& options) {
  return load_param(net, ncnn::DataReaderFromAndroidAsset(asset), options);
}

int load_param_bin(ncnn::Net& net, AAsset* asset, const LoadOptions& options) {
  return load_param_bin(net, ncnn::DataReaderFromAndroidAsset(asset), options);
}

int load_param(ncnn::Net& net, AAssetManager* assets, const char* path, const LoadOptions& options) {
  return load_asset(load_param, net, assets, path, options);
}

int load_param_bin(ncnn::Net& net, AAssetManager* assets, const char* path, const LoadOptions& options) {
  return load_asset(load_param_bin, net, assets, path, options);
}
#endif

}  // namespace vknorm
