# cmake -DASSEMBLY=<output of spirv-dis --raw-id --no-indent> -P strip_shader.cmake
# Removes debug names, a seventh of a module. spirv-opt would also remove those of the push constant block,
# which ncnn reads.

file(READ ${ASSEMBLY} text)
string(REGEX MATCH "OpName (%[0-9]+) \"parameter\"\n" block_name "${text}")
string(REGEX MATCHALL "OpMemberName ${CMAKE_MATCH_1} [^\n]*\n" member_names "${text}")
string(JOIN "" kept ${block_name} ${member_names})
string(REGEX MATCH "(Op(Member)?Name [^\n]*\n)+" names "${text}")
string(REPLACE "${names}" "${kept}" text "${text}")
file(WRITE ${ASSEMBLY} "${text}")
