# This host has a volk of its own, so linking it shows that ours does not clash with it.
add_library(vknorm_test_host STATIC host.cpp spy.cpp ${VKNORM_VOLK_DIR}/volk.c)
target_include_directories(vknorm_test_host SYSTEM PUBLIC ${VKNORM_VOLK_DIR} ${VKNORM_VULKAN_INCLUDE_DIR})
target_link_libraries(vknorm_test_host PUBLIC vknorm_test_support ${CMAKE_DL_LIBS})
vknorm_warnings(vknorm_test_host)
set_source_files_properties(${VKNORM_VOLK_DIR}/volk.c PROPERTIES COMPILE_OPTIONS -w)

add_executable(vknorm_vulkan_tests adopt_test.cpp bad_driver_test.cpp device_test.cpp faults_test.cpp
               memory_test.cpp threads_test.cpp)
target_link_libraries(vknorm_vulkan_tests PRIVATE vknorm_test_host GTest::gtest_main)
vknorm_warnings(vknorm_vulkan_tests)
add_test(NAME vulkan COMMAND vknorm_vulkan_tests --gtest_brief=1)
