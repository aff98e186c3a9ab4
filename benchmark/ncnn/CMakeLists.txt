find_package(CLI11 2.1 REQUIRED)

add_executable(perf_ncnn main.cpp measure.cpp net_workload.cpp report.cpp test_bed.cpp)
target_link_libraries(perf_ncnn PRIVATE vknorm_ncnn_support vknorm_suite vknorm_conformance CLI11::CLI11)
vknorm_cli_sources(main.cpp)
vknorm_warnings(perf_ncnn)

add_executable(perf_ncnn_operators operators.cpp net_workload.cpp test_bed.cpp)
target_link_libraries(perf_ncnn_operators PRIVATE vknorm_ncnn_support vknorm_suite)
vknorm_warnings(perf_ncnn_operators)

# It fails if the plugin's output is wrong.
if(VKNORM_BUILD_TESTS)
  add_test(NAME ncnn_benchmark COMMAND perf_ncnn --filter seed-1024 --dtype f16)
endif()
