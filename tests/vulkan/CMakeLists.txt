# The host in these tests has a volk of its own, so linking them shows that ours does not clash with it.
add_executable(vknorm_vulkan_tests adopt_test.cpp bad_driver_test.cpp device_test.cpp faults_test.cpp host.cpp
               memory_test.cpp spy.cpp threads_test.cpp ${VKNORM_VOLK_DIR}/volk.c)
target_include_directories(vknorm_vulkan_tests SYSTEM PRIVATE ${VKNORM_VOLK_DIR} ${VKNORM_VULKAN_INCLUDE_DIR})
target_link_libraries(vknorm_vulkan_tests PRIVATE vknorm_test_support GTest::gtest_main ${CMAKE_DL_LIBS})
vknorm_warnings(vknorm_vulkan_tests)
set_source_files_properties(${VKNORM_VOLK_DIR}/volk.c PROPERTIES COMPILE_OPTIONS -w)
add_test(NAME vulkan COMMAND vknorm_vulkan_tests --gtest_brief=1)
