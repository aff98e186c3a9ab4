"""Runs the vknorm-ncnn-compare that the environment variable VKNORM_NCNN_COMPARE names.

VKNORM_EMULATOR may name a program that runs it, such as wine.
"""

import csv
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

PROGRAM = os.path.abspath(os.environ["VKNORM_NCNN_COMPARE"])
COMMAND = [*os.environ.get("VKNORM_EMULATOR", "").split(), PROGRAM]
on_linux = pytest.mark.skipif(
    sys.platform != "linux" or PROGRAM.endswith(".exe"), reason="needs /proc and /dev/full"
)

PARAM = """7767517
5 5
Input x 0 1 x
Input r 0 1 r
BinaryOp add 2 1 x r s
RMSNorm norm 1 1 s n 0=8 1=1e-5
ReLU relu 1 1 n y
"""


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x, r, weight = np.split(np.random.default_rng(1).standard_normal((7, 8)), [3, 6])
    Path("m.param").write_text(PARAM)
    weight.astype("<f4").tofile("m.bin")
    np.save("x.npy", x)
    np.save("r.npy", r)
    total = x + r
    np.save("y.npy", np.maximum(total / np.sqrt(np.mean(total**2, -1, keepdims=True) + 1e-5) * weight, 0))


def compare(line, status=0):
    done = subprocess.run([*COMMAND, *line.split()], capture_output=True, text=True, timeout=300)
    assert done.returncode == status, done.stderr
    return done


def figures(line):
    report = compare(f"{line} --runs 1 --csv out.csv").stdout
    with open("out.csv", newline="") as file:
        return report, {row["variant"]: row for row in csv.DictReader(file)}


def table(line, status=0):
    report = compare(f"{line} --runs 1 --csv out.csv", status).stdout
    with open("out.csv", newline="") as file:
        return report, list(csv.DictReader(file))


def write_graph(name, *layers):
    """Each layer is its line of a .param file."""
    blobs = sum(int(layer.split()[3]) for layer in layers)
    Path(name).write_text("\n".join(["7767517", f"{len(layers)} {blobs}", *layers, ""]))


def test_three_columns_are_measured_against_the_cpu_and_the_expected_output():
    report, rows = figures("m.param m.bin --input r=r.npy --input x.npy --expect y.npy --dtype f32")
    assert "1 RMSNorm" in report
    assert "1 Add+RMSNorm+ReLU" in report
    assert list(rows) == ["stock", "plugin", "fused"]
    for row in rows.values():
        assert float(row["ms"]) > 0
        assert float(row["max_error"]) < 1e-5
        assert float(row["max_error_expected"]) < 1e-5


def test_dispatches_and_layers_on_the_cpu_are_counted_and_what_was_left_is_explained():
    Path("m.param").write_text(
        "7767517\n6 6\nInput x 0 1 x\nSoftmax s 1 1 x a 0=1 1=1\nExpandDims e 1 1 a b -23303=1,1\n"
        "MVN n 1 1 b c 0=1\nReLU r 1 1 c d\nMVN centre 1 1 d y\n"
    )
    report, rows = figures("m.param --shape 4x8 --dtype f32")
    assert "left MVN centre: it only removes the mean" in report
    assert "On the CPU, stock: 1 ExpandDims, 2 MVN" in report
    assert [int(row["cpu_layers"]) for row in rows.values()] == [3, 3, 1]
    assert int(rows["fused"]["dispatches"]) == 3  # Two calls, and the unpacking for the CPU.
    assert int(rows["stock"]["dispatches"]) > 5
    assert float(rows["fused"]["gpu_ms"]) > 0
    assert (
        "left Softmax s: it is turned off" in compare("m.param --shape 4x8 --runs 1 --disable Softmax").stdout
    )


def test_token_ids_are_integers_whatever_their_file_holds():
    Path("m.param").write_text(
        "7767517\n3 3\nInput x 0 1 x\nEmbed e 1 1 x a 0=4 1=300 3=1200\nRMSNorm n 1 1 a y 1=0.0 2=0\n"
    )
    table = np.random.default_rng(2).standard_normal((300, 4))
    np.append(0, table).astype("<f4").tofile("m.bin")
    ids = np.array([299, 0, 7])
    np.save("y.npy", table[ids] / np.sqrt(np.mean(table[ids] ** 2, -1, keepdims=True)))
    for dtype in ("<i8", "<i4", ">u2", "<f4"):
        np.save("ids.npy", ids.astype(dtype))
        _, rows = figures("m.param m.bin --input ids.npy --expect y.npy --dtype f32")
        assert float(rows["fused"]["max_error_expected"]) < 1e-5
    for wrong in (ids + 0.5, -ids, ids + 2**24):
        np.save("ids.npy", wrong)
        assert "takes this input as token ids" in compare("m.param --input ids.npy", status=2).stderr


def test_overflow_is_traced_to_its_layer_and_cured_by_bf16():
    # The sum overflows in the call that normalizes it. That call's own result is right, and the mask's
    # -infinity is harmless, so neither may get the blame.
    write_graph(
        "m.param",
        "Input mask 0 1 mask",
        "Input x 0 1 x",
        "Input r 0 1 r",
        "UnaryOp negate 1 1 mask m 0=1",
        "Padding pad 1 1 m bias 3=1",
        "BinaryOp residual 2 1 x r s",
        "Split copies 1 2 s s0 s1",
        "RMSNorm first 1 1 s0 n 0=8 2=0",
        "Gemm heavy 1 1 n g 3=1 5=1 6=1 8=8 9=8 10=-1",
        "BinaryOp again 2 1 g s1 t",
        "RMSNorm second 1 1 t u 0=8 2=0",
        "BinaryOp masked 2 1 u bias scores",
        "Softmax softmax 1 1 scores y 0=1 1=1",
    )
    np.save("mask.npy", np.eye(3, 7) * 1e9)
    np.save("x.npy", np.linspace(-30000, 50000, 24).reshape(3, 8))
    report = compare("m.param --input mask.npy --input x.npy --input x.npy --runs 1", status=3).stdout
    assert (
        "Stock ncnn's is wrong too.\nIt starts at BinaryOp residual, in the fusion Add+Split+RMSNorm"
        in report
    )
    assert re.search("in fp32 +24 values from -60000 to 100000; f16 ends at 65504", report)
    assert re.search("on the GPU +24 values .*, 5 infinite", report)
    assert "Tried fp16 arithmetic off" in report
    assert re.search(r"The cure is bf16, .* takes \S+ ms and not \S+", report)
    assert "net.opt.use_bf16_packed = net.opt.use_bf16_storage = true;" in report


@pytest.mark.parametrize(
    ("layer", "x", "cure"),
    [
        # A mean whose sum passes 65504 on the way.
        ("Pooling it 1 1 x y 0=1 1=4", np.full((1, 4, 4), 20000.0), "fp16 arithmetic off"),
        # 16 bits of either kind cannot tell these numbers apart.
        ("UnaryOp it 1 1 x y 0=9", 5000 + np.arange(8) / 3, "f32"),
    ],
)
def test_cheapest_cure_that_works_is_named(layer, x, cure):
    write_graph("m.param", "Input x 0 1 x", layer)
    np.save("x.npy", x)
    report = compare("m.param --input x.npy --runs 1", status=3).stdout
    assert f"It starts at {layer.split()[0]} it:" in report
    assert f"The cure is {cure}, " in report


def test_plugin_is_blamed_where_stock_is_right_and_the_cure_is_what_to_disable():
    # The two additions give 0.9999. As one call they are rounded once, to 1. Stock rounds twice, to 0.8.
    write_graph(
        "m.param",
        "Input x 0 1 x",
        "BinaryOp up 1 1 x a 1=1 2=1000.2",
        "BinaryOp down 1 1 a b 1=1 2=-999.2001",
        "UnaryOp floor 1 1 b y 0=2",
    )
    np.save("x.npy", np.arange(4.0))
    line = "m.param --input x.npy --no-fp16-arithmetic --runs 1"
    report = compare(line, status=3).stdout
    assert "vknorm is the cause, since stock ncnn's result is right.\nIt starts at UnaryOp floor" in report
    assert "Tried disable UnaryOp" in report
    assert 'options.disable = {"BinaryOp"};' in report
    assert "wrong" not in compare(f"{line} --disable BinaryOp").stdout


def test_fault_of_stock_alone_is_named_but_is_no_wrong_result():
    write_graph("m.param", "Input x 0 1 x", "UnaryOp square 1 1 x a 0=4", "UnaryOp root 1 1 a y 0=5")
    np.save("x.npy", np.full(8, 300.0))
    report = compare("m.param --input x.npy --runs 1").stdout
    assert "With vknorm the result is right. Stock ncnn's is wrong" in report
    assert "It starts at UnaryOp square" in report


def test_result_that_is_wrong_in_fp32_is_not_blamed_on_16_bits():
    np.save("y.npy", np.load("y.npy")[::-1])
    report = compare("m.param m.bin --input x.npy --input r.npy --expect y.npy --runs 1", status=3).stdout
    assert "but the conversion" in report
    assert "cure" not in report
    write_graph("m.param", "Input x 0 1 x", "UnaryOp root 1 1 x a 0=5", "UnaryOp negate 1 1 a y 0=1")
    report = compare("m.param --input x.npy --runs 1", status=3).stdout
    assert "the cause is in the model or its inputs.\nIt starts at UnaryOp root" in report


def test_model_with_a_layer_of_its_own_has_its_fusions_listed():
    Path("m.param").write_text(PARAM.replace("5 5", "6 6") + "Focus own 1 1 y z 0=2\n")
    report = compare("m.param", status=2).stdout
    assert "1 Add+RMSNorm+ReLU" in report
    assert "only its own program has the code of these layers: Focus" in report


def test_fp16_is_the_default_and_takes_values_whose_squares_overflow():
    np.save("large.npy", np.full((3, 8), 300.0))
    _, rows = figures("m.param --input large.npy --shape 3x8")
    assert float(rows["plugin"]["relative_error"]) < 2e-3
    assert 1e-5 < float(rows["fused"]["relative_error"]) < 2e-3


def test_random_weights_follow_the_seed():
    Path("m.param").write_text("7767517\n2 2\nInput x 0 1 x\nFWHT h 1 1 x y 4=8\n")
    errors = [figures(f"m.param --shape 3x8 --seed {seed}")[1]["plugin"]["max_error"] for seed in (1, 1, 2)]
    assert errors[0] == errors[1] != errors[2]


def test_list_gives_each_model_its_row_whatever_becomes_of_the_others():
    Path("zoo").mkdir()
    for name in ("m.param", "m.bin", "x.npy"):
        Path(name).rename(f"zoo/{name}")
    write_graph(
        "zoo/ids.param", "Input x 0 1 x", "Embed e 1 1 x a 0=4 1=300 3=1200", "Softmax s 1 1 a y 0=1 1=1"
    )
    write_graph("zoo/crash.param", "Input x 0 1 x", "Convolution c 1 1 x y 0=8 1=3 6=216")
    # Only a child process can die without the others.
    crash = [] if PROGRAM.endswith(".exe") else ["4096x32x32,,crash"]
    lines = ["inputs,note,model", 'x=x.npy r=3x8,"a, b",m', *crash, "8,,absent", ",,", " x!=5 ,,ids.param"]
    Path("zoo/list.csv").write_text("\r\n".join(lines), encoding="utf-8-sig")
    report, rows = table("zoo/list.csv --jobs 3 --dtype f32 --start-up", status=1)
    assert [row["model"] for row in rows] == ["m", "ids"]
    assert "absent failed: ncnn cannot load" in report
    assert not crash or "crash failed: the run 'on the CPU' died" in report
    for row in rows:
        assert float(row["gain"]) == pytest.approx(float(row["stock_ms"]) / float(row["ms"]), rel=1e-4)
        assert float(row["error"]) < 1e-5
        assert float(row["start_ms"]) > 0
    assert (int(rows[0]["stock_dispatches"]) > 1, rows[0]["dispatches"]) == (True, "1")
    summary = re.search(r"on the GPU: median (\S+), from (\S+) to (\S+)", report).groups()
    low, high = sorted(float(row["stock_gpu_ms"]) / float(row["gpu_ms"]) for row in rows)
    assert [float(figure) for figure in summary] == pytest.approx([(low + high) / 2, low, high], abs=0.006)


def test_decoder_attends_to_the_same_cached_tokens_in_every_inference():
    write_graph(
        "m.param",
        "Input x 0 1 x",
        "Input kv_cache 0 2 past_k past_v",
        "Split copies 1 3 x q k v",
        "SDPA attention 5 3 q k v past_k past_v y new_k new_v 7=1",
    )
    x, past = np.split(np.random.default_rng(3).standard_normal((4, 6, 8)), [1], axis=1)
    tokens = np.concatenate([past, x], axis=1)
    weights = np.exp(x @ tokens.transpose(0, 2, 1) / np.sqrt(8))
    for name, values in {
        "x": x,
        "past": past,
        "y": weights / weights.sum(-1, keepdims=True) @ tokens,
    }.items():
        np.save(name, values)
    _, rows = figures("m.param --input x.npy --input kv_cache=past.npy --expect y.npy --dtype f32")
    for row in rows.values():
        assert max(float(row["max_error"]), float(row["max_error_expected"])) < 1e-5
    done = compare("m.param --input x.npy --shape kv_cache=2x5x8 --no-reference", status=1)
    assert "KV cache must be 4xTOKENSx8, not 2x5x8" in done.stdout


def test_without_the_reference_the_result_is_measured_against_stock():
    done = compare("m.param m.bin --input x.npy --input r.npy --runs 1 --no-reference")
    assert "on the CPU" not in done.stderr
    stock, _, fused = re.search("relative error against stock(.*)", done.stdout)[1].split()
    assert float(stock) == 0 < float(fused) < 2e-3


def test_empty_output_is_measured():
    # No box has a score over the threshold.
    write_graph(
        "m.param",
        "Input x 0 1 x",
        "Yolov3DetectionOutput d 1 1 x y 0=1 1=1 2=2.0 -23304=2,1.0,1.0 -23305=1,0.0 -23306=1,8.0",
    )
    _, rows = figures("m.param --shape 6x4x4")
    assert [float(row["relative_error"]) for row in rows.values()] == [0, 0, 0]
    assert float(rows["fused"]["ms"]) > 0


def test_profile_gives_each_dispatch_to_its_layer_or_call_and_counts_the_bytes_of_calls():
    write_graph(
        "m.param",
        "Input x 0 1 x",
        "Input r 0 1 r",
        "BinaryOp add 2 1 x r s",
        "RMSNorm fused 1 1 s a 0=8",
        "Gemm first 1 1 a b 3=1 5=1 6=1 8=8 9=8 10=-1",
        "LayerNorm alone 1 1 b c 0=8",
        "Gemm second 1 1 c d 3=1 5=1 6=1 8=8 9=8 10=-1",
        "LayerNorm again 1 1 d y 0=8",
    )
    report, rows = table("m.param --shape 3x8 --shape 1x8 --profile")
    dispatches = {row["name"]: int(row["dispatches"]) for row in rows if row["kind"] == "layers"}
    assert (dispatches["Gemm"], dispatches["vknorm's calls"]) == (2, 3)
    calls = {row["name"]: row for row in rows if row["kind"] == "call"}
    blob, row_of_r, weights = 3 * 8 * 2, 8 * 2, 8 * 4
    assert {
        name: [int(call[key]) for key in ("count", "read_bytes", "written_bytes")]
        for name, call in calls.items()
    } == {
        "Add+RMSNorm": [1, blob + row_of_r + weights, blob],
        "LayerNorm": [2, blob + 2 * weights, blob],
    }
    assert "input f16" in calls["LayerNorm"]["views"]
    assert re.fullmatch(r"\S+ workgroup \d+ grid \d+x1x1", calls["LayerNorm"]["launches"])
    us, copy_us = (
        sum(int(call["count"]) * float(call[key]) for call in calls.values()) for key in ("us", "copy_us")
    )
    assert float(rows[-1]["copies"]) == pytest.approx(us / copy_us, rel=1e-4)
    assert "all 3 calls take" in report


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("m.param m.bin --shape 3x8", "which are: x r"),
        ("m.param m.bin --shape x=3x8 --shape x=3x8", "x is given twice"),
        ("m.param m.bin --shape 3x8 --shape 3by8", "but got '3by8'"),
        ("m.param m.bin --shape 3x8 --shape 1x1x1x3x8", "has 5 axes"),
        ("m.param m.bin --shape 3x8 --shape 65536x65536", "elements"),
        ("m.param m.bin --shape 3x8 --input absent.npy", "absent.npy"),
        ("m.param m.bin --shape 3x16 --shape 3x16", "8 weights, but the blob's rows have 16"),
        ("m.param m.bin --shape 4x8 --shape 4x8 --expect y.npy", "y.npy has 24 values"),
        ("m.param x.npy --shape 3x8 --shape 3x8", "bytes more than m.param uses"),
        ("m.param --shape 3x8 --shape 3x8 --disable Typo", "'Typo' to disable"),
        ("m.bin --shape 3x8", "cannot load m.bin"),
        ("m.param --shape 3x8 --shape 3x8 --device 99", "no device 99"),
    ],
)
def test_bad_input_is_named(line, message):
    assert message in compare(line, status=2).stderr


def test_crash_on_an_input_of_the_wrong_shape_is_explained():
    Path("m.param").write_text("7767517\n2 2\nInput x 0 1 x\nConvolution c 1 1 x y 0=8 1=3 6=216\n")
    message = compare("m.param --shape 4096x32x32", status=2).stderr
    assert "the run 'on the CPU' died" in message
    assert "--shape" in message


@on_linux
@pytest.mark.parametrize("name", ["SIGKILL", "SIGABRT"])
def test_any_death_names_its_run(name):
    death, run = signal.Signals[name], "timed"
    Path("out.csv").write_text("earlier figures")
    command = [*COMMAND, *"m.param --shape 3x8 --shape 3x8 --seconds 60 --csv out.csv".split()]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert f"Running the model: {run}\n" in process.stderr
        os.kill(int(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text()), death)
        assert f"the run '{run}' died ({signal.strsignal(death)})" in process.stderr.read()
    assert process.returncode == 2
    assert Path("out.csv").read_text() == "earlier figures"


@on_linux
def test_table_that_cannot_be_written_leaves_the_csv_file():
    Path("out.csv").write_text("earlier figures")
    with open("/dev/full", "w") as full:
        command = [*COMMAND, *"m.param --shape 3x8 --shape 3x8 --runs 1 --csv out.csv".split()]
        assert subprocess.run(command, stdout=full, timeout=300).returncode == 2
    assert Path("out.csv").read_text() == "earlier figures"
