# An ncnn program in C++11, which gains the plugin by its last two lines: cmake -B build -Dncnn_DIR=<folder>
cmake_minimum_required(VERSION 3.10)
project(app CXX)
set(CMAKE_CXX_STANDARD 11)

find_package(ncnn REQUIRED)
add_executable(app ../../ncnn/one_line.cpp)
target_link_libraries(app ncnn)

add_subdirectory(../../.. vknorm)
target_link_libraries(app vknorm::ncnn)
