# Shared with the plugin's tests and benchmark.
add_library(vknorm_ncnn_support STATIC blobs.cpp ncnn_setup.cpp)
target_include_directories(vknorm_ncnn_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(vknorm_ncnn_support PUBLIC vknorm::ncnn)
vknorm_warnings(vknorm_ncnn_support)

find_package(CLI11 2.1 REQUIRED)
add_executable(vknorm-ncnn-compare
  attribution.cpp batch.cpp comparison.cpp copy_timer.cpp diagnosis.cpp distance.cpp first_fault.cpp gpu_clock.cpp
  inputs.cpp loaded_net.cpp main.cpp model.cpp model_list.cpp own_layers.cpp profile.cpp random_weights.cpp
  report.cpp timing.cpp worker.cpp)
target_link_libraries(vknorm-ncnn-compare PRIVATE vknorm_ncnn_support vknorm_npy vknorm_output CLI11::CLI11)
vknorm_use_shaders(vknorm-ncnn-compare)
# --profile replaces ncnn's pointers to Vulkan's functions, which a shared ncnn does not export.
get_target_property(ncnn_type ncnn TYPE)
if(ncnn_type STREQUAL "STATIC_LIBRARY")
  target_compile_definitions(vknorm-ncnn-compare PRIVATE VKNORM_STATIC_NCNN)
endif()
vknorm_cli_sources(main.cpp)
vknorm_warnings(vknorm-ncnn-compare)
