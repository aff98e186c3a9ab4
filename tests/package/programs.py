"""What the packaging tests share. CTest sets the environment variables."""

import os
import subprocess
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ["VKNORM_BUILD"])
HAS_NCNN = os.environ["VKNORM_HAS_NCNN"] == "1"
NORMALIZED = "-1.342 -0.447 0.447 1.342"


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def build(source, folder, *definitions):
    if not HAS_NCNN:
        definitions += ("CMAKE_DISABLE_FIND_PACKAGE_ncnn=ON",)
    run("cmake", "-S", source, "-B", folder, *(f"-D{definition}" for definition in definitions))
    run("cmake", "--build", folder)
