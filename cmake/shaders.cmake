# Compiles GLSL at build time, with programs of the build machine only.

find_program(VKNORM_GLSLANG NAMES glslang glslangValidator HINTS ENV VULKAN_SDK PATH_SUFFIXES bin
             NO_CMAKE_FIND_ROOT_PATH REQUIRED)
foreach(tool opt val)
  string(TOUPPER ${tool} upper)
  find_program(VKNORM_SPIRV_${upper} spirv-${tool} HINTS ENV VULKAN_SDK PATH_SUFFIXES bin
               NO_CMAKE_FIND_ROOT_PATH REQUIRED)
endforeach()

# No inlining or unrolling: kernel_spirv does both once it knows the constants. No pass here may change the
# control flow, whose shape it relies on.
set(VKNORM_SPIRV_PASSES
    --strip-debug --eliminate-dead-functions
    --eliminate-local-single-block --eliminate-local-single-store --ssa-rewrite --compact-ids)

# vknorm_embed_shader(<target> <name> <source.comp> TARGET_ENV vulkan1.0|vulkan1.1 [DEFINES A=1 ...])
#
# Makes the compiled, optimized and checked module the ShaderModule embedded::<name>, for the sources of
# <target> that include "shaders.inc". <target> may belong to another directory.
function(vknorm_embed_shader target name source)
  cmake_parse_arguments(PARSE_ARGV 3 arg "" TARGET_ENV DEFINES)
  if(NOT arg_TARGET_ENV MATCHES "^vulkan1\\.[01]$" OR arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "vknorm_embed_shader(${name}) takes TARGET_ENV vulkan1.0 or vulkan1.1, and DEFINES")
  endif()
  cmake_path(ABSOLUTE_PATH source)
  list(TRANSFORM arg_DEFINES PREPEND -D)
  set(directory ${PROJECT_BINARY_DIR}/shaders/${target})
  set(stem ${directory}/${name})
  set(scripts ${CMAKE_CURRENT_FUNCTION_LIST_DIR})
  file(MAKE_DIRECTORY ${directory})

  get_target_property(earlier ${target} VKNORM_SHADERS)
  if(NOT earlier)
    file(GENERATE OUTPUT ${directory}/shaders.inc
         CONTENT "namespace embedded {\n$<TARGET_PROPERTY:${target},VKNORM_SHADERS>}\n")
  endif()
  set_property(TARGET ${target} APPEND_STRING PROPERTY VKNORM_SHADERS "#include \"${name}.inc\"\n")

  add_custom_command(
    OUTPUT ${stem}.inc
    BYPRODUCTS ${stem}.glslang.spv ${stem}.spv
    COMMAND ${VKNORM_GLSLANG} --quiet --target-env ${arg_TARGET_ENV} ${arg_DEFINES}
            --depfile ${stem}.glslang.d -o ${stem}.glslang.spv ${source}
    COMMAND ${VKNORM_SPIRV_OPT} --target-env=${arg_TARGET_ENV} ${VKNORM_SPIRV_PASSES}
            ${stem}.glslang.spv -o ${stem}.spv
    COMMAND ${VKNORM_SPIRV_VAL} --target-env ${arg_TARGET_ENV} ${stem}.spv
    COMMAND ${CMAKE_COMMAND} -DSTEM=${stem} -P ${scripts}/embed_shader.cmake
    DEPENDS ${source} ${scripts}/embed_shader.cmake
    DEPFILE ${stem}.d
    COMMENT "Compiling shader ${name}"
    VERBATIM)
  add_custom_target(${target}_shader_${name} DEPENDS ${stem}.inc)
  add_dependencies(${target} ${target}_shader_${name})
  target_include_directories(${target} PRIVATE ${directory})
endfunction()
