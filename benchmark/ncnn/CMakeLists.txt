find_package(CLI11 2.1 REQUIRED)

add_executable(perf_ncnn main.cpp measure.cpp net_workload.cpp operators.cpp report.cpp test_bed.cpp)
target_link_libraries(perf_ncnn PRIVATE vknorm_ncnn_support vknorm_suite vknorm_conformance CLI11::CLI11)
vknorm_cli_sources(main.cpp)
vknorm_warnings(perf_ncnn)

# It fails if the plugin's output is wrong.
if(VKNORM_BUILD_TESTS)
  add_test(NAME ncnn_benchmark COMMAND perf_ncnn --filter seed-1024 --dtype f16)
  add_test(NAME ncnn_benchmark_operators COMMAND perf_ncnn --operators --filter logsoftmax-49 --dtype f16)
  set_tests_properties(ncnn_benchmark_operators PROPERTIES PASS_REGULAR_EXPRESSION "logsoftmax-49,f16,ncnn,-?[0-9]")
endif()
