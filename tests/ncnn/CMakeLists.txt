add_executable(vknorm_ncnn_tests
               blobs_test.cpp case_table_test.cpp errors_test.cpp fusion_test.cpp like_stock_test.cpp load_test.cpp
               matmul_test.cpp named_parameters.cpp params_test.cpp safety_net_test.cpp
               programs_test.cpp random_graphs_test.cpp random_script.cpp random_session.cpp recognition_test.cpp
               runs_test.cpp script.cpp subgroups_test.cpp test_net.cpp tiles_test.cpp)
target_link_libraries(vknorm_ncnn_tests PRIVATE vknorm_ncnn_support vknorm_test_support GTest::gmock
                                                GTest::gtest_main)
vknorm_warnings(vknorm_ncnn_tests)
# Their time goes to the driver, and optimizing them fully would double that of their build.
if(NOT MSVC)
  target_compile_options(vknorm_ncnn_tests PRIVATE $<$<CONFIG:Release>:-O1>)
endif()

# Under the validation layer, with synchronization checks. ncnn's own bf16 shaders declare a capability that it
# does not enable, so that message is filtered out, under its old id and its new one.
set(VKNORM_NCNNS_OWN_MESSAGES "" CACHE STRING "Further ids of validation messages that this release of ncnn causes")
set(filtered VUID-VkShaderModuleCreateInfo-pCode-01091 VUID-VkShaderModuleCreateInfo-pCode-08740
             ${VKNORM_NCNNS_OWN_MESSAGES})
list(JOIN filtered : filtered)
set(validation VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation
               VK_LAYER_ENABLES=VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT
               VK_LAYER_MESSAGE_ID_FILTER=${filtered})
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  set(validation "")  # The layer leaks.
endif()
set(spellings *NcnnRecognition*:NcnnLoadedNets*:NcnnRuns*:NcnnMatMul*)
add_test(NAME ncnn COMMAND vknorm_ncnn_tests --gtest_brief=1 --gtest_filter=-*CaseTable*:*RandomGraphs*:${spellings})
add_test(NAME ncnn_spellings COMMAND vknorm_ncnn_tests --gtest_brief=1 --gtest_filter=${spellings})
add_test(NAME ncnn_graphs COMMAND vknorm_ncnn_tests --gtest_brief=1 --gtest_filter=*RandomGraphs*)
add_test(NAME ncnn_graphs_long CONFIGURATIONS long COMMAND vknorm_ncnn_tests --gtest_brief=1 --gtest_filter=*RandomGraphs*)
# The whole table takes a software driver minutes to compile.
add_test(NAME ncnn_table COMMAND vknorm_ncnn_tests --gtest_brief=1 --gtest_filter=*CaseTable*)
add_test(NAME ncnn_table_long CONFIGURATIONS long COMMAND vknorm_ncnn_tests --gtest_brief=1 --gtest_filter=*CaseTable*)
set_tests_properties(ncnn ncnn_spellings ncnn_graphs ncnn_graphs_long ncnn_table ncnn_table_long PROPERTIES
                     COST 50 FAIL_REGULAR_EXPRESSION "Validation Error" ENVIRONMENT "${validation}")
# Stock ncnn fails the synchronization checks on such graphs, where Net copies a shared blob or a batch's items.
list(FILTER validation EXCLUDE REGEX "^VK_LAYER_ENABLES")
set_tests_properties(ncnn_spellings ncnn_graphs ncnn_graphs_long PROPERTIES ENVIRONMENT "${validation}")
# Half of their time on lavapipe would go to optimizing shaders that run a few times.
set_property(TEST ncnn_graphs ncnn_graphs_long APPEND PROPERTY ENVIRONMENT GALLIVM_PERF=nopt)
set_property(TEST ncnn_graphs_long APPEND PROPERTY ENVIRONMENT VKNORM_GRAPHS=1000)
set_property(TEST ncnn_table APPEND PROPERTY ENVIRONMENT GTEST_TOTAL_SHARDS=10 GTEST_SHARD_INDEX=0)

add_executable(vknorm_ncnn_c_api_test c_api_test.c)
target_link_libraries(vknorm_ncnn_c_api_test PRIVATE vknorm::ncnn)
# An ncnn without RTTI or exceptions passes C++ flags to all that link it, and a C compiler warns of those.
get_target_property(ncnn_flags ncnn INTERFACE_COMPILE_OPTIONS)
if(NOT ncnn_flags MATCHES "-fno-")
  vknorm_warnings(vknorm_ncnn_c_api_test)
endif()
add_test(NAME ncnn_c_api COMMAND vknorm_ncnn_c_api_test)

if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  add_executable(vknorm_ncnn_standard_library_test standard_library_test.cpp)
  target_compile_definitions(vknorm_ncnn_standard_library_test PRIVATE _GLIBCXX_DEBUG)
  target_include_directories(vknorm_ncnn_standard_library_test PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(vknorm_ncnn_standard_library_test PRIVATE ncnn)
  add_test(NAME ncnn_standard_library COMMAND vknorm_ncnn_standard_library_test)
endif()

list(JOIN CMAKE_CROSSCOMPILING_EMULATOR " " emulator)
vknorm_add_pytest(ncnn_compare test_compare.py VKNORM_NCNN_COMPARE=$<TARGET_FILE:vknorm-ncnn-compare>
                  VKNORM_EMULATOR=${emulator})

add_subdirectory(${PROJECT_SOURCE_DIR}/tests/released/ncnn released)
