add_executable(vknorm_c_api_tests arguments_test.cpp recording_test.cpp structs_test.cpp)
target_link_libraries(vknorm_c_api_tests PRIVATE vknorm_test_host GTest::gtest_main)
vknorm_warnings(vknorm_c_api_tests)
add_test(NAME c_api COMMAND vknorm_c_api_tests --gtest_brief=1)
