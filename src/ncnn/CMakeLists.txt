# Always static: a shared plugin would carry a second copy of a static ncnn, with devices of its own.
add_library(vknorm_ncnn STATIC
  backend/backend.cpp backend/recorder.cpp entry_points.cpp
  graph/fuse.cpp graph/nodes.cpp graph/patterns.cpp graph/probe_attributes.cpp layers/blob_shape.cpp
  layers/fused_layer.cpp layers/fwht_layer.cpp layers/gpu_layer.cpp layers/norm_layer.cpp layers/registry.cpp)
add_library(vknorm::ncnn ALIAS vknorm_ncnn)
# Exceptions and RTTI are as ncnn has them, since a host may use dynamic_cast on a net's layers.
vknorm_library(vknorm_ncnn)
set_target_properties(vknorm_ncnn PROPERTIES EXPORT_NAME ncnn)
target_include_directories(vknorm_ncnn PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(vknorm_ncnn PUBLIC vknorm::vknorm ncnn)
