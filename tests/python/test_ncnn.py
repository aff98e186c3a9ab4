"""vknorm.ncnn, and ncnn's own tests of its module."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import vknorm.ncnn as ncnn

# An RMSNorm as some converters spell it. Its squares overflow in fp16.
PARAM = """7767517
7 8
Input     in     0 1 x
Split     split  1 2 x a b
UnaryOp   square 1 1 a squares 0=4
Reduction mean   1 1 squares mean 0=3 1=0 -23303=1,-1 4=1 5=1
BinaryOp  eps    1 1 mean raised 0=0 1=1 2=0.000001
UnaryOp   root   1 1 raised root 0=5
BinaryOp  divide 2 1 b root y 0=3
"""
X = np.arange(64, dtype=np.float32).reshape(4, 16) * 20
EXPECTED = X / np.sqrt((X**2).mean(-1, keepdims=True))


def on_gpu():
    net = ncnn.Net()
    net.opt.use_vulkan_compute = True
    return net


def infer(net):
    assert net.load_model(ncnn.DataReaderFromEmpty()) == 0
    with net.create_extractor() as extractor:
        extractor.input("x", ncnn.Mat(X).clone())
        status, y = extractor.extract("y")
    assert status == 0
    return np.array(y)


@pytest.mark.parametrize("from_file", [False, True])
def test_load_param_is_the_plugins(tmp_path, from_file):
    (tmp_path / "net.param").write_text(PARAM)
    net = on_gpu()
    assert (net.load_param(str(tmp_path / "net.param")) if from_file else net.load_param_mem(PARAM)) == 0
    np.testing.assert_allclose(infer(net), EXPECTED, atol=2e-3)
    assert "[RMSNorm]" in net.describe_fusions()


@pytest.mark.parametrize("options", [{"keep": ["mean"]}, {"keep": [4]}, {"disable": ["[RMSNorm]"]}])
def test_options_leave_the_norm_to_ncnn(options):
    net = on_gpu()
    assert net.load_param_mem(PARAM, **options) == 0
    assert not np.allclose(infer(net), EXPECTED, atol=0.1)


def test_failures_return_what_ncnn_does(tmp_path, capfd):
    assert on_gpu().load_param(str(tmp_path / "absent.param")) == -1
    assert on_gpu().load_param_mem(PARAM, tuning_file=tmp_path / "absent.tuning") == -1
    assert "absent.tuning" in capfd.readouterr().err


def test_interpreter_exits_cleanly_with_nets_alive():
    script = """
import ctypes, test_ncnn, vknorm
nets = [test_ncnn.on_gpu() for _ in range(2)]
for net in nets:
    net.load_param_mem(test_ncnn.PARAM)
    test_ncnn.infer(net)
extractor = nets[0].create_extractor()
ctypes.pythonapi.Py_IncRef(ctypes.py_object(nets[1]))  # As a cycle in a library might keep it.
vknorm.softmax([1.0, 2.0])
"""
    subprocess.run([sys.executable, "-c", script], cwd=Path(__file__).parent, check=True)


def test_ncnns_own_tests_pass_with_their_imports_changed(tmp_path):
    shutil.copytree(Path(os.environ["NCNN_SOURCE"]) / "python/tests", tmp_path / "tests")
    chosen = "not extra_metadata and not python35"  # These are of ncnn's packaging.
    if ncnn.get_gpu_info(0).device_id() == 0:  # As lavapipe's is, which these take for a fault.
        chosen += " and not test_vulkan_device"
    for path in (tmp_path / "tests").glob("*.py"):
        text = path.read_text().replace("import ncnn\n", "import vknorm.ncnn as ncnn\n")
        path.write_text(
            text.replace("import ncnn.", "import vknorm.ncnn.").replace("from ncnn", "from vknorm.ncnn")
        )
    subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-rs", "-k", chosen, "tests"], cwd=tmp_path, check=True
    )
