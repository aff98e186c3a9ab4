# They inspect ELF files and build a .deb. Other flags, such as a sanitizer's, would have to reach the consumers.
if(NOT VKNORM_INSTALL OR NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  return()
endif()
vknorm_add_pytest(scripts test_scripts.py)
vknorm_add_pytest(stored_shaders test_stored_shaders.py)
foreach(trial install fetch subproject)
  vknorm_add_pytest(package_${trial} test_${trial}.py
    VKNORM_BUILD=${PROJECT_BINARY_DIR} VKNORM_BUILD_TYPE=$<CONFIG>
    VKNORM_HAS_NCNN=$<TARGET_EXISTS:vknorm::ncnn> ncnn_DIR=${ncnn_DIR} VKNORM_NCNN_SOURCE=${VKNORM_NCNN_SOURCE}
    VKNORM_VOLK_DIR=${VKNORM_VOLK_DIR} VKNORM_VULKAN_INCLUDE_DIR=${VKNORM_VULKAN_INCLUDE_DIR}
    CC=${CMAKE_C_COMPILER} CXX=${CMAKE_CXX_COMPILER} CMAKE_GENERATOR=${CMAKE_GENERATOR})
endforeach()
