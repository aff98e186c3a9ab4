"""pip gives the package from a git URL and from the wheel of a folder. Both reuse the ncnn that is built."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[2]
SCRIPT = "import vknorm.ncnn.model_zoo; vknorm.ncnn.Net().describe_fusions(); print(vknorm.softmax([1., 1.]))"


@pytest.mark.parametrize("through_wheel", [False, True])
def test_pip_install(tmp_path, through_wheel):
    def run(*command):
        environment = os.environ | {
            "CMAKE_ARGS": f"-Dncnn_DIR={os.environ['ncnn_DIR']} -DCMAKE_UNITY_BUILD=ON"
        }
        return subprocess.run(
            command, cwd=tmp_path, env=environment, check=True, stdout=subprocess.PIPE
        ).stdout

    run(sys.executable, "-m", "venv", "venv")
    package = f"git+file://localhost{SOURCE}"
    if through_wheel:
        run("venv/bin/pip", "wheel", "--no-deps", SOURCE)
        (package,) = tmp_path.glob("vknorm-*.whl")
    run("venv/bin/pip", "install", f"vknorm @ {package.as_uri() if through_wheel else package}")
    assert b"[0.5 0.5]" in run("venv/bin/python", "-c", SCRIPT)
