name: Build ncnn
description: Builds the release that tools/ncnn.sh names, with its options, and sets NCNN_DIR for CMake's ncnn_DIR.
inputs:
  folder:
    description: Where it is installed, within $RUNNER_TEMP/ncnn
    default: host
  arguments:
    description: More of them for CMake
    default: ""
runs:
  using: composite
  steps:
    - shell: bash
      env:
        FOLDER: ${{ inputs.folder }}
        ARGUMENTS: ${{ inputs.arguments }}
      run: |
        source tools/ncnn.sh
        prefix=${RUNNER_TEMP//\\//}/ncnn/$FOLDER
        mkdir build-ncnn
        download_ncnn build-ncnn
        cmake -S "build-ncnn/$ncnn_name" -B build-ncnn/build "${ncnn_options[@]}" $ARGUMENTS -DCMAKE_INSTALL_PREFIX="$prefix"
        cmake --build build-ncnn/build --config Release --target install
        echo "NCNN_DIR=$prefix/lib/cmake/ncnn" >>"$GITHUB_ENV"
