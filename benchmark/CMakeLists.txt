find_package(benchmark REQUIRED)
find_package(CLI11 REQUIRED)

foreach(program perf_layernorm perf_forward)
  add_executable(${program} ${program}.cpp)
  vknorm_warnings(${program})
  target_link_libraries(${program} PRIVATE vknorm_timing benchmark::benchmark CLI11::CLI11)
endforeach()
vknorm_cli_sources(perf_layernorm.cpp)

if(TARGET vknorm::ncnn)
  add_subdirectory(ncnn)
endif()

find_package(ggml QUIET)
if(TARGET ggml::ggml-vulkan)
  add_subdirectory(peers)
endif()
