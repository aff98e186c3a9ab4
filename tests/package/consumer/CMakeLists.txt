# A project in C alone, with a volk of its own.
cmake_minimum_required(VERSION 3.21)
project(consumer C)

find_package(vknorm REQUIRED)
foreach(library vknorm shared)
  add_executable(with_${library} main.c)
  target_include_directories(with_${library} SYSTEM PRIVATE $ENV{VKNORM_VOLK_DIR} $ENV{VKNORM_VULKAN_INCLUDE_DIR})
  target_link_libraries(with_${library} PRIVATE vknorm::${library} ${CMAKE_DL_LIBS})
endforeach()
