# Always static: a shared plugin would carry a second copy of a static ncnn, with devices of its own.
add_library(vknorm_ncnn STATIC
  backend.cpp blob_shape.cpp cpu_fwht.cpp fuse.cpp fused_layer.cpp fwht_layer.cpp gpu_layer.cpp norm_layer.cpp
  recorder.cpp register.cpp stock_layers.cpp weights.cpp)
add_library(vknorm::ncnn ALIAS vknorm_ncnn)
# Exceptions and RTTI are as ncnn has them, since a host may use dynamic_cast on a net's layers.
vknorm_library(vknorm_ncnn)
set_target_properties(vknorm_ncnn PROPERTIES EXPORT_NAME ncnn)
target_include_directories(vknorm_ncnn PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(vknorm_ncnn PUBLIC vknorm::vknorm ncnn)
