#include <algorithm>
#include <cstdio>
#include <fstream>
#include <iterator>

#include <android/asset_manager_jni.h>

AAssetManager* AAssetManager_fromJava(JNIEnv* /*env*/, jobject /*manager*/) {
  static AAssetManager manager;
  return &manager;
}

AAsset* AAssetManager_open(AAssetManager* manager, const char* path, int /*mode*/) {
  std::ifstream file(path, std::ios::binary);
  if (!file) return nullptr;
  ++manager->open_assets;
  return new AAsset{manager, {std::istreambuf_iterator<char>(file), {}}, 0};
}

void AAsset_close(AAsset* asset) {
  --asset->manager->open_assets;
  delete asset;
}

int AAsset_read(AAsset* asset, void* target, size_t bytes) {
  const size_t copied = asset->bytes.copy(static_cast<char*>(target), bytes, asset->position);
  asset->position += copied;
  return static_cast<int>(copied);
}

off_t AAsset_seek(AAsset* asset, off_t offset, int whence) {
  const size_t origin = whence == SEEK_SET ? 0 : whence == SEEK_CUR ? asset->position : asset->bytes.size();
  asset->position = std::min(origin + offset, asset->bytes.size());
  return static_cast<off_t>(asset->position);
}

const void* AAsset_getBuffer(AAsset* asset) {
  return asset->bytes.data();
}

off64_t AAsset_getRemainingLength64(AAsset* asset) {
  return static_cast<off64_t>(asset->bytes.size() - asset->position);
}
