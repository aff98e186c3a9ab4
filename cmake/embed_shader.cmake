# cmake -DSTEM=<path> -P embed_shader.cmake
# Writes <path>.spv as a ShaderModule in <path>.inc, and that file's dependencies in <path>.d.

file(READ ${STEM}.spv bytes HEX)
string(REGEX REPLACE "(..)(..)(..)(..)" "0x\\4\\3\\2\\1,\n" words "${bytes}")
cmake_path(GET STEM FILENAME name)
file(WRITE ${STEM}.inc "constexpr uint32_t ${name}_words[] = {\n${words}};
constexpr ShaderModule ${name} = {\"${name}\", ${name}_words, sizeof(${name}_words) / sizeof(uint32_t)};\n")

# glslang names its own output as the dependent; the build tool needs to see ours.
file(READ ${STEM}.glslang.d rule)
string(REPLACE ".glslang.spv:" ".inc:" rule "${rule}")
file(WRITE ${STEM}.d "${rule}")
