# Clang and a static libc++ for another Linux, which is the Android NDK but for the C library.
#   VKNORM_TRIPLE          Such as aarch64-linux-gnu. Debian's g++-<triple> brings its C library.
#   CMAKE_FIND_ROOT_PATH   Where that architecture's libc++-16-dev and libc++abi-16-dev are unpacked.
set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES VKNORM_TRIPLE CMAKE_FIND_ROOT_PATH)
set(CMAKE_SYSTEM_NAME Linux)
string(REGEX MATCH "^[^-]+" CMAKE_SYSTEM_PROCESSOR ${VKNORM_TRIPLE})
set(CMAKE_C_COMPILER clang-16)
set(CMAKE_CXX_COMPILER clang++-16)
set(CMAKE_C_COMPILER_TARGET ${VKNORM_TRIPLE})
set(CMAKE_CXX_COMPILER_TARGET ${VKNORM_TRIPLE})

set(llvm ${CMAKE_FIND_ROOT_PATH}/usr/lib/llvm-16)
set(CMAKE_CXX_FLAGS_INIT "-stdlib++-isystem ${llvm}/include/c++/v1")
set(CMAKE_CXX_STANDARD_LIBRARIES_INIT "${llvm}/lib/libc++.a ${llvm}/lib/libc++abi.a")
set(CMAKE_EXE_LINKER_FLAGS_INIT "-fuse-ld=lld -nostdlib++")
set(CMAKE_SHARED_LINKER_FLAGS_INIT ${CMAKE_EXE_LINKER_FLAGS_INIT})

foreach(kind INCLUDE LIBRARY PACKAGE)
  set(CMAKE_FIND_ROOT_PATH_MODE_${kind} ONLY)
endforeach()
