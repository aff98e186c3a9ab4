# shellcheck shell=bash disable=SC2154
# Sourced by setup.sh. Builds the ncnn that the plugin is tested with, from the source that its makers publish
# on PyPI, into a cache that every checkout shares.

ncnn_release=20261020
ncnn_sha256=ad8cdd63e9755cfa8e23b9b6d9ce46156077d80298a89e7c3ba325ffccfca200
ncnn_options=(
  -DCMAKE_BUILD_TYPE=Release "-DCMAKE_CXX_FLAGS_RELEASE=-O2 -DNDEBUG" -DCMAKE_INSTALL_LIBDIR=lib
  -DNCNN_VERSION="$ncnn_release" -DNCNN_VULKAN=ON -DNCNN_INT8=ON -DNCNN_PIXEL=ON
  -DNCNN_BUILD_BENCHMARK=OFF -DNCNN_BUILD_EXAMPLES=OFF -DNCNN_BUILD_TOOLS=OFF
  # Each further instruction set compiles the CPU layers once more, and the plugin is about the GPU.
  -DNCNN_RUNTIME_CPU=OFF -DNCNN_AVX=OFF -DNCNN_FMA=OFF -DNCNN_FMA4=OFF -DNCNN_XOP=OFF -DNCNN_F16C=OFF
  -DNCNN_AVX2=OFF -DNCNN_AVX512=OFF -DNCNN_ARM82=OFF
)
ncnn_cache=${VKNORM_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/vknorm}
ncnn_prefix=$ncnn_cache/ncnn-$ncnn_release-$(uname -m)-$(cksum <<<"${ncnn_options[*]}" | cut -d' ' -f1)

# An interrupted build goes on where it stopped, and the prefix appears only once it is whole.
build_ncnn() {
  local work=$ncnn_prefix.work name=ncnn-1.0.$ncnn_release
  echo "CMake found no ncnn with Vulkan, so $name is built once, into $ncnn_prefix."
  echo "That takes about 10 minutes on 2 cores. tools/test --no-ncnn goes without it and without the plugin."
  install_packages python3-pip ca-certificates
  mkdir -p "$work" || return
  if [ ! -d "$work/build" ]; then
    # pip checks the hash before it runs setup.py. That takes its version from the date, which only the legacy
    # resolver lets pass.
    echo "ncnn==1.0.$ncnn_release --hash=sha256:$ncnn_sha256" >"$work/requirements.txt"
    python3 -m pip download --quiet --no-deps --no-binary ncnn --use-deprecated=legacy-resolver \
      --requirement "$work/requirements.txt" --dest "$work" &&
      tar -xf "$work/$name.tar.gz" -C "$work" || return
  fi
  cmake -S "$work/$name" -B "$work/build" -G Ninja -Wno-dev --log-level=ERROR "${ncnn_options[@]}" \
    -DCMAKE_INSTALL_PREFIX="$work/prefix" &&
    cmake --build "$work/build" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$jobs}" &&
    cmake --install "$work/build" >/dev/null &&
    mv "$work/prefix" "$ncnn_prefix" &&
    rm -rf "$work"
}
