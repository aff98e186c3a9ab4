# shellcheck shell=bash disable=SC2034,SC2120
# Sourced by the other scripts here and by .ci/run. All that it prints goes to stderr, so that standard
# output stays the command's own.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=$root/build
jobs=$(getconf _NPROCESSORS_ONLN)

# What CMake looks for, and then what only running the tests needs.
packages=(
  g++ cmake ninja-build glslang-tools spirv-tools libcli11-dev nlohmann-json3-dev libbenchmark-dev
  libvulkan-dev libvulkan-volk-dev libvulkan1 mesa-vulkan-drivers
  libgtest-dev libgmock-dev librapidcheck-dev python3-pytest
)
test_packages=(vulkan-validationlayers python3-numpy python3-pip git pkg-config dpkg-dev file
  python3-dev python3-setuptools python3-tqdm python3-requests python3-portalocker)

# Where it cannot install, it names the packages and carries on: they may have come some other way.
install_packages() {
  if ! command -v apt-get >/dev/null; then
    [ -f "$build/vknorm" ] || echo "vknorm needs your system's equivalents of these Debian packages: $*" >&2
    return 0
  fi
  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null) =~ (^|$'\n')installed ]] ||
      missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0

  echo "Installing with apt-get: ${missing[*]}" >&2
  [ "$(id -u)" -eq 0 ] || as_root=(sudo)
  local apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120)
  # One unreachable source fails the update, though the others may have every package.
  "${apt[@]}" update </dev/null >&2 || true
  "${apt[@]}" install -y --no-install-recommends "${missing[@]}" </dev/null >/dev/null ||
    echo "Could not install them. As root, run: apt-get install ${missing[*]}" >&2
}

# Arguments go to CMake.
configure() {
  if [ ! -f "$build/build.ninja" ] && [ ! -f "$build/Makefile" ]; then
    cmake -S "$root" --preset release "$@" >&2
  elif [ $# -gt 0 ]; then
    cmake -S "$root" -B "$build" "$@" >&2
  fi
}

build_targets() {
  cmake --build "$build" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$jobs}" --target "$@" </dev/null |
    sed -u '/^ninja: no work to do/d' >&2
}

set_up_and_build() {
  install_packages "${packages[@]}"
  configure
  build_targets "$@"
}

# shellcheck source=tools/ncnn.sh
source "$root/tools/ncnn.sh"
