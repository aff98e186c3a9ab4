# The compilers that only Windows and macOS machines or the NDK have, and the wheels. docs/platforms.md says what
# else has been tried.
name: platforms

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  CMAKE_BUILD_PARALLEL_LEVEL: 4

jobs:
  msvc:
    runs-on: windows-2022
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: {python-version: "3.12"}
      - uses: jakoch/install-vulkan-sdk-action@v1
        with: {install_runtime: true, install_lavapipe: true, lavapipe_destination: 'C:\lavapipe'}
      - name: Get the dependencies
        run: |
          pip install pytest numpy
          vcpkg install --triplet x64-windows-static-md cli11 gtest nlohmann-json volk
          cp "$VULKAN_SDK/runtime/x64/vulkan-1.dll" "$RUNNER_TEMP"
          echo "$RUNNER_TEMP" >>"$GITHUB_PATH"
      # The loader ignores VK_DRIVER_FILES in a process with an administrator's rights, as these have.
      - name: Register lavapipe
        shell: pwsh
        run: |
          $driver = (Get-ChildItem C:\lavapipe -Recurse -Filter lvp_icd.x86_64.json).FullName
          reg add HKLM\SOFTWARE\Khronos\Vulkan\Drivers /v $driver /t REG_DWORD /d 0 /f
      - uses: ./.github/actions/ncnn
      - name: Build
        run: |
          cmake -B build -Dncnn_DIR="$NCNN_DIR" -DVKNORM_BUILD_BENCHMARKS=OFF \
            -DCMAKE_PREFIX_PATH="$VCPKG_INSTALLATION_ROOT/installed/x64-windows-static-md"
          cmake --build build --config Release --target vknorm-ncnn-compare
          cmake --build build --config Release
      - run: ctest --test-dir build --build-config Release --output-on-failure --no-tests=error

  xcode:
    runs-on: macos-15
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: {python-version: "3.12"}
      - name: Get the dependencies
        run: |
          pip install pytest numpy
          brew install cli11 glslang googletest molten-vk nlohmann-json spirv-tools vulkan-headers vulkan-loader vulkan-volk
      - uses: ./.github/actions/ncnn
      - name: Build
        run: |
          cmake -B build -G Xcode -Dncnn_DIR="$NCNN_DIR" -DVKNORM_BUILD_BENCHMARKS=OFF
          cmake --build build --config Release --target vknorm-ncnn-compare
          cmake --build build --config Release
      - name: Test, on MoltenVK
        run: |
          DYLD_FALLBACK_LIBRARY_PATH="$(brew --prefix)/lib" \
            ctest --test-dir build --build-config Release --output-on-failure --no-tests=error

  ndk:
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        include:
          - {abi: arm64-v8a, triplet: arm64-android}
          - {abi: armeabi-v7a, triplet: arm-neon-android}
          - {abi: x86_64, triplet: x64-android}
    env:
      ABI: ${{ matrix.abi }}
      TRIPLET: ${{ matrix.triplet }}
    steps:
      - uses: actions/checkout@v4
      - name: Get the dependencies
        run: |
          sudo apt-get update
          sudo apt-get install --yes libvulkan-dev libvulkan-volk-dev ninja-build
          vcpkg install --triplet "$TRIPLET" cli11 nlohmann-json
          {
            echo "VKNORM_ANDROID_PACKAGES=$VCPKG_INSTALLATION_ROOT/installed/$TRIPLET"
            echo "CMAKE_TOOLCHAIN_FILE=$ANDROID_NDK_HOME/build/cmake/android.toolchain.cmake"
          } >>"$GITHUB_ENV"
      - uses: ./.github/actions/ncnn
        with:
          folder: ${{ matrix.abi }}
          arguments: -DANDROID_ABI=${{ matrix.abi }} -DANDROID_PLATFORM=android-21
      - name: Build the example app's library, and the programs
        run: |
          cmake -S examples/android -B build-app -DANDROID_ABI="$ABI" -DANDROID_PLATFORM=android-21 \
            -DCMAKE_BUILD_TYPE=Release -DNCNN_PACKAGE="$RUNNER_TEMP/ncnn"
          cmake --build build-app
          cmake --preset android -DANDROID_ABI="$ABI" -Dncnn_DIR="$NCNN_DIR"
          cmake --build --preset android --target vknorm_command vknorm-ncnn-compare
      - name: Let the emulator use KVM
        if: matrix.abi == 'x86_64'
        run: sudo chmod a+rw /dev/kvm
      - name: Test, in the emulator
        if: matrix.abi == 'x86_64'
        uses: reactivecircus/android-emulator-runner@v2
        with:
          api-level: 34
          arch: x86_64
          script: |
            adb push build-android/vknorm build-android/vknorm-ncnn-compare examples/ncnn/model.param /data/local/tmp/
            adb shell /data/local/tmp/vknorm check
            adb shell /data/local/tmp/vknorm-ncnn-compare /data/local/tmp/model.param --shape 77x768

  wheels:
    runs-on: ${{ matrix.os }}
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, windows-2022, macos-15]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: {python-version: "3.12"}
      - if: runner.os == 'Linux'
        uses: mamba-org/setup-micromamba@v2
      - if: runner.os == 'Linux'
        run: tools/wheel
      # The Python package has the standalone library in it, which needs volk and the Vulkan headers.
      - if: runner.os == 'Windows'
        run: |
          vcpkg install --triplet x64-windows-static-md volk
          echo "CMAKE_PREFIX_PATH=$VCPKG_INSTALLATION_ROOT/installed/x64-windows-static-md" >>"$GITHUB_ENV"
      - if: runner.os == 'macOS'
        run: brew install vulkan-headers vulkan-volk
      - if: runner.os != 'Linux'
        run: |
          pip wheel --no-deps --wheel-dir dist .
          pip install dist/*.whl
          cd "$RUNNER_TEMP" && python -c "import vknorm.ncnn"
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.os }}
          path: dist/*.whl
          if-no-files-found: error
