# shellcheck shell=bash disable=SC2154
# Sourced by setup.sh. Builds the ncnn that the plugin is tested with, from the source that its makers publish
# on PyPI, into a cache that every checkout shares.

ncnn_release=20261020
ncnn_sha256=ad8cdd63e9755cfa8e23b9b6d9ce46156077d80298a89e7c3ba325ffccfca200
ncnn_cache=${VKNORM_CACHE:-${XDG_CACHE_HOME:-~/.cache}/vknorm}
[[ $ncnn_cache == /* ]] || ncnn_cache=$PWD/$ncnn_cache

# Without F16C, each trip of a blob to the CPU is slower than in ncnn's own releases, which would flatter the plugin.
ncnn_host_options=()
if [ "$(grep -s -m1 '^flags' /proc/cpuinfo | grep -owE 'avx2|f16c|fma' | wc -l)" -eq 3 ]; then
  ncnn_host_options=(-DNCNN_AVX=ON -DNCNN_FMA=ON -DNCNN_F16C=ON -DNCNN_AVX2=ON -DNCNN_AVXVNNI=OFF
    -DNCNN_AVXVNNIINT8=OFF -DNCNN_AVXVNNIINT16=OFF -DNCNN_AVXNECONVERT=OFF)
fi

# select_ncnn <release> makes that the one which the functions below get, and which $ncnn_prefix names. There is no
# way back to the default, so choose an older one in a subshell.
select_ncnn() {
  case $1 in
    "$ncnn_release") ;;
    20260114) ncnn_sha256=2a5016079b392b2608a0656a884d880bae5175a9534718dd0ea0e2fabe6bec4f ;;
    20260526) ncnn_sha256=282f0f4a1beec1f5212aa0d22c00737418645055f33c2d2082922931cdbdc537 ;;
    *) echo "tools/ncnn.sh has no SHA-256 for ncnn $1" >&2 && return 2 ;;
  esac
  ncnn_release=$1
  ncnn_name=ncnn-1.0.$1
  # For any machine. Choosing among instruction sets at run time would compile the CPU layers once for each.
  ncnn_options=(
    -DCMAKE_BUILD_TYPE=Release "-DCMAKE_CXX_FLAGS_RELEASE=-O2 -DNDEBUG" -DCMAKE_INSTALL_LIBDIR=lib
    -DNCNN_VERSION="$1" -DNCNN_VULKAN=ON -DNCNN_INT8=ON -DNCNN_PIXEL=ON
    -DNCNN_BUILD_BENCHMARK=OFF -DNCNN_BUILD_EXAMPLES=OFF -DNCNN_BUILD_TOOLS=OFF
    -DNCNN_RUNTIME_CPU=OFF -DNCNN_AVX=OFF -DNCNN_FMA=OFF -DNCNN_FMA4=OFF -DNCNN_XOP=OFF -DNCNN_F16C=OFF
    -DNCNN_AVX2=OFF -DNCNN_AVX512=OFF -DNCNN_ARM82=OFF
  )
  ncnn_prefix=$ncnn_cache/ncnn-$1-$(uname -m)-$(cksum <<<"${ncnn_options[*]} ${ncnn_host_options[*]:-}" | cut -d' ' -f1)
}
select_ncnn "$ncnn_release"

# Unpacks the source in the folder given. pip checks the hash before it runs setup.py. That takes its version
# from the date, which only the legacy resolver lets pass.
download_ncnn() {
  local log
  echo "ncnn==1.0.$ncnn_release --hash=sha256:$ncnn_sha256" >"$1/requirements.txt" || return
  if ! log=$(python3 -m pip download --quiet --no-deps --no-binary ncnn --use-deprecated=legacy-resolver \
    --requirement "$1/requirements.txt" --dest "$1" 2>&1 </dev/null); then
    printf '%s\n' "$log" "pip could not download $ncnn_name, or its SHA-256 is not $ncnn_sha256."
    return 1
  fi
  tar -xf "$1/$ncnn_name.tar.gz" -C "$1"
}

# An interrupted build goes on where it stopped, and the prefix appears only once it is whole.
build_ncnn() {
  local work=$ncnn_prefix.work
  echo "$ncnn_name is downloaded and built once, into $ncnn_prefix."
  echo "That takes some minutes. tools/test --no-ncnn goes without it and without the plugin."
  install_packages python3-pip ca-certificates
  mkdir -p "$work" || return
  [ -d "$work/build" ] || download_ncnn "$work" || return
  cmake -S "$work/$ncnn_name" -B "$work/build" -G Ninja -Wno-dev --log-level=ERROR "${ncnn_options[@]}" \
    "${ncnn_host_options[@]}" -DCMAKE_INSTALL_PREFIX="$work/prefix" &&
    cmake --build "$work/build" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$jobs}" </dev/null &&
    cmake --install "$work/build" >/dev/null &&
    rm -rf "$ncnn_prefix" &&
    mv "$work/prefix" "$ncnn_prefix" &&
    rm -rf "$work"
}

# Of several runs at once, one builds and the others wait for it.
cache_ncnn() {
  mkdir -p "$ncnn_cache" && {
    flock --nonblock 9 || { echo "Waiting for another run to build $ncnn_name" && flock 9; } || return
    [ -f "$ncnn_prefix/lib/cmake/ncnn/ncnnConfig.cmake" ] || build_ncnn
  } 9>"$ncnn_prefix.lock"
}

# Whether the build in the folder given has the plugin, and so its tests.
has_plugin() {
  grep -qx 'VKNORM_NCNN_SUITS:INTERNAL=TRUE' "$1/CMakeCache.txt"
}

# Configures build/ with the user's ncnn if CMake finds one that suits, else with the cached one.
configure_with_ncnn() {
  local options=(-DCMAKE_DISABLE_FIND_PACKAGE_ncnn=OFF -DVKNORM_NCNN_FALLBACK="$ncnn_prefix")
  configure "${options[@]}" || return
  has_plugin "$build" && return
  if ! cache_ncnn >&2; then
    echo "ncnn could not be built in $ncnn_cache. Run this again, install an ncnn with Vulkan, or set" \
      "VKNORM_CACHE to another folder. tools/test --no-ncnn goes without the plugin." >&2
    return 1
  fi
  configure "${options[@]}" || return
  has_plugin "$build" && return
  echo "The plugin cannot be built with the ncnn in $ncnn_prefix. Delete that folder to build it again." >&2
  return 1
}
