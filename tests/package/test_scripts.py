"""How tools/test and tools/run get ncnn: the real scripts, CMake and pip, on a toy project and a toy ncnn."""

import hashlib
import io
import os
import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
from toy_ncnn import headers

SOURCE = Path(__file__).resolve().parents[2]
SCRIPT = (SOURCE / "tools/ncnn.sh").read_text()
VERSION = "1.0." + re.findall(r"ncnn_release=(\d+)", SCRIPT)[0]

PROJECT = """cmake_minimum_required(VERSION 3.21)
project(toy CXX)
include(cmake/leave_out.cmake)
include(cmake/ncnn/find.cmake)
enable_testing()
add_custom_target(vknorm_installable COMMAND cp ${PROJECT_SOURCE_DIR}/program vknorm)
add_custom_target(perf_layernorm)
add_test(NAME library COMMAND true)
if(VKNORM_NCNN_SUITS)
  add_custom_target(vknorm-ncnn-compare COMMAND install -D ${PROJECT_SOURCE_DIR}/program bin/compare
                    COMMAND ln -sf bin/compare vknorm-ncnn-compare)
  add_test(NAME plugin_with_${NCNN_VERSION} COMMAND true)
endif()
"""

PLUGIN = """add_library(vknorm_ncnn EXCLUDE_FROM_ALL CMakeLists.txt)
set_target_properties(vknorm_ncnn PROPERTIES LINKER_LANGUAGE CXX)
"""

# Hides an ncnn that the real machine may have.
TOOLCHAIN = """set(CMAKE_FIND_ROOT_PATH ${CMAKE_CURRENT_LIST_DIR}/system)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
set(CMAKE_CXX_COMPILER_FORCED ON)
"""

NCNN_CONFIG = """set(NCNN_VERSION %s)
add_library(ncnn INTERFACE IMPORTED)
target_include_directories(ncnn INTERFACE ${CMAKE_CURRENT_LIST_DIR})
"""

NCNN_SOURCE = {
    "CMakeLists.txt": """cmake_minimum_required(VERSION 3.21)
project(ncnn NONE)
add_custom_target(count ALL COMMAND sh -c "echo built >>$ENV{VKNORM_CACHE}/builds && sleep 1" VERBATIM)
install(FILES ncnnConfig.cmake net.h ncnn_export.h option.h platform.h DESTINATION lib/cmake/ncnn)
""",
    "ncnnConfig.cmake": NCNN_CONFIG % "cached",
    **headers(),
    # What pip needs of a source package, without setuptools.
    "pyproject.toml": '[build-system]\nrequires = []\nbuild-backend = "toy"\nbackend-path = ["."]\n',
    "toy.py": """import os
def prepare_metadata_for_build_wheel(folder, config_settings=None):
    os.mkdir(folder + "/ncnn.dist-info")
    with open(folder + "/ncnn.dist-info/METADATA", "w") as file:
        file.write("Metadata-Version: 2.1\\nName: ncnn\\nVersion: 1.0.29991231\\n")
    return "ncnn.dist-info"
""",
}


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


class Machine:
    """Has no ncnn, no network, and every Debian package."""

    def __init__(self, folder):
        self.folder, self.cache = folder, folder / "cache"
        self.archive = folder / f"ncnn-{VERSION}.tar.gz"
        with tarfile.open(self.archive, "w:gz") as archive:
            for name, text in NCNN_SOURCE.items():
                entry = tarfile.TarInfo(f"ncnn-{VERSION}/{name}")
                entry.size = len(text)
                archive.addfile(entry, io.BytesIO(text.encode()))
        self.sha256 = hashlib.sha256(self.archive.read_bytes()).hexdigest()
        write(folder / "bin/dpkg-query", "#!/bin/sh\necho installed\n")
        write(folder / "bin/python3", f'#!/bin/sh\nexec {sys.executable} "$@"\n')
        write(folder / "toolchain.cmake", TOOLCHAIN)
        self.environment = os.environ | {
            "PATH": f"{folder}/bin:{os.environ['PATH']}",
            "CMAKE_TOOLCHAIN_FILE": str(folder / "toolchain.cmake"),
            "VKNORM_CACHE": str(self.cache),
            "PIP_NO_INDEX": "1",
            "PIP_FIND_LINKS": str(folder),
        }

    def checkout(self, name="checkout"):
        root = self.folder / name
        shutil.copytree(SOURCE / "cmake/ncnn", root / "cmake/ncnn")
        shutil.copy(SOURCE / "cmake/leave_out.cmake", root / "cmake")
        shutil.copy(SOURCE / "CMakePresets.json", root)
        write(root / "src/ncnn/CMakeLists.txt", PLUGIN)
        for script in ["run", "test", "setup.sh"]:
            write(root / "tools" / script, (SOURCE / "tools" / script).read_text())
        write(root / "tools/ncnn.sh", re.sub(r"(?<=ncnn_sha256=)\w+", self.sha256, SCRIPT, count=1))
        write(root / "CMakeLists.txt", PROJECT)
        write(root / "program", '#!/bin/sh\necho "${0##*/} in $PWD: $*"\n')
        return root / "tools"

    def install_ncnn(self, **options):
        write(self.folder / "system/usr/lib/cmake/ncnn/ncnnConfig.cmake", NCNN_CONFIG % "installed")
        for name, text in headers(**options).items():
            write(self.folder / "system/usr/lib/cmake/ncnn" / name, text)

    def start(self, *command):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(command, cwd=self.folder, env=self.environment, text=True, **pipes)

    def run(self, *command, status=0):
        """Standard output, or standard error if it is meant to fail."""
        process = self.start(*command)
        output, errors = process.communicate()
        assert process.returncode == status, output + errors
        return errors if status else output

    def builds(self):
        return sum(path.read_text().count("built") for path in self.cache.glob("builds"))


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def test_sample_and_no_ncnn_leave_ncnn_alone_and_a_model_gets_it(machine):
    tools = machine.checkout()
    assert "run layernorm samples/gpt2/hidden.npy" in machine.run(tools / "run")
    report = machine.run(tools / "test", "-R", ".", "--no-ncnn")
    assert "plugin was NOT tested" in report
    assert "plugin_with" not in report
    assert "no file m.param" in machine.run(tools / "run", "m.param", status=2)
    assert not machine.cache.exists()

    write(machine.folder / "m.param", "")
    report = machine.run(tools / "run", "m.param", "m.bin", "--shape", "8")
    assert report == f"vknorm-ncnn-compare in {machine.folder}: m.param m.bin --shape 8\n"


def test_ncnn_is_built_once_and_again_if_the_cache_is_deleted(machine):
    checkouts = [machine.checkout(name) for name in ["one", "two"]]
    for process in [machine.start(tools / "test") for tools in checkouts]:
        output, errors = process.communicate()
        assert process.returncode == 0, errors
        assert "plugin_with_cached" in output
        assert "NOT tested" not in output
    assert machine.builds() == 1

    shutil.rmtree(machine.cache)
    assert "vknorm in" in machine.run(checkouts[0] / "run", "devices")
    assert machine.builds() == 0
    assert "plugin_with_cached" in machine.run(checkouts[1] / "test")
    assert machine.builds() == 1


def test_installed_ncnn_comes_first_once_it_suits(machine):
    tools = machine.checkout()
    machine.install_ncnn(NCNN_VULKAN=0)
    assert "plugin_with_cached" in machine.run(tools / "test")
    machine.install_ncnn()
    assert "plugin_with_installed" in machine.run(tools / "test")
    shutil.rmtree(machine.cache)
    assert "plugin_with_installed" in machine.run(tools / "test")
    assert not machine.cache.exists()


def test_wrong_or_missing_download_is_an_error(machine):
    tools = machine.checkout()
    machine.archive.write_bytes(machine.archive.read_bytes() + b"\0")
    assert "DO NOT MATCH THE HASHES" in machine.run(tools / "test", status=1)
    machine.archive.unlink()
    errors = machine.run(tools / "test", status=1)
    assert f"could not download ncnn-{VERSION}" in errors
    assert "--no-ncnn" in errors
    assert machine.builds() == 0


def test_each_release_and_instruction_set_has_a_prefix_of_its_own(machine):
    tools = machine.checkout()

    def select(release, before="", status=0):
        script = (
            f'source {tools}/setup.sh; {before} select_ncnn {release} && echo "$ncnn_sha256 $ncnn_prefix"'
        )
        return machine.run("bash", "-c", script, status=status)

    old, new = select("20260114").split(), select("20260526").split()
    assert old[0] != new[0]
    assert "/ncnn-20260114-" in old[1]
    assert "/ncnn-20260526-" in new[1]
    assert select("20260114", "ncnn_host_options=();") != select("20260114", "ncnn_host_options=(-DAVX2=ON);")
    assert "no SHA-256 for ncnn 20200101" in select("20200101", status=2)
