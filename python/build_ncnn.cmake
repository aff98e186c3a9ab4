# Adds the ncnn that a wheel has inside it, which is most of the time that `pip install` takes.
set(NCNN_VERSION ${VKNORM_NCNN_RELEASE})
option(NCNN_VULKAN "" ON)
foreach(off BUILD_BENCHMARK BUILD_EXAMPLES BUILD_TOOLS INSTALL_SDK DISABLE_RTTI DISABLE_EXCEPTION)
  option(NCNN_${off} "" OFF)
endforeach()
# Each instruction set compiles the CPU layers once more. AVX, FMA, F16C and AVX2 stay, and ncnn chooses among
# them and plain SSE2 as it runs.
foreach(off FMA4 XOP AVXVNNI AVXNECONVERT AVX512)
  option(NCNN_${off} "" OFF)
endforeach()
add_subdirectory(${VKNORM_NCNN_SOURCE} ncnn EXCLUDE_FROM_ALL)

# So that our warnings stay out of its headers.
set_target_properties(ncnn PROPERTIES
                      INTERFACE_SYSTEM_INCLUDE_DIRECTORIES $<TARGET_PROPERTY:ncnn,INTERFACE_INCLUDE_DIRECTORIES>)
# Their sources have static functions of the same names.
set_target_properties(ncnn glslang PROPERTIES UNITY_BUILD OFF)
# ncnn's hot loops are unrolled by hand, so -O3 mostly adds compile time.
if(NOT MSVC)
  target_compile_options(ncnn PRIVATE $<$<CONFIG:Release>:-O2 -ftree-vectorize>)
  target_compile_options(glslang PRIVATE $<$<CONFIG:Release>:-O2>)
endif()

# Most of the time of the plain and the Vulkan layers goes into this header. The other sources are left without it,
# since some have flags of their own.
target_precompile_headers(ncnn PRIVATE ${VKNORM_NCNN_SOURCE}/src/layer.h)
get_target_property(others ncnn SOURCES)
list(FILTER others EXCLUDE REGEX "/src/layer/(vulkan/)?[^/]+$")
list(TRANSFORM others PREPEND ${VKNORM_NCNN_SOURCE}/src/ REGEX "^[^/]+$")
set_source_files_properties(${others} TARGET_DIRECTORY ncnn PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
