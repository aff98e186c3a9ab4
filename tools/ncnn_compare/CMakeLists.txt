# Shared with the plugin's tests and benchmark.
add_library(vknorm_ncnn_support STATIC blobs.cpp ncnn_setup.cpp)
target_include_directories(vknorm_ncnn_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(vknorm_ncnn_support PUBLIC vknorm::ncnn)
vknorm_warnings(vknorm_ncnn_support)

find_package(CLI11 2.1 REQUIRED)
add_executable(vknorm-ncnn-compare comparison.cpp gpu_run.cpp inputs.cpp main.cpp
               random_weights.cpp report.cpp watch.cpp)
target_link_libraries(vknorm-ncnn-compare PRIVATE vknorm_ncnn_support vknorm_output CLI11::CLI11)
vknorm_cli_sources(main.cpp)
vknorm_warnings(vknorm-ncnn-compare)
