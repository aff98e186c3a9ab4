find_package(benchmark REQUIRED)
find_package(CLI11 REQUIRED)

add_executable(perf_layernorm perf_layernorm.cpp host_time.cpp)
vknorm_warnings(perf_layernorm)
target_link_libraries(perf_layernorm PRIVATE vknorm_timing benchmark::benchmark CLI11::CLI11)
vknorm_cli_sources(perf_layernorm.cpp)

if(TARGET vknorm::ncnn)
  add_subdirectory(ncnn)
endif()

find_package(ggml QUIET)
if(TARGET ggml::ggml-vulkan)
  add_subdirectory(peers)
endif()
