find_package(CLI11 2.1 REQUIRED)
find_package(nlohmann_json 3.9 REQUIRED)

# Apart from the command, so that the tests can link it.
add_library(vknorm_f16_check STATIC f16_check.cpp)
target_include_directories(vknorm_f16_check PUBLIC ..)
target_link_libraries(vknorm_f16_check PUBLIC vknorm_conformance)
vknorm_warnings(vknorm_f16_check)

add_executable(vknorm_command check.cpp devices.cpp inputs.cpp main.cpp options.cpp plan.cpp
               report.cpp run.cpp tune.cpp verify.cpp)
set_target_properties(vknorm_command PROPERTIES OUTPUT_NAME vknorm)
target_link_libraries(vknorm_command PRIVATE vknorm::vknorm vknorm_f16_check vknorm_npy vknorm_output vknorm_timing
                      CLI11::CLI11 nlohmann_json::nlohmann_json)
vknorm_warnings(vknorm_command)
vknorm_cli_sources(check.cpp main.cpp options.cpp)
