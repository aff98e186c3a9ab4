find_package(benchmark REQUIRED)
find_package(CLI11 REQUIRED)

# The standard suite is compiled in, so that the programs run anywhere.
file(READ suite.csv suite_text)
file(CONFIGURE OUTPUT suite.inc CONTENT "R\"(${suite_text})\"")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS suite.csv)

add_library(vknorm_suite STATIC suite.cpp)
vknorm_warnings(vknorm_suite)
target_include_directories(vknorm_suite PUBLIC . PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(vknorm_suite PUBLIC vknorm_conformance)

add_library(vknorm_timing STATIC arena.cpp trial.cpp workload.cpp)
vknorm_warnings(vknorm_timing)
vknorm_embed_shader(vknorm_timing stream stream.comp TARGET_ENV vulkan1.0)
target_link_libraries(vknorm_timing PUBLIC vknorm_suite benchmark::benchmark Threads::Threads)

foreach(program perf_layernorm perf_forward)
  add_executable(${program} ${program}.cpp)
  vknorm_warnings(${program})
  target_link_libraries(${program} PRIVATE vknorm_timing CLI11::CLI11)
endforeach()
vknorm_cli_sources(perf_layernorm.cpp)

if(TARGET vknorm::ncnn)
  add_subdirectory(ncnn)
endif()

find_package(ggml QUIET)
if(TARGET ggml::ggml-vulkan)
  add_subdirectory(peers)
endif()
