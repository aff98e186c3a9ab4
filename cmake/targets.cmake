# Compiler settings that the project's targets share.

# For every target, tests included. Inside another project the warnings are that project's choice.
function(vknorm_warnings target)
  if(NOT PROJECT_IS_TOP_LEVEL AND NOT VKNORM_WERROR)
    return()
  endif()
  if(MSVC)
    # Microsoft's C library calls fopen and its like deprecated (4996). Unity builds have too many sections.
    target_compile_options(${target} PRIVATE /W4 /wd4996 /bigobj $<$<BOOL:${VKNORM_WERROR}>:/WX>)
  else()
    # Vulkan structures are filled with designated initializers, which leave the other fields zero.
    target_compile_options(${target} PRIVATE -Wall -Wextra -Wpedantic -Wshadow
                           -Wno-missing-field-initializers $<$<BOOL:${VKNORM_WERROR}>:-Werror>)
  endif()
  # GCC 12 reports an impossible overlap in "literal" + std::string.
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION MATCHES "^12\\.")
    target_compile_options(${target} PRIVATE -Wno-restrict)
  endif()
endfunction()

# For libraries that hosts link.
function(vknorm_library target)
  vknorm_warnings(${target})
  set_target_properties(${target} PROPERTIES C_VISIBILITY_PRESET hidden CXX_VISIBILITY_PRESET hidden
                        VISIBILITY_INLINES_HIDDEN ON POSITION_INDEPENDENT_CODE ON)
  if(VKNORM_ON_DEMAND)
    set_target_properties(${target} PROPERTIES EXCLUDE_FROM_ALL ON)
  endif()
  # Many of ncnn's hosts turn fast math on for their whole build, and it would delete our checks for NaN.
  target_compile_options(${target} PRIVATE $<IF:$<BOOL:${MSVC}>,/fp:precise,-fno-fast-math>)
  # ncnn's headers include <windows.h>, and an ncnn that is imported by hand does not turn its min and max off.
  if(MSVC)
    target_compile_definitions(${target} PRIVATE NOMINMAX)
  endif()
endfunction()

# For what the plugin adds to a program.
function(vknorm_keep_small target)
  # This code only plans the GPU's work, so -O3 would make it larger for nothing. Most of the plugin's own runs
  # only while a net loads.
  if(CMAKE_CXX_FLAGS_RELEASE MATCHES "-O3")
    target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:$<IF:$<STREQUAL:${target},vknorm_ncnn>,-Os,-O2>>)
  endif()
  # As one translation unit it is a fifth smaller, and compiles in under half the time.
  if(NOT VKNORM_HAS_PROGRAMS AND NOT DEFINED CMAKE_UNITY_BUILD)
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  endif()
  if(MSVC)
    target_compile_options(${target} PRIVATE /bigobj)
  endif()
endfunction()

# For sources that include CLI11, whose templates take longer to optimize than the rest of a program to compile.
# It also needs exceptions and RTTI, which an ncnn without them turns off for all that link it.
function(vknorm_cli_sources)
  if(NOT MSVC)
    set_source_files_properties(${ARGN} PROPERTIES COMPILE_OPTIONS "-fexceptions;-frtti;-O0")
  endif()
endfunction()
