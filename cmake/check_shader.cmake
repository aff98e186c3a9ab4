# cmake -DASSEMBLY=<output of spirv-dis --raw-id --no-indent> -DTARGET_ENV=<vulkan1.x> -P check_shader.cmake
# Fails unless the module has the interface that ncnn's pipelines assume. ncnn checks none of this: a
# module that differs gives wrong results there, or aborts the process.
cmake_minimum_required(VERSION 3.21)

set(max_bindings 16)
set(push_constant_words 32)

file(STRINGS ${ASSEMBLY} declarations REGEX
     "^Op(Capability|EntryPoint|ExecutionMode|Name|MemberName|Decorate|MemberDecorate)|= Op(Type|Variable)")

function(refuse reason)
  message(FATAL_ERROR "${ASSEMBLY}: ${reason}")
endfunction()

# Sets <out> to the first group of <pattern> in every declaration that it matches.
function(find_all out pattern)
  set(found ${declarations})
  list(FILTER found INCLUDE REGEX "^${pattern}$")
  list(TRANSFORM found REPLACE "^${pattern}$" "\\1")
  set(${out} "${found}" PARENT_SCOPE)
endfunction()

function(require_consecutive numbers reason)
  list(SORT numbers COMPARE NATURAL)
  set(expected 0)
  foreach(number IN LISTS numbers)
    if(NOT number EQUAL expected)
      refuse("${reason}, but are ${numbers}")
    endif()
    math(EXPR expected "${expected} + 1")
  endforeach()
endfunction()

find_all(entries "OpEntryPoint GLCompute %[0-9]+ \"([^\"]*)\".*")
if(NOT entries STREQUAL "main")
  refuse("the only entry point must be a compute shader named main")
endif()

find_all(sets "OpDecorate %[0-9]+ DescriptorSet ([1-9][0-9]*)")
if(sets)
  refuse("every binding must be in set 0")
endif()

find_all(bindings "OpDecorate %[0-9]+ Binding ([0-9]+)")
list(REMOVE_DUPLICATES bindings)  # Declarations of several types may alias one binding.
require_consecutive("${bindings}" "bindings must count from 0 without gaps")
list(LENGTH bindings binding_count)
if(binding_count GREATER max_bindings)
  refuse("at most ${max_bindings} bindings are allowed, but there are ${binding_count}")
endif()

find_all(opaque "(%[0-9]+) = OpVariable %[0-9]+ UniformConstant")
find_all(uniform_types "%[0-9]+ = OpTypePointer Uniform (%[0-9]+)")
foreach(type IN LISTS uniform_types)
  if("OpDecorate ${type} Block" IN_LIST declarations)
    list(APPEND opaque ${type})
  endif()
endforeach()
if(opaque)
  refuse("every binding must be a storage buffer")
endif()

# ncnn counts the block's member names, and pushes four bytes for each.
find_all(push_types "%[0-9]+ = OpTypePointer PushConstant (%[0-9]+)")
find_all(block "OpName (%[0-9]+) \"parameter\"")
if(NOT block IN_LIST push_types)
  refuse("the push constant block must be used, and its type named parameter")
endif()
find_all(names "OpMemberName ${block} ([0-9]+) \".+\"")
find_all(members "${block} = OpTypeStruct (.*)")
string(REPLACE " " ";" members "${members}")
list(LENGTH names name_count)
list(LENGTH members member_count)
if(NOT name_count EQUAL push_constant_words OR NOT member_count EQUAL push_constant_words)
  refuse("the push constant block must have ${push_constant_words} named members, but has ${name_count}")
endif()
find_all(scalars "(%[0-9]+) = OpType(Int 32 [01]|Float 32)")
list(REMOVE_ITEM members ${scalars})
if(members)
  refuse("every push constant must be a 32-bit scalar")
endif()

find_all(spec_ids "OpDecorate %[0-9]+ SpecId ([0-9]+)")
require_consecutive("${spec_ids}" "specialization ids must count from 0, each once")

find_all(sizes ".* (BuiltIn WorkgroupSize|LocalSizeId).*")
if(sizes)
  refuse("the local size is set per pipeline, so the module must not use ${sizes}")
endif()

find_all(subgroup_capabilities "OpCapability ((Group|Subgroup).*)")
if(subgroup_capabilities AND TARGET_ENV STREQUAL "vulkan1.0")
  refuse("a Vulkan 1.0 module must have no subgroup capability, but has ${subgroup_capabilities}")
endif()
