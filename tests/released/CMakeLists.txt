# Programs as users of the first release have them. Every later release must pass with them as they are, so
# nothing else in this folder is ever edited. include/ is that release's C header.
find_package(Vulkan QUIET)
if(NOT Vulkan_FOUND OR NOT TARGET vknorm::shared)
  add_test(NAME released COMMAND ${CMAKE_COMMAND} -E false)
  set_tests_properties(released PROPERTIES DISABLED ON)
  message(STATUS "vknorm: the test of released programs is disabled: it links the Vulkan loader and libvknorm.so")
  return()
endif()

add_executable(vknorm_released_c program.c)
target_include_directories(vknorm_released_c BEFORE PRIVATE include)
target_link_libraries(vknorm_released_c PRIVATE vknorm::shared Vulkan::Vulkan)

add_executable(vknorm_released_cpp program.cpp)
target_link_libraries(vknorm_released_cpp PRIVATE vknorm::shared Vulkan::Vulkan)

foreach(language c cpp)
  set_target_properties(vknorm_released_${language} PROPERTIES C_STANDARD 11 CXX_STANDARD 17)
  vknorm_warnings(vknorm_released_${language})
  add_test(NAME released_${language} COMMAND vknorm_released_${language})
endforeach()

if(CMAKE_EXECUTABLE_FORMAT STREQUAL "ELF")
  add_test(NAME released_soname COMMAND ${CMAKE_READELF} --dynamic $<TARGET_FILE:vknorm_released_c>)
  set_tests_properties(released_soname PROPERTIES PASS_REGULAR_EXPRESSION "\\[libvknorm\\.so\\.0\\]")
endif()
