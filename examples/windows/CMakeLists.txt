# A C++11 program for Windows that has ncnn: cmake -B build -Dncnn_DIR=<prefix>/lib/cmake/ncnn
cmake_minimum_required(VERSION 3.21)
project(app CXX)
set(CMAKE_CXX_STANDARD 11)

find_package(ncnn REQUIRED)
add_executable(app main.cpp)
target_link_libraries(app PRIVATE ncnn)
target_link_options(app PRIVATE $<$<BOOL:${MINGW}>:-municode>)

# All that vknorm adds. The first argument is wherever its source is.
add_subdirectory(../.. vknorm)
target_link_libraries(app PRIVATE vknorm::ncnn)
