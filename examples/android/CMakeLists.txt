# The native side of an Android app. Its Gradle file names this one, and ncnn's prebuilt package for Vulkan:
#   externalNativeBuild { cmake { arguments "-DNCNN_PACKAGE=/path/to/ncnn-android-vulkan" } }
cmake_minimum_required(VERSION 3.21)
project(model CXX)
set(CMAKE_CXX_STANDARD 11)

set(ncnn_DIR ${NCNN_PACKAGE}/${ANDROID_ABI}/lib/cmake/ncnn)
find_package(ncnn REQUIRED)
add_library(model SHARED model_jni.cpp)
target_link_libraries(model PRIVATE ncnn)

# All that vknorm adds. The first argument is wherever its source is.
add_subdirectory(../.. vknorm)
target_link_libraries(model PRIVATE vknorm::ncnn)
