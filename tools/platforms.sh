# shellcheck shell=bash disable=SC2154
# Sourced by tools/portability: its stages for Windows, macOS and Android.

# Leaves ncnn's source in $folder/$ncnn_name.
get_ncnn_source() {
  mkdir -p "$folder"
  [ -d "$folder/$ncnn_name" ] || download_ncnn "$folder"
}

# install_dependency <name> <source> <CMake's arguments...> builds it for the stage's platform, once.
install_dependency() {
  local work=$folder/dependencies/$1
  [ ! -f "$work/install_manifest.txt" ] || return 0
  cmake -S "$2" -B "$work" -Wno-dev --log-level=ERROR -DCMAKE_INSTALL_PREFIX="$folder/root/usr" "${@:3}"
  cmake --build "$work" --target install
}

# cross_compile_with_plugin <toolchain> <CMake's arguments...> also builds ncnn, the plugin and its tests.
cross_compile_with_plugin() {
  local platform=(--toolchain "$root/cmake/toolchains/$1.cmake" -DCMAKE_FIND_ROOT_PATH="$folder/root/usr"
    -DCMAKE_PREFIX_PATH=/ "${@:2}")
  get_ncnn_source
  install_dependency ncnn "$folder/$ncnn_name" "${ncnn_options[@]}" "${platform[@]}"
  install_dependency googletest /usr/src/googletest -DCMAKE_BUILD_TYPE=Debug "${platform[@]}"
  cross_compile "${platform[@]}" -DVKNORM_BUILD_TESTS=ON
  has_plugin "$folder"
}

stage_mingw() {
  install_packages g++-mingw-w64-x86-64-posix
  cross_compile --toolchain "$root/cmake/toolchains/mingw-w64.cmake" -DCMAKE_FIND_ROOT_PATH="$folder/root/usr" \
    -DCMAKE_PREFIX_PATH=/ -DBUILD_SHARED_LIBS=ON
}

stage_wine() (
  install_packages g++-mingw-w64-x86-64-posix wine wine64 xvfb xauth
  cross_compile_with_plugin mingw-w64
  export WINEPREFIX=$folder/prefix WINEDEBUG=-all WINEDLLOVERRIDES=mscoree,mshtml= LC_ALL=C.UTF-8
  # Where MinGW's own DLLs are.
  WINEPATH="$(dirname "$(x86_64-w64-mingw32-g++-posix -print-libgcc-file-name)");/usr/x86_64-w64-mingw32/lib"
  export WINEPATH
  # lavapipe's compiled shaders look for the maths library among the program's own, and Wine does not link it.
  export LD_PRELOAD=libm.so.6
  # Wine passes Vulkan on to this machine's driver, but only if there is a display.
  xvfb-run -a ctest --test-dir "$folder" --output-on-failure --no-tests=error

  cmake -S "$root/examples/windows" -B "$folder/app" --toolchain "$root/cmake/toolchains/mingw-w64.cmake" \
    -Dncnn_DIR="$folder/root/usr/lib/cmake/ncnn" -DCMAKE_FIND_ROOT_PATH="$folder/root/usr"
  cmake --build "$folder/app"
  cd "$folder/app" || exit
  cp "$root/examples/ncnn/model.param" 模型.param && touch 模型.bin
  xvfb-run -a wine app.exe 模型.param 模型.bin | grep '^0.22 0.49 0.82 1.19'
)

stage_macos() (
  install_packages llvm python3-venv
  [ -d "$folder/zig" ] || python3 -m venv "$folder/zig"
  "$folder/zig/bin/pip" install --quiet --disable-pip-version-check ziglang==0.17.1
  export PATH=$folder/zig/bin:$PATH ZIG_GLOBAL_CACHE_DIR=$folder/zig/cache ZIG_LOCAL_CACHE_DIR=$folder/zig/cache
  get_ncnn_source
  # Zig's linker takes ncnn's stub for MoltenVK only as an ordinary library.
  sed -i 's/-Wl,-weak_library,//' "$folder/$ncnn_name/src/CMakeLists.txt"
  # Nothing of this runs, so nothing is optimized, and ncnn keeps only the layers that it cannot link without.
  mapfile -t -O ${#ncnn_options[@]} ncnn_options < <(basename -s .cpp "$folder/$ncnn_name"/src/layer/*.cpp |
    grep -Evx 'cast|packing' | sed 's/.*/-DWITH_LAYER_&=OFF/')
  local flags=(-O0 -g0 -fno-sanitize=undefined -D_LIBCPP_ABI_USE_WRAP_ITER_IN_STD_{ARRAY,STRING_VIEW})
  # Zig's <float.h> for macOS is read only once, and must then define both FLT_MAX and INFINITY.
  flags+=(-U__STRICT_ANSI__ -include float.h)
  cross_compile_with_plugin zig-macos -DCMAKE_BUILD_TYPE=None -DCMAKE_{C,CXX}_FLAGS="${flags[*]}"
  file "$folder/vknorm-ncnn-compare" | grep 'Mach-O 64-bit arm64 executable'
)

stage_android() {
  install_packages default-jdk-headless
  cache_ncnn
  get_ncnn_source
  cmake -S "$root/tests/android" -B "$folder" -DNCNN_PACKAGE="$ncnn_prefix" -DNCNN_SOURCE="$folder/$ncnn_name" \
    -DVKNORM_WERROR=ON -DCMAKE_UNITY_BUILD=ON
  cmake --build "$folder"
  ctest --test-dir "$folder" --output-on-failure --no-tests=error
}
