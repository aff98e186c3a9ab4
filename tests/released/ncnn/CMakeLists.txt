# A program and files as users of the first release have them. Every later release must pass with them as they
# are, so nothing else in this folder is ever edited.
add_executable(vknorm_released_ncnn_stored_files stored_files.cpp)
target_link_libraries(vknorm_released_ncnn_stored_files PRIVATE vknorm::ncnn)
set_target_properties(vknorm_released_ncnn_stored_files PROPERTIES CXX_STANDARD 17)
vknorm_warnings(vknorm_released_ncnn_stored_files)
add_test(NAME released_ncnn_stored_files COMMAND vknorm_released_ncnn_stored_files
         WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
