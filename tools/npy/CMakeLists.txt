add_library(vknorm_npy STATIC header.cpp npy.cpp)
target_include_directories(vknorm_npy PUBLIC ${PROJECT_SOURCE_DIR}/tools PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(vknorm_npy PUBLIC vknorm::vknorm)
vknorm_warnings(vknorm_npy)
