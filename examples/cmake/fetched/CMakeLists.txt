# Builds vknorm from git as part of a project: cmake -B build -DVKNORM_GIT_URL=<url>
cmake_minimum_required(VERSION 3.21)
project(app CXX)

include(FetchContent)
FetchContent_Declare(vknorm GIT_REPOSITORY ${VKNORM_GIT_URL} GIT_TAG main)
FetchContent_MakeAvailable(vknorm)
add_executable(app ../../host_arrays.cpp)
target_link_libraries(app PRIVATE vknorm::vknorm)
