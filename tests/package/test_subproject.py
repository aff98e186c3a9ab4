"""Adds the working tree to an ncnn program's build, without volk, with ncnn in each usual form."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest
from programs import HAS_NCNN, SOURCE, build, run
from toy_ncnn import headers

PLUGIN = "vknorm_ncnn.dir/Unity/unity_0_cxx.cxx"
NO_VOLK = ["VKNORM_VOLK_DIR=", "VKNORM_VULKAN_INCLUDE_DIR="]
OURS = f"add_subdirectory({SOURCE} vknorm)\n"
LINK = "target_link_libraries(app vknorm::ncnn)\n"

AS_SOURCE = """add_library(ncnn ../app.cpp)
target_include_directories(ncnn PUBLIC $<BUILD_INTERFACE:${CMAKE_SOURCE_DIR}/include>)
"""
IMPORT = (
    "add_library(ncnn STATIC IMPORTED)\nset_property(TARGET ncnn PROPERTY IMPORTED_LOCATION /libncnn.a)\n"
)
AS_PACKAGE = IMPORT + "target_include_directories(ncnn INTERFACE ${CMAKE_SOURCE_DIR}/include)\n"
# Each form's files, and the lines with which the program takes it. Its headers go in `include`.
FORMS = {
    "source": ({"ncnn/CMakeLists.txt": AS_SOURCE}, "add_subdirectory(ncnn)\n"),
    "package": (
        {"sdk/ncnnConfig.cmake": AS_PACKAGE},
        "find_package(ncnn REQUIRED PATHS sdk NO_DEFAULT_PATH)\n",
    ),
    "by hand": ({}, IMPORT + "include_directories(include)\n"),
}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def configure(folder, lines, *definitions, status=0):
    """CMake's output, on one line. It finds no ncnn outside `folder`."""
    start = """cmake_minimum_required(VERSION 3.10)
set(CMAKE_C_COMPILER_WORKS ON)
set(CMAKE_CXX_COMPILER_WORKS ON)
project(app CXX)
add_executable(app app.cpp)
"""
    write(folder, {"CMakeLists.txt": start + lines, "app.cpp": ""})
    definitions += (f"CMAKE_FIND_ROOT_PATH={folder}", "CMAKE_FIND_ROOT_PATH_MODE_PACKAGE=ONLY", *NO_VOLK)
    options = [f"-D{definition}" for definition in [*definitions, "CMAKE_EXPORT_COMPILE_COMMANDS=ON"]]
    done = subprocess.run(
        ["cmake", "-S", folder, "-B", folder / "build", *options], capture_output=True, text=True
    )
    assert done.returncode == status, done.stdout + done.stderr
    return " ".join((done.stdout + done.stderr).split())


def compile_command(build_folder, source):
    commands = json.loads((build_folder / "compile_commands.json").read_text())
    return next(entry["command"] for entry in commands if entry["file"].endswith(source))


def install_toy(folder, **options):
    config = IMPORT + "target_include_directories(ncnn INTERFACE ${CMAKE_CURRENT_LIST_DIR})\n"
    write(folder / "usr/lib/cmake/ncnn", headers(**options) | {"ncnnConfig.cmake": config})


@pytest.mark.skipif(not HAS_NCNN, reason="this build has no plugin")
def test_cxx11_program_needs_no_tools_and_stays_cxx11(tmp_path):
    write(tmp_path, {"include/volk.h": "#error there is no volk\n"})
    flags = f"CMAKE_CXX_FLAGS=-I{tmp_path}/include -Werror -pedantic-errors -ffast-math"
    build(SOURCE / "examples/cmake/ncnn", tmp_path, flags, *NO_VOLK, "CMAKE_EXPORT_COMPILE_COMMANDS=ON")
    assert "-1.34 -0.45 0.45 1.34" in run(tmp_path / "app")
    assert re.findall(r"-std=\S+", compile_command(tmp_path, "one_line.cpp")) == ["-std=gnu++11"]
    assert not re.search(
        "GLSLANG:FILEPATH|VKNORM_SPIRV|VKNORM_PYTHON:", (tmp_path / "CMakeCache.txt").read_text()
    )
    assert {path.name for path in tmp_path.rglob("libvknorm*")} == {"libvknorm_core.a", "libvknorm_ncnn.a"}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("ncnn_first", [True, False])
def test_plugin_takes_the_programs_ncnn_and_not_an_installed_one(tmp_path, form, ncnn_first):
    files, theirs = FORMS[form]
    write(tmp_path, files)
    write(tmp_path / "include", headers())
    install_toy(tmp_path)
    configure(tmp_path, theirs + OURS + LINK if ncnn_first else OURS + LINK + theirs)
    command = compile_command(tmp_path / "build", PLUGIN)
    assert f"{tmp_path}/include" in command
    assert f"{tmp_path}/usr" not in command


def test_plugin_finds_an_installed_ncnn_for_a_program_that_does_not(tmp_path):
    install_toy(tmp_path)
    configure(tmp_path, f"{OURS}if(TARGET vknorm::ncnn)\n{LINK}endif()\n")
    assert f"{tmp_path}/usr/lib/cmake/ncnn" in compile_command(tmp_path / "build", "app.cpp")


def test_plugin_finds_a_framework(tmp_path):
    write(tmp_path / "apple/ncnn.framework/Headers/ncnn", headers())
    configure(tmp_path, OURS + LINK, f"CMAKE_FRAMEWORK_PATH={tmp_path}/apple")
    for source in ["app.cpp", PLUGIN]:
        assert "ncnn.framework/Headers/ncnn" in compile_command(tmp_path / "build", source)


def test_programs_standard_and_fast_math_stay_its_own(tmp_path):
    install_toy(tmp_path)
    configure(tmp_path, "add_compile_options(-std=c++11 -ffast-math)\n" + OURS + LINK)
    command = compile_command(tmp_path / "build", PLUGIN)
    assert re.findall(r"-std=\S+", command) == ["-std=c++20"]
    assert re.findall(r"\S+fast-math", command)[-1] == "-fno-fast-math"


@pytest.mark.parametrize(
    ("options", "cause", "ncnn_first"),
    [
        ({"recent": False}, "is older than release 20260113.", True),
        ({"NCNN_STRING": 0}, "needs NCNN_STRING=ON.", True),
        ({"NCNN_VULKAN": 0}, "needs NCNN_VULKAN=ON.", False),
        (
            {"NCNN_SIMPLESTL": 1, "recent": False},
            "is older than release 20260113 and needs NCNN_SIMPLESTL=OFF.",
            False,
        ),
    ],
)
def test_unsuitable_ncnn_is_refused_with_its_cause(tmp_path, options, cause, ncnn_first):
    files, theirs = FORMS["source"]
    write(tmp_path, files)
    write(tmp_path / "include", headers(**options))
    install_toy(tmp_path)
    output = configure(tmp_path, (theirs + OURS if ncnn_first else OURS + theirs) + LINK, status=1)
    assert f"app links vknorm::ncnn, which cannot be built: the ncnn in {tmp_path}/include {cause}" in output


def test_missing_part_is_an_error_only_if_it_is_linked(tmp_path):
    output = configure(tmp_path, f"{OURS}if(TARGET vknorm::ncnn)\n{LINK}endif()\n")
    assert "the ncnn plugin is left out: CMake found no ncnn" in output
    assert "cannot be built: CMake found no ncnn" in configure(tmp_path, OURS + LINK, status=1)
    output = configure(tmp_path, OURS + "target_link_libraries(app vknorm::vknorm)", status=1)
    assert "cannot be built: it needs volk" in output


@pytest.mark.skipif(
    not os.environ["VKNORM_NCNN_SOURCE"], reason="this build has not downloaded ncnn's source"
)
def test_ncnns_real_source_is_judged_by_its_options(tmp_path):
    source = Path(os.environ["VKNORM_NCNN_SOURCE"])
    lines = f"{OURS}{LINK}add_subdirectory({source} ncnn)\n"
    lean = [f"NCNN_{name}=OFF" for name in ["AVX", "BUILD_TOOLS", "BUILD_EXAMPLES", "BUILD_BENCHMARK"]]
    output = configure(tmp_path, lines, "NCNN_STRING=OFF", *lean, status=1)
    assert f"the ncnn in {source}/src needs NCNN_VULKAN=ON and needs NCNN_STRING=ON." in output
    assert f"built with the ncnn in {source}/src" in configure(
        tmp_path, lines, "NCNN_STRING=ON", "NCNN_VULKAN=ON"
    )
