// The native methods of Model.java: ordinary ncnn code, but for one line. The app's assets are model.param,
// such as the one in examples/ncnn, and model.bin.
#include <android/asset_manager_jni.h>
#include <jni.h>

#include <net.h>
#include <vknorm/ncnn.h>

namespace {

ncnn::Net* net = nullptr;

}  // namespace

extern "C" {

JNIEXPORT void JNICALL Java_com_example_Model_unload(JNIEnv*, jclass) {
  delete net;
  net = nullptr;
}

JNIEXPORT jboolean JNICALL Java_com_example_Model_load(JNIEnv* env, jclass, jobject manager) {
  AAssetManager* assets = AAssetManager_fromJava(env, manager);
  delete net;
  net = new ncnn::Net;
  net->opt.use_vulkan_compute = true;
  // In place of net->load_param(assets, "model.param").
  if (vknorm::load_param(*net, assets, "model.param") != 0) return JNI_FALSE;
  return net->load_model(assets, "model.bin") == 0;
}

JNIEXPORT jfloatArray JNICALL Java_com_example_Model_run(JNIEnv* env, jclass, jfloatArray values) {
  if (net == nullptr) return nullptr;
  ncnn::Mat input(env->GetArrayLength(values));
  env->GetFloatArrayRegion(values, 0, input.w, input);
  ncnn::Mat output;
  ncnn::Extractor extractor = net->create_extractor();
  if (extractor.input("in0", input) != 0 || extractor.extract("out0", output) != 0) return nullptr;
  jfloatArray result = env->NewFloatArray(output.w);
  if (result != nullptr) env->SetFloatArrayRegion(result, 0, output.w, output);
  return result;
}

JNIEXPORT jstring JNICALL Java_com_example_Model_fusions(JNIEnv* env, jclass) {
  return env->NewStringUTF(net != nullptr ? vknorm::describe_fusions(*net).c_str() : "");
}

}  // extern "C"
