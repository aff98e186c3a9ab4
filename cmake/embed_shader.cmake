# cmake -DSTEM=<path> -P embed_shader.cmake
# Writes <path>.spv as a ShaderModule in <path>.inc, and that file's dependencies in <path>.d.

file(READ ${STEM}.spv bytes HEX)
string(REGEX REPLACE "(..)(..)(..)(..)" "<\\4\\3\\2\\1>" halves "${bytes}")
# In the form that kernel.h describes.
string(REGEX REPLACE "<0000([0-7]...)>" "0x\\1,\n" halves "${halves}")
string(REGEX REPLACE "<0(...)(....)>" "0x8\\1,0x\\2,\n" halves "${halves}")
string(REGEX REPLACE "<(....)(....)>" "0xffff,0x\\1,0x\\2,\n" halves "${halves}")
cmake_path(GET STEM FILENAME name)
file(WRITE ${STEM}.inc "constexpr uint16_t ${name}_halves[] = {\n${halves}};
constexpr ShaderModule ${name} = {\"${name}\", ${name}_halves, sizeof(${name}_halves) / sizeof(uint16_t)};\n")

# glslang names its own output as the dependent; the build tool needs to see ours.
file(READ ${STEM}.glslang.d rule)
string(REPLACE ".glslang.spv:" ".inc:" rule "${rule}")
file(WRITE ${STEM}.d "${rule}")
