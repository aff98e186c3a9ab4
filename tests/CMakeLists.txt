find_package(GTest REQUIRED)

# The work is done in the libraries and the driver, so optimizing the tests would only slow the build.
if(NOT MSVC)
  add_compile_options($<$<CONFIG:Release>:-O1>)
endif()

add_library(vknorm_test_support STATIC support/assertions.cpp support/plan_faults.cpp
            support/random_case.cpp support/spirv_facts.cpp)
target_include_directories(vknorm_test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(vknorm_test_support PUBLIC vknorm_conformance GTest::gtest)
vknorm_warnings(vknorm_test_support)

include(${PROJECT_SOURCE_DIR}/cmake/pytest.cmake)
if(TARGET vknorm::ncnn)
  add_subdirectory(ncnn)
endif()

# The rest are written for Linux. Elsewhere, `vknorm check` tests the library.
if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  add_test(NAME check COMMAND vknorm_command check)
  return()
endif()
find_package(rapidcheck REQUIRED)

# These need no GPU and no Vulkan loader.
add_executable(vknorm_planner_tests
               conformance/accuracy_test.cpp conformance/cases_test.cpp conformance/reference_test.cpp
               planner/choices_test.cpp planner/families_test.cpp planner/invented_device.cpp
               planner/limits_test.cpp ${PROJECT_SOURCE_DIR}/tools/other_gpus/cases.cpp
               planner/pipelines_test.cpp planner/probe_test.cpp planner/repeats_test.cpp
               planner/shader_module_test.cpp planner/specializer_test.cpp planner/variants_test.cpp
               properties/coverage.cpp properties/plan_properties.cpp)
target_link_libraries(vknorm_planner_tests PRIVATE vknorm_test_support GTest::gtest_main rapidcheck)
vknorm_use_shaders(vknorm_planner_tests)
if(VKNORM_COMPILE_SHADERS)
  set_source_files_properties(planner/shader_module_test.cpp PROPERTIES
                              COMPILE_DEFINITIONS "VKNORM_SPIRV_DIR=\"${VKNORM_SHADERS_DIR}\"")
endif()
set_source_files_properties(planner/specializer_test.cpp PROPERTIES COMPILE_DEFINITIONS
                            "VKNORM_SPIRV_VAL=\"${VKNORM_SPIRV_VAL}\";VKNORM_SPIRV_OPT=\"${VKNORM_SPIRV_OPT}\"")
vknorm_warnings(vknorm_planner_tests)
add_test(NAME modules COMMAND vknorm_planner_tests --gtest_brief=1 --gtest_filter=Modules.*)
set(left_out Modules.*)
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  string(APPEND left_out ":*/family*:*/phone*:*/pinned*")  # Each invented device then takes a minute.
endif()
# In two halves, which run side by side. The longer one starts first.
add_test(NAME planner COMMAND vknorm_planner_tests --gtest_brief=1 --gtest_filter=-${left_out}:OnInventedDevice.*)
add_test(NAME planner_devices COMMAND vknorm_planner_tests --gtest_brief=1 --gtest_filter=OnInventedDevice.*-${left_out})
set_tests_properties(planner_devices PROPERTIES COST 100)
set(VKNORM_PLAN_TRIALS 2000 CACHE STRING "Random problems for each property of the planner")
set_tests_properties(planner PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1 max_success=${VKNORM_PLAN_TRIALS}")

# One program, which can be copied to a machine with a GPU.
add_executable(vknorm_device_tests
               device/errors_test.cpp device/hard_input.cpp device/hard_launches_test.cpp
               device/hard_values_test.cpp device/general_test.cpp device/host_cost_test.cpp device/main.cpp
               device/runner_test.cpp device/single_read_test.cpp device/table_test.cpp
               device/huge_test.cpp properties/device_properties.cpp)
target_link_libraries(vknorm_device_tests PRIVATE vknorm_test_support rapidcheck)
vknorm_warnings(vknorm_device_tests)
include(drivers.cmake)

vknorm_add_pytest(command cli VKNORM=$<TARGET_FILE:vknorm_command>
                  VKNORM_IDLE_LOADER=$<TARGET_FILE:vknorm_idle_loader>)
vknorm_add_pytest(docs docs)
foreach(folder c_api fuzz npy package released vulkan)
  add_subdirectory(${folder})
endforeach()

if(TARGET vknorm_python)
  add_subdirectory(python)
endif()

# What the asan preset builds.
add_custom_target(vknorm_sanitized_tests)
add_dependencies(vknorm_sanitized_tests vknorm_planner_tests vknorm_npy_tests vknorm_c_api_tests vknorm_vulkan_tests)
if(TARGET vknorm::ncnn)
  add_dependencies(vknorm_sanitized_tests vknorm_ncnn_tests)
endif()
