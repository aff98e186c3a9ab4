// What ncnn and the plugin call of Android's assets. Here they are the files of the working folder.
#pragma once

#include <sys/types.h>

#include <string>

struct AAssetManager {
  int open_assets = 0;
};

struct AAsset {
  AAssetManager* manager;
  std::string bytes;
  size_t position;
};

enum { AASSET_MODE_STREAMING = 2, AASSET_MODE_BUFFER = 3 };

AAsset* AAssetManager_open(AAssetManager* manager, const char* path, int mode);
void AAsset_close(AAsset* asset);
int AAsset_read(AAsset* asset, void* target, size_t bytes);
off_t AAsset_seek(AAsset* asset, off_t offset, int whence);
const void* AAsset_getBuffer(AAsset* asset);
off64_t AAsset_getRemainingLength64(AAsset* asset);
