# Which device tests run on which driver. A software driver compiles about four pipelines a second and the
# whole suite has over a thousand, so each driver gets the quick cases and its own random ones, and each lavapipe
# the hard inputs in one arrangement. `ctest -C long` adds the whole suite on every driver.

find_file(VKNORM_LAVAPIPE NAMES lvp_icd.${CMAKE_SYSTEM_PROCESSOR}.json lvp_icd.json
          PATHS /usr/share/vulkan/icd.d NO_CMAKE_FIND_ROOT_PATH)
find_file(VKNORM_SWIFTSHADER vk_swiftshader_icd.json PATHS /usr/lib/chromium /opt/google/chrome
          NO_CMAKE_FIND_ROOT_PATH)

# Each is one process, so that its tests share the pipelines they compile.
function(add_device_tests name seed filter)
  add_test(NAME ${name} COMMAND vknorm_device_tests --gtest_brief=1 --gtest_filter=${filter})
  add_test(NAME ${name}_long CONFIGURATIONS long COMMAND vknorm_device_tests --gtest_brief=1)
  set_tests_properties(${name} PROPERTIES COST 100 ENVIRONMENT "RC_PARAMS=seed=${seed} max_success=10;${ARGN}")
  set_tests_properties(${name}_long PROPERTIES TIMEOUT 7200
                       ENVIRONMENT "RC_PARAMS=seed=${seed} max_success=300;${ARGN}")
endfunction()

function(add_driver_tests name seed manifest lanes hard_inputs)
  add_device_tests(${name} ${seed} "QuickCases.*:DeviceProperty.*:HardInput.${hard_inputs}"
                   VK_DRIVER_FILES=${manifest} VK_ICD_FILENAMES=${manifest} VKNORM_TEST_DEVICE=0
                   VKNORM_TEST_SUBGROUP_SIZE=${lanes} ${ARGN})
  if(NOT manifest)
    message(STATUS "vknorm: the driver for the test ${name} was not found, so it is disabled")
    set_tests_properties(${name} ${name}_long PROPERTIES DISABLED ON)
  endif()
endfunction()

# The best device, which without a GPU is lavapipe with subgroups of 8.
add_device_tests(device 1 "-Conformance.*:*/gaps*:*/pack4*:*/dense_no_subgroups" LP_NATIVE_VECTOR_WIDTH=256)
add_driver_tests(lavapipe_4 2 ${VKNORM_LAVAPIPE} 4 */gaps_no_subgroups LP_NATIVE_VECTOR_WIDTH=128)
add_driver_tests(lavapipe_16 3 ${VKNORM_LAVAPIPE} 16 */pack4 LP_NATIVE_VECTOR_WIDTH=512)
add_driver_tests(swiftshader 4 ${VKNORM_SWIFTSHADER} 4 Bf16*/gaps)
