# Uses an installed vknorm: cmake -B build -DCMAKE_PREFIX_PATH=<prefix>
cmake_minimum_required(VERSION 3.21)
project(app CXX)

find_package(vknorm 0.2 REQUIRED)
add_executable(app ../../host_arrays.cpp)
target_link_libraries(app PRIVATE vknorm::vknorm)

if(TARGET vknorm::ncnn)
  add_executable(ncnn_app ../../ncnn/one_line.cpp)
  set_target_properties(ncnn_app PROPERTIES CXX_STANDARD 11)
  target_link_libraries(ncnn_app PRIVATE vknorm::ncnn)
endif()
