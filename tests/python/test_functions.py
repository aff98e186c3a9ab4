"""vknorm.layer_norm and its siblings."""

import ast
import inspect
import os
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
import vknorm

X = np.random.default_rng(1).standard_normal((2, 4, 8), dtype=np.float32)
ROW, CHANNELS = np.linspace(1, 2, 8), np.linspace(1, 2, 4)


def centred(x, axes, eps=1e-5):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + eps)


def assert_close(got, expected, tolerance=1e-5):
    assert got.shape == expected.shape
    np.testing.assert_allclose(got, expected, tolerance, tolerance)


def test_each_function_with_its_positional_arguments():
    assert_close(vknorm.layer_norm(X, ROW, -ROW, 0.5), centred(X, -1, 0.5) * ROW - ROW)
    assert_close(vknorm.layer_norm(X, normalized_shape=(4, 8)), centred(X, (1, 2)))
    assert_close(vknorm.rms_norm(X, ROW, 0.5), X / np.sqrt((X**2).mean(-1, keepdims=True) + 0.5) * ROW)
    grouped = centred(X.reshape(2, 2, -1), -1).reshape(X.shape)
    assert_close(vknorm.group_norm(X, 2, CHANNELS), grouped * CHANNELS[:, None])
    assert_close(vknorm.instance_norm(X, None, CHANNELS), centred(X, -1) + CHANNELS[:, None])
    for dim in [1, -1]:
        assert_close(vknorm.l2_norm(X, dim), X / np.linalg.norm(X, axis=dim, keepdims=True))
    lengths = np.linalg.norm(X, axis=-1, keepdims=True)
    assert_close(vknorm.grn(X), X * lengths / lengths.mean(1, keepdims=True) + X)
    assert_close(vknorm.softmax(X, 1), np.exp(X) / np.exp(X).sum(1, keepdims=True))
    assert_close(vknorm.log_softmax(X, dim=0), X - np.log(np.exp(X).sum(0)))
    assert_close(vknorm.fwht(np.float32([1, 2, 3, 4]), 1), np.float32([10, -2, -4, 0]))


def test_steps_and_further_results():
    options = {"activation": "leaky_relu", "negative_slope": 0.5, "out_axes": (1, 0, 2)}
    y, total, mean = vknorm.layer_norm(X, residual=ROW, returns=("output", "sum", "mean"), **options)
    expected = centred(X + ROW, -1)
    assert_close(y, np.maximum(expected, expected / 2).transpose(1, 0, 2))
    assert_close(total, X + ROW)
    assert_close(mean, (X + ROW).mean(-1))
    assert_close(vknorm.layer_norm(X, eps=0, returns="rstd"), 1 / X.std(-1))
    assert_close(vknorm.layer_norm(X, residual=ROW, returns="sum"), X + ROW)
    steps, scales = vknorm.fwht(X, out_dtype=np.int8)
    assert steps.dtype == np.int8
    assert_close(steps * scales, vknorm.fwht(X), 0.02)


def test_arrays_of_any_layout_type_and_maker():
    class Foreign:
        def __dlpack__(self, **options):
            return X.__dlpack__(**options)

        def __dlpack_device__(self):
            return X.__dlpack_device__()

    expected = vknorm.layer_norm(X)
    for x in [Foreign(), np.asfortranarray(X), X.astype(">f8"), X.repeat(2, -1)[..., ::2], X.tolist()]:
        np.testing.assert_array_equal(vknorm.layer_norm(x), expected)
    assert vknorm.layer_norm(X.astype(np.float16)).dtype == np.float16
    assert vknorm.layer_norm(X[:0]).shape == (0, 4, 8)


@pytest.mark.parametrize(
    "function, keywords, message",
    [
        ("layer_norm", {"weight": CHANNELS}, "layernorm: weight has shape 4"),
        ("layer_norm", {"weight": [1, 2]}, "weight is of type int"),
        ("layer_norm", {"eps": "small"}, "eps cannot be 'small'"),
        ("layer_norm", {"activation": "swish"}, "not one of none, silu"),
        ("layer_norm", {"normalized_shape": 4}, "normalized_shape"),
        ("layer_norm", {"normalized_shape": X.shape[-1], "dim": 0}, "but dim is 0"),
        ("layer_norm", {"returns": "variance"}, "no result variance"),
        ("layer_norm", {"returns": ["output", "scale_out"]}, "int8"),
        ("layer_norm", {"groups": 2}, "groups does not apply"),
        ("layer_norm", {"device": 99}, "99"),
        ("group_norm", {}, "groups"),
        ("softmax", {"dim": 1, "axis": 1}, "two names"),
        ("softmax", {"weight": ROW}, "weight does not apply"),
        ("l2_norm", {"dim": 0}, "dim must be"),
    ],
)
def test_bad_input_is_a_value_error(function, keywords, message):
    with pytest.raises(ValueError, match=message):
        getattr(vknorm, function)(X, **keywords)


def test_no_driver_is_a_runtime_error():
    environment = os.environ | {"VK_ICD_FILENAMES": "none.json", "VK_DRIVER_FILES": "none.json"}
    script = "import vknorm; vknorm.softmax([1.0])"
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert "RuntimeError" in done.stderr and "Vulkan" in done.stderr


def test_other_threads_run_while_the_gpu_works():
    vknorm.layer_norm(X)
    calling, seen, go = [False], [], threading.Event()
    other = threading.Thread(target=lambda: (go.wait(), seen.append(calling[0])))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # Only a release lets the other thread in.
    try:
        other.start()
        go.set()
        calling[0] = True
        while not seen and len(calling) < 1000:
            calling.append(vknorm.layer_norm(X))
        calling[0] = False
    finally:
        sys.setswitchinterval(interval)
    other.join()
    assert seen == [True]


def test_stubs_have_every_function_and_keyword():
    stub = ast.parse(Path(vknorm.__file__).with_suffix(".pyi").read_text())
    functions = {node.name: node.args.args for node in stub.body if isinstance(node, ast.FunctionDef)}
    assert sorted(op for op, _ in vknorm._FUNCTIONS.values()) == sorted(vknorm._core.operators)
    assert list(functions) == vknorm.__all__
    for name, arguments in functions.items():
        assert [*(a.arg for a in arguments), "options"] == list(
            inspect.signature(getattr(vknorm, name)).parameters
        )
    names = {node.target.id for node in ast.walk(stub) if isinstance(node, ast.AnnAssign)} | {"eps"}
    assert {*vknorm._core.parameters, *vknorm._core.operands} <= names
