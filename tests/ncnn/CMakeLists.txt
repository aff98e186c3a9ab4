add_executable(vknorm_ncnn_tests
               blobs_test.cpp case_table_test.cpp errors_test.cpp fusion_test.cpp subgroups_test.cpp test_net.cpp)
target_link_libraries(vknorm_ncnn_tests PRIVATE vknorm_ncnn_support vknorm_test_support GTest::gmock
                                                GTest::gtest_main)
vknorm_warnings(vknorm_ncnn_tests)

# Under the validation layer, with synchronization checks. ncnn's own bf16 shaders declare a capability that it
# does not enable, so that message is filtered out, under its old id and its new one.
set(validation VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation
               VK_LAYER_ENABLES=VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT
               VK_LAYER_MESSAGE_ID_FILTER=VUID-VkShaderModuleCreateInfo-pCode-01091:VUID-VkShaderModuleCreateInfo-pCode-08740)
foreach(shard 1 2)
  math(EXPR index "${shard} - 1")
  add_test(NAME ncnn_${shard}_of_2 COMMAND vknorm_ncnn_tests --gtest_brief=1)
  set_tests_properties(ncnn_${shard}_of_2 PROPERTIES FAIL_REGULAR_EXPRESSION "Validation Error"
                       ENVIRONMENT "${validation};GTEST_TOTAL_SHARDS=2;GTEST_SHARD_INDEX=${index}")
endforeach()

add_executable(vknorm_ncnn_c_api_test c_api_test.c)
target_link_libraries(vknorm_ncnn_c_api_test PRIVATE vknorm::ncnn)
vknorm_warnings(vknorm_ncnn_c_api_test)
add_test(NAME ncnn_c_api COMMAND vknorm_ncnn_c_api_test)

vknorm_add_pytest(ncnn_compare test_compare.py VKNORM_NCNN_COMPARE=$<TARGET_FILE:vknorm-ncnn-compare>)
