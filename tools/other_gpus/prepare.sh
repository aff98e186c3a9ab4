#!/usr/bin/env bash
# prepare.sh amd64|arm64: gets that architecture's Mesa, builds the programs for it, and prints Mesa's folder.
set -euo pipefail
# shellcheck source=tools/setup.sh
source "$(dirname "$(readlink -f "$0")")/../setup.sh"
architecture=$1
build=$root/build-other-gpus/$architecture
mesa=$ncnn_cache/mesa/$architecture

# The drivers are those of Debian's unstable suite, which knows the newest GPUs. They come with their own C
# library, and the system's apt and Mesa stay as they are. The folder appears only once it is whole.
unpack_mesa() (
  mkdir -p "$(dirname "$mesa")"
  exec 9>"$mesa.lock"
  flock 9
  [ ! -d "$mesa" ] || return 0
  echo "Unpacking Mesa in $mesa. Delete that folder for a newer one."
  local work=$mesa.work keys=/usr/share/keyrings/debian-archive-keyring.gpg
  mkdir -p "$work/lists/partial" "$work/archives/partial"
  cd "$work"
  echo "deb [signed-by=$keys] http://deb.debian.org/debian sid main" >sources.list
  local apt=(apt-get -qq -o "APT::Architecture=$architecture" -o "APT::Architectures=$architecture"
    -o "Dir::Etc::SourceList=$work/sources.list" -o Dir::Etc::SourceParts=- -o "Dir::State::Lists=$work/lists"
    -o "Dir::Cache=$work" -o Dir::State::Status=/dev/null -o Debug::NoLocking=true
    -o "APT::Sandbox::User=$(id -un)")
  "${apt[@]}" update
  "${apt[@]}" install -y --no-install-recommends --download-only mesa-vulkan-drivers mesa-drm-shim libgomp1
  for package in archives/*.deb; do dpkg-deb --extract "$package" root; done
  mv root "$mesa"
  rm -r "$work"
)

# A second ncnn, with only the layers that are compared, since the rest would take minutes more.
choose_arm_ncnn() {
  local unused
  mapfile -t unused < <(awk '$2 == "=" && $1 !~ /^(Layer|RMS|Group|Instance)Norm$|^(Cast|Packing|Normalize|Softmax)$/ {
    print "-DWITH_LAYER_" tolower($1) "=OFF" }' "$ncnn_prefix/include/ncnn/layer_type_enum.h")
  ncnn_options+=("${cross[@]}" "${unused[@]}")
  ncnn_prefix+=-arm64-norms
}

{
  configured=$build/build.ninja
  cross=()
  [ -f "$configured" ] || install_packages "${packages[@]}" debian-archive-keyring libdrm-dev
  cache_ncnn
  if [ "$architecture" = arm64 ]; then
    install_packages g++-aarch64-linux-gnu qemu-user
    cross=(--toolchain "$root/cmake/toolchains/aarch64-linux-gnu.cmake")
    choose_arm_ncnn
    cache_ncnn
    # Only the command needs these header libraries, and it is not built.
    cross+=(-DCLI11_DIR=/usr/share/cmake/CLI11 -Dnlohmann_json_DIR=/usr/share/cmake/nlohmann_json)
  fi
  unpack_mesa
  # Without a unity build, a change to the planner or a shader compiles little.
  [ -f "$configured" ] ||
    cmake -S "$root" -B "$build" -G Ninja --log-level=WARNING "${cross[@]}" -DCMAKE_BUILD_TYPE=Release \
      -Dncnn_DIR="$ncnn_prefix/lib/cmake/ncnn" -DVKNORM_BUILD_TOOLS=ON -DVKNORM_BUILD_TESTS=OFF \
      -DVKNORM_BUILD_BENCHMARKS=OFF -DVKNORM_BUILD_EXAMPLES=OFF
  build_targets vknorm_other_gpus
} >&2
echo "$mesa"
