"""What only an installed wheel of tools/wheel has: its files, its requirements and its instruction sets."""

import importlib
import importlib.metadata
import re
import subprocess
import sys

import pytest

# A convolution, an InnerProduct and a softmax on the CPU, then a cast through f16.
ON_THE_CPU = '''
import array, vknorm.ncnn as ncnn
net = ncnn.Net()
net.load_param_mem("""7767517
6 6
Input        in    0 1 x
Convolution  conv  1 1 x a 0=16 1=3 4=1 6=2304
InnerProduct dense 1 1 a b 0=8 2=8192
Softmax      soft  1 1 b c
Cast         half  1 1 c d 0=1 1=2
Cast         full  1 1 d y 0=2 1=1
""")
net.load_model_mem(bytes(4) + array.array("f", [1] * 2304).tobytes() + bytes(4 + 4 * 8192))
x = ncnn.Mat(8, 8, 16)
x.fill(1.0)
extractor = net.create_extractor()
extractor.input("x", x)
print(int(ncnn.cpu_support_x86_avx2() != 0), extractor.extract("a")[1][9], extractor.extract("y")[1][0])
'''


def test_it_carries_the_notices():
    files = {file.name: file for file in importlib.metadata.files("vknorm")}
    assert {"LICENSE", "LICENSE.txt", "LICENSE-pybind11.txt", "LICENSE-gcc.txt"} <= set(files)
    assert "GNU GENERAL PUBLIC LICENSE" in files["LICENSE-glslang.txt"].read_text("utf-8")
    notice = files["NOTICE"].read_text("utf-8")
    assert all(name in notice for name in ["volk", "ncnn", "glslang", "pybind11", "libgomp"])
    # Any other library that auditwheel copied in would need a notice too.
    assert sorted(re.split("[.-]", name)[0] for name in files if ".so" in name) == [
        "_core",
        "libgomp",
        "ncnn",
    ]


def test_its_modules_look_for_libraries_only_inside_it():
    modules = [file.locate() for file in importlib.metadata.files("vknorm") if file.suffix == ".so"]
    listing = subprocess.check_output(["readelf", "--dynamic", *modules], text=True)
    assert re.findall(r"Library r\w*path: \[(.*)\]", listing) == ["$ORIGIN/../../vknorm.libs"]


def test_its_requirements_suffice_for_ncnns_scripts():
    assert importlib.import_module("vknorm.ncnn.utils").check_sha1
    assert "squeezenet" in importlib.import_module("vknorm.ncnn.model_zoo").get_model_list()


# Nehalem has no AVX, and Sandy Bridge has AVX alone. NumPy needs Nehalem.
@pytest.mark.parametrize("cpu, has_avx2", [("Nehalem", 0), ("SandyBridge", 0), ("Haswell", 1)])
def test_it_runs_on_older_processors(cpu, has_avx2):
    command = ["qemu-x86_64", "-cpu", cpu, sys.executable, "-c", ON_THE_CPU]
    avx2, convolved, share = subprocess.check_output(command, text=True).split()
    assert (int(avx2), float(convolved), float(share)) == (has_avx2, pytest.approx(144, rel=1e-3), 0.125)
