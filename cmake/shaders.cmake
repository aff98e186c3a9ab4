# The compiled shaders come with the source, in src/shaders/compiled. VKNORM_COMPILE_SHADERS compiles them afresh,
# with programs of the build machine, so that a change to the GLSL takes effect at once.

set(tool_search HINTS ENV VULKAN_SDK PATH_SUFFIXES bin NO_CMAKE_FIND_ROOT_PATH REQUIRED)
if(VKNORM_COMPILE_SHADERS OR VKNORM_BUILD_TESTS)
  find_program(VKNORM_SPIRV_OPT spirv-opt ${tool_search})
  find_program(VKNORM_SPIRV_VAL spirv-val ${tool_search})
endif()

if(VKNORM_COMPILE_SHADERS)
  find_program(VKNORM_GLSLANG NAMES glslang glslangValidator ${tool_search})
  find_program(VKNORM_PYTHON NAMES python3 python NO_CMAKE_FIND_ROOT_PATH REQUIRED)
  set(VKNORM_SHADERS_DIR ${PROJECT_BINARY_DIR}/shaders)
  file(GLOB_RECURSE glsl CONFIGURE_DEPENDS src/shaders/*.comp src/shaders/*.glsl src/shaders/*.h tools/*.comp)
  add_custom_command(
    OUTPUT ${VKNORM_SHADERS_DIR}/shaders.inc
    COMMAND ${VKNORM_PYTHON} ${PROJECT_SOURCE_DIR}/tools/compile_shaders.py --into ${VKNORM_SHADERS_DIR}
            --glslang ${VKNORM_GLSLANG} --spirv-opt ${VKNORM_SPIRV_OPT} --spirv-val ${VKNORM_SPIRV_VAL}
    DEPENDS ${glsl} tools/compile_shaders.py
    COMMENT "Compiling the shaders"
    VERBATIM)
  add_custom_target(vknorm_shaders DEPENDS ${VKNORM_SHADERS_DIR}/shaders.inc)
else()
  set(VKNORM_SHADERS_DIR ${PROJECT_SOURCE_DIR}/src/shaders/compiled)
endif()

# Lets the sources of <target> include "shaders.inc", which has each module as embedded::<name>.
function(vknorm_use_shaders target)
  target_include_directories(${target} PRIVATE ${VKNORM_SHADERS_DIR})
  if(VKNORM_COMPILE_SHADERS)
    add_dependencies(${target} vknorm_shaders)
  endif()
endfunction()
