add_library(vknorm_output STATIC output_files.cpp)
target_include_directories(vknorm_output PUBLIC ${PROJECT_SOURCE_DIR}/tools
                           PRIVATE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
vknorm_warnings(vknorm_output)
