# Programs and files as users of the first release have them. Every later release must pass with them as they
# are, so nothing else in this folder is ever edited.
foreach(program fusion stored_files)
  add_executable(vknorm_released_ncnn_${program} ${program}.cpp)
  target_link_libraries(vknorm_released_ncnn_${program} PRIVATE vknorm::ncnn)
  set_target_properties(vknorm_released_ncnn_${program} PROPERTIES CXX_STANDARD 17)
  vknorm_warnings(vknorm_released_ncnn_${program})
  add_test(NAME released_ncnn_${program} COMMAND vknorm_released_ncnn_${program}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
endforeach()
