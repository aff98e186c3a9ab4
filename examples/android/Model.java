package com.example;

import android.content.res.AssetManager;

/** The model in the app's assets. model_jni.cpp has these methods. */
public final class Model {
  static {
    System.loadLibrary("model");
  }

  public static synchronized native boolean load(AssetManager assets);

  /** The result, or null if the model is not loaded or fails. */
  public static synchronized native float[] run(float[] values);

  /** What vknorm has fused, a line for each kind. */
  public static synchronized native String fusions();

  public static synchronized native void unload();
}
