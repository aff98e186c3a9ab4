add_library(vknorm_output STATIC output_files.cpp)
target_link_libraries(vknorm_output PUBLIC vknorm_npy)
target_include_directories(vknorm_output PRIVATE ${PROJECT_SOURCE_DIR}/src)
vknorm_warnings(vknorm_output)
