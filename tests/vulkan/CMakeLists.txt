# This host has a volk of its own, so linking it shows that ours does not clash with it.
add_library(vknorm_test_host STATIC host.cpp spy.cpp ${VKNORM_VOLK_DIR}/volk.c)
target_include_directories(vknorm_test_host SYSTEM PUBLIC ${VKNORM_VOLK_DIR} ${VKNORM_VULKAN_INCLUDE_DIR})
target_link_libraries(vknorm_test_host PUBLIC vknorm_test_support ${CMAKE_DL_LIBS})
vknorm_warnings(vknorm_test_host)
set_source_files_properties(${VKNORM_VOLK_DIR}/volk.c PROPERTIES COMPILE_OPTIONS -w)

add_executable(vknorm_vulkan_tests adopt_test.cpp bad_driver_test.cpp device_test.cpp f16_check_test.cpp
               faults_test.cpp memory_test.cpp threads_test.cpp)
target_link_libraries(vknorm_vulkan_tests PRIVATE vknorm_test_host vknorm_f16_check GTest::gmock GTest::gtest_main)
vknorm_warnings(vknorm_vulkan_tests)
add_test(NAME vulkan COMMAND vknorm_vulkan_tests --gtest_brief=1)

find_library(VKNORM_REAL_LOADER NAMES libvulkan.so.1 REQUIRED)
add_library(vknorm_idle_loader MODULE idle_loader.cpp)
target_include_directories(vknorm_idle_loader SYSTEM PRIVATE ${VKNORM_VULKAN_INCLUDE_DIR})
target_compile_definitions(vknorm_idle_loader PRIVATE VKNORM_REAL_LOADER="${VKNORM_REAL_LOADER}")
target_link_libraries(vknorm_idle_loader PRIVATE ${CMAKE_DL_LIBS})
vknorm_warnings(vknorm_idle_loader)
vknorm_add_pytest(check check_test.py VKNORM=$<TARGET_FILE:vknorm_command>
                  VKNORM_IDLE_LOADER=$<TARGET_FILE:vknorm_idle_loader>)
