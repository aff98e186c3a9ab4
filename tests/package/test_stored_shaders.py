"""The compiled shaders that come with the source are those of its GLSL."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[2]


def check(root):
    """With no tools on the PATH, since the answer must not depend on them."""
    command = [sys.executable, root / "tools/compile_shaders.py", "--check"]
    return subprocess.run(command, capture_output=True, text=True, env={"PATH": ""})


@pytest.fixture
def copy(tmp_path):
    for folder in ["src/shaders", "tools/timing"]:
        shutil.copytree(SOURCE / folder, tmp_path / folder)
    shutil.copy(SOURCE / "tools/compile_shaders.py", tmp_path / "tools")
    return tmp_path


def test_they_are_current():
    done = check(SOURCE)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    "name",
    [
        "src/shaders/rows/norm.comp",
        "src/shaders/steps/activations.glsl",
        "src/shaders/constants.h",
        "tools/compile_shaders.py",
    ],
)
def test_any_change_makes_them_stale(copy, name):
    (copy / name).write_text((copy / name).read_text() + "\n")
    done = check(copy)
    assert done.returncode == 1
    assert "is stale. Run tools/compile_shaders.py" in done.stderr


def test_windows_line_endings_do_not(copy):
    for path in copy.rglob("*.*"):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert check(copy).stderr.replace(str(copy), str(SOURCE)) == check(SOURCE).stderr
