add_executable(perf_ggml perf_ggml.cpp)
vknorm_warnings(perf_ggml)
target_link_libraries(perf_ggml PRIVATE vknorm_suite ggml::ggml)
