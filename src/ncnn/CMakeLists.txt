# Always static: a shared plugin would carry a second copy of a static ncnn, with devices of its own.
add_library(vknorm_ncnn STATIC
  backend/backend.cpp backend/recorder.cpp
  layers/blob_shape.cpp layers/conversions.cpp layers/fwht_layer.cpp layers/gpu_layer.cpp layers/matrix_product.cpp
  layers/norm_layer.cpp layers/original.cpp
  graph/attributes.cpp graph/boxes.cpp graph/chains.cpp graph/elementwise.cpp graph/graph.cpp graph/meanings.cpp
  graph/norm_layers.cpp graph/placement.cpp
  fusion/decisions.cpp fusion/program_writer.cpp fusion/region.cpp fusion/run.cpp
  deferring/install.cpp deferring/pending_walk.cpp deferring/pending_work.cpp deferring/tiles.cpp
  c_api.cpp entry_points.cpp loaders.cpp)
# Exceptions and RTTI are as ncnn has them, since a host may use dynamic_cast on a net's layers.
vknorm_library(vknorm_ncnn)
set_target_properties(vknorm_ncnn PROPERTIES EXPORT_NAME ncnn)
target_include_directories(vknorm_ncnn PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                       PRIVATE ${PROJECT_SOURCE_DIR}/src)
# The library is private, since its headers need C++17. cmake/ncnn/find.cmake links ncnn.
target_compile_features(vknorm_ncnn INTERFACE cxx_std_11)
list(GET VKNORM_LIBRARIES 0 library)
target_link_libraries(vknorm_ncnn PRIVATE ${library})
