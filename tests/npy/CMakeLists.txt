add_executable(vknorm_npy_tests convert_test.cpp npy_test.cpp)
target_link_libraries(vknorm_npy_tests PRIVATE vknorm_npy vknorm_test_support GTest::gtest_main)
vknorm_warnings(vknorm_npy_tests)
add_test(NAME npy COMMAND vknorm_npy_tests --gtest_brief=1)
