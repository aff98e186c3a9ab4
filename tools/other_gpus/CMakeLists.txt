# What tools/other-gpus runs.
add_custom_target(vknorm_other_gpus)

function(add_part target)
  vknorm_warnings(${target})
  set_target_properties(${target} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}
                        RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  add_dependencies(vknorm_other_gpus ${target})
endfunction()

add_library(vknorm_compile_spy MODULE spy.cpp)
add_executable(vknorm_compile_ours cases.cpp ours.cpp)
target_link_libraries(vknorm_compile_ours PRIVATE vknorm_conformance)
foreach(target vknorm_compile_spy vknorm_compile_ours)
  add_part(${target})
  target_include_directories(${target} SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/volk)
  target_link_libraries(${target} PRIVATE ${CMAKE_DL_LIBS})
endforeach()

if(TARGET vknorm::ncnn)
  add_executable(vknorm_compile_stock stock.cpp)
  target_link_libraries(vknorm_compile_stock PRIVATE ncnn)
  add_part(vknorm_compile_stock)
endif()

find_path(VKNORM_DRM_INCLUDE_DIR i915_drm.h PATH_SUFFIXES libdrm)
if(VKNORM_DRM_INCLUDE_DIR)
  add_library(vknorm_intel_mock MODULE intel_mock.c)
  target_include_directories(vknorm_intel_mock SYSTEM PRIVATE ${VKNORM_DRM_INCLUDE_DIR})
  target_compile_definitions(vknorm_intel_mock PRIVATE _GNU_SOURCE)
  add_part(vknorm_intel_mock)
endif()
