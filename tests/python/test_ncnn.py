"""vknorm.ncnn, and ncnn's own tests of its module."""

import ctypes
import io
import os
import shutil
import struct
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


def infer(net, first="x", last="y"):
    assert net.load_model(ncnn.DataReaderFromEmpty()) == 0
    with net.create_extractor() as extractor:
        extractor.input(first, ncnn.Mat(X).clone())
        status, y = extractor.extract(last)
    assert status == 0
    return np.array(y)


def binary_param():
    """An RMSNorm of blob 0, and a ReLU that gives blob 2."""
    end = -233
    words = [7767517, 3, 3, ncnn.layer_to_index("Input"), 0, 1, 0, end]
    words += [ncnn.layer_to_index("RMSNorm"), 1, 1, 0, 1, 0, 16, 2, 0, end]
    words += [ncnn.layer_to_index("ReLU"), 1, 1, 1, 2, end]
    return struct.pack(f"{len(words)}i", *words)


def test_every_loader_of_a_param_file_takes_the_plugins_options():
    loaders = [name for name in dir(ncnn.Net) if name.startswith("load_param")]
    assert loaders == ["load_param", "load_param_bin", "load_param_mem"]
    lines = "".join(getattr(ncnn.Net, name).__doc__ for name in loaders).splitlines()
    overloads = [line for line in lines if "(self:" in line]
    assert len(overloads) == 5 and all("keep:" in line for line in overloads)


# No Windows code page has all of this name's characters.
@pytest.mark.parametrize("spelling", [str, Path])
@pytest.mark.parametrize(
    "loader, content, blobs",
    [("load_param", PARAM.encode(), ("x", "y")), ("load_param_bin", binary_param(), (0, 2))],
    ids=["text", "binary"],
)
def test_loaders_of_paths_fuse(tmp_path, spelling, loader, content, blobs):
    path = tmp_path / "模型-modèle-نموذج.param"
    path.write_bytes(content)
    net = on_gpu()
    assert getattr(net, loader)(spelling(path)) == 0
    np.testing.assert_allclose(infer(net, *blobs), EXPECTED, atol=2e-3)
    assert "RMSNorm" in net.describe_fusions()


def test_a_reader_written_in_python_is_fused():
    class Reader(ncnn.DataReader):
        def __init__(self, content):
            super().__init__()
            self.stream = io.BytesIO(content)

        def read(self, capsule, size):
            signature = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
            address = signature(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, None)
            return self.stream.readinto((ctypes.c_char * size).from_address(address))

    net = on_gpu()
    assert net.load_param_bin(Reader(binary_param())) == 0
    np.testing.assert_allclose(infer(net, 0, 2), EXPECTED, atol=2e-3)
    assert "RMSNorm+ReLU" in net.describe_fusions()


def test_a_fused_net_has_one_more_layer_and_logs_nothing(capfd):
    net = on_gpu()
    ncnn.get_gpu_count()  # ncnn lists the GPUs as it opens them.
    capfd.readouterr()
    assert net.load_param_mem(PARAM) == 0
    assert capfd.readouterr() == ("", "")
    np.testing.assert_allclose(infer(net), EXPECTED, atol=2e-3)
    assert "[RMSNorm]" in net.describe_fusions()
    types = [line.split()[0] for line in PARAM.splitlines()[2:]]
    assert [layer.type for layer in net.layers()] == [*types, "vknorm"]
    assert len(net.blobs()) == 8


def test_a_blob_inside_a_fusion_can_be_extracted_and_fed():
    net = on_gpu()
    assert net.load_param_mem(PARAM) == 0
    np.testing.assert_allclose(infer(net, last="squares")[0, :8], X[0, :8] ** 2, rtol=1e-3)
    with net.create_extractor() as extractor:
        twos = np.full((4, 1), 2, np.float32)
        extractor.input("x", ncnn.Mat(X).clone())
        extractor.input("root", ncnn.Mat(twos).clone())
        np.testing.assert_array_equal(np.array(extractor.extract("y")[1]), X / 2)


def test_tiles_share_their_statistics():
    net = on_gpu()
    assert net.load_param_mem("7767517\n2 2\nInput in 0 1 x\nInstanceNorm norm 1 1 x y 0=4 2=0\n") == 0
    assert net.load_model(ncnn.DataReaderFromEmpty()) == 0
    image = X.reshape(4, 4, 4)
    statistics = ncnn.TileStatistics(net)
    assert statistics.apply(net.create_extractor()) == -1

    def run(tile, attach):
        with net.create_extractor() as extractor:
            assert attach(extractor) == 0
            pixels = tile.copy()
            extractor.input("x", ncnn.Mat(pixels).clone())
            return np.array(extractor.extract("y")[1])

    tiles = [image[:, :1], image[:, 1:]]
    for tile in tiles:
        run(tile, statistics.gather)
    expected = (image - image.mean((1, 2), keepdims=True)) / image.std((1, 2), keepdims=True)
    np.testing.assert_allclose(
        np.hstack([run(tile, statistics.apply) for tile in tiles]), expected, atol=2e-3
    )


@pytest.mark.parametrize("type_name", ["AddOne", "LayerNorm"])
def test_a_layer_written_in_python_runs_after_a_fusion(type_name):
    alive = []

    class AddOne(ncnn.Layer):
        def __init__(self):
            super().__init__()
            self.one_blob_only = True
            alive.append(self)

        def forward(self, bottom, top, opt):
            raised = np.array(bottom) + 1
            top.clone_from(ncnn.Mat(raised), opt.blob_allocator)
            return 0

    net = on_gpu()
    net.register_custom_layer(type_name, AddOne, alive.remove)
    assert net.load_param_mem(PARAM.replace("7 8", "8 9") + f"{type_name} own 1 1 y z\n") == 0
    np.testing.assert_allclose(infer(net, last="z"), EXPECTED + 1, atol=4e-3)
    net.clear()
    assert alive == []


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
        text = text.replace(r"ncnn\[opencv", r"vknorm\[opencv")
        path.write_text(
            text.replace("import ncnn.", "import vknorm.ncnn.").replace("from ncnn", "from vknorm.ncnn")
        )
    subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-rs", "-k", chosen, "tests"], cwd=tmp_path, check=True
    )
