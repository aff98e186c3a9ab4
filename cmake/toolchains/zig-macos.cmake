# macOS on arm64, with the compiler in PyPI's ziglang and the tools in Debian's llvm. Zig has Apple's C library but
# none of its frameworks, and brings a libc++ of its own.
find_program(VKNORM_ZIG python-zig REQUIRED)
set(CMAKE_SYSTEM_NAME Darwin)
set(CMAKE_SYSTEM_PROCESSOR arm64)
set(CMAKE_C_COMPILER ${VKNORM_ZIG} cc -target aarch64-macos)
set(CMAKE_CXX_COMPILER ${VKNORM_ZIG} c++ -target aarch64-macos)
find_program(CMAKE_AR llvm-ar REQUIRED)
find_program(CMAKE_RANLIB llvm-ranlib REQUIRED)
find_program(CMAKE_INSTALL_NAME_TOOL NAMES llvm-install-name-tool llvm-install-name-tool-14 REQUIRED)

foreach(kind INCLUDE LIBRARY PACKAGE)
  set(CMAKE_FIND_ROOT_PATH_MODE_${kind} ONLY)
endforeach()
