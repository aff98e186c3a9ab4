"""Each option of `vknorm run` changes the result as NumPy says it should."""

from pathlib import Path

import numpy as np
import pytest
from float64 import (
    ACTIVATIONS,
    ORDERS,
    assert_accurate,
    assert_statistic,
    assert_transformed,
    groupnorm,
    in_blocks,
    layernorm,
    rmsnorm,
    sylvester,
    to_bf16,
)

SAMPLE = Path(__file__).resolve().parents[2] / "samples" / "gpt2"


def test_gpt2_sample_agrees_with_float64_and_pytorch(vknorm):
    x, weight, bias, pytorch = (np.load(SAMPLE / f"{n}.npy") for n in ["hidden", "weight", "bias", "pytorch"])
    y = vknorm.run("layernorm", x, "--verify", weight=weight, bias=bias, compare=pytorch)
    expected = layernorm(x) * weight + bias
    assert_accurate(y, expected)
    assert_accurate(y, pytorch)

    report = dict(line.split(":", 1) for line in vknorm.report.splitlines())
    assert list(report) == ["device", "problem", "path", "time", "error", "distance"]
    assert " 1 dispatch: norm/" in report["path"]
    for line, other in [("error", expected), ("distance", pytorch)]:
        distance = np.max(np.abs(y - other) / (1 + np.abs(other)))
        assert float(report[line].split()[0]) == pytest.approx(distance, rel=0.06)


def test_no_subgroups_takes_the_shared_memory_path(vknorm, noise):
    x = noise(3, 333)
    assert_accurate(vknorm.run("layernorm", x, "--no-subgroups --device 0"), layernorm(x))
    assert "norm_shared" in vknorm.report


def test_axis_and_eps(vknorm, noise):
    x, weight = noise(2, 3, 5, 7), noise(5, 7)
    y = vknorm.run("layernorm", x, "--axis 2 --eps 0.5", weight=weight)
    assert_accurate(y, layernorm(x, (2, 3), 0.5) * weight)


def test_weight_offset(vknorm, noise):
    x, weight = noise(4, 64), noise(64)
    assert_accurate(vknorm.run("rmsnorm", x, "--weight-offset 1", weight=weight), rmsnorm(x) * (1 + weight))


@pytest.mark.parametrize(
    "op, options, group_channels",
    [("groupnorm", "--groups 2", 5), ("groupnorm", "--groups 3 --uneven-groups", 4), ("instancenorm", "", 1)],
)
@pytest.mark.parametrize("channels_last", [False, True])
def test_channel_norms(vknorm, noise, op, options, group_channels, channels_last):
    x, weight, bias = noise(2, 10, 3, 5), noise(10), noise(10)
    expected = groupnorm(x, group_channels) * weight[:, None, None] + bias[:, None, None]
    if channels_last:
        x, expected = np.moveaxis(x, 1, -1), np.moveaxis(expected, 1, -1)
        options += " --channels-last"
    assert_accurate(vknorm.run(op, x, options, weight=weight, bias=bias), expected)


def test_over_channels_with_statistics(vknorm, noise):
    x, bias = noise(2, 6, 3, 5), noise(6)
    y = vknorm.run("layernorm", x, "--over-channels --mean-out mean.npy", bias=bias)
    assert_accurate(y, layernorm(x, 1) + bias[:, None, None])
    assert_statistic(np.load("mean.npy"), x.mean(1, dtype=np.float64), x.std(1))


@pytest.mark.parametrize("op, shape", [("layernorm --axis 1", (2,)), ("groupnorm --groups 3", (2, 3))])
@pytest.mark.parametrize("size", [1, 1e-6, 1e6])
def test_statistics(vknorm, noise, op, shape, size):
    x = (noise(2, 6, 10) + 3) * np.float32(size)
    vknorm.run(op, x, "--mean-out mean.npy --rstd-out rstd.npy --verify")
    groups = x.astype(np.float64).reshape(*shape, -1)
    assert_statistic(np.load("mean.npy"), groups.mean(-1), groups.std(-1))
    assert_statistic(np.load("rstd.npy"), 1 / np.sqrt(groups.var(-1) + 1e-5))


@pytest.mark.parametrize("check", [assert_accurate, assert_statistic])
@pytest.mark.parametrize("got, expected", [(0, np.nan), (0, np.inf), (np.inf, -np.inf), (np.nan, 1)])
def test_checks_fail_where_one_side_is_not_finite(check, got, expected):
    with pytest.raises(AssertionError):
        check(np.float32([got]), np.float64([expected]))


def test_small_rstd_does_not_pass_as_zero():
    with pytest.raises(AssertionError):
        assert_statistic(np.float32([0]), np.float64([1e-6]))


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("op, float64", [("layernorm", layernorm), ("rmsnorm", rmsnorm)])
def test_nan_and_infinity_stay_in_their_rows(vknorm, noise, op, float64):
    x = noise(4, 64)
    x[1, 5], x[2, 7] = np.nan, -np.inf
    assert_accurate(vknorm.run(op, x, "--rstd-out rstd.npy --verify"), float64(x))


def test_verify_judges_a_mean_by_the_spread_around_it(vknorm, noise):
    x = noise(64, 768) * 1e5
    vknorm.run("layernorm", x, "--mean-out mean.npy --verify")
    assert_statistic(np.load("mean.npy"), x.astype(np.float64).mean(-1), x.std(-1))


def test_statistics_of_empty_groups_are_nan(vknorm):
    x = np.arange(4, dtype=np.float32)[None]
    vknorm.run("groupnorm", x, "--groups 3 --uneven-groups --mean-out mean.npy --verify")
    np.testing.assert_array_equal(np.load("mean.npy"), [[0.5, 2.5, np.nan]])
    vknorm.run("rmsnorm", np.zeros((2, 0), np.float32), "--rstd-out rstd.npy")
    np.testing.assert_array_equal(np.load("rstd.npy"), [np.nan, np.nan])


def test_float16_file_stays_float16(vknorm, noise):
    x = noise(3, 33).astype(np.float16)
    y = vknorm.run("rmsnorm", x)
    assert y.dtype == np.float16
    assert_accurate(y, rmsnorm(x), fraction_bits=10)


def test_bf16_is_saved_as_float32(vknorm, noise):
    x = noise(3, 33)
    y = vknorm.run("rmsnorm", x, "--dtype bf16")
    assert y.dtype == np.float32
    np.testing.assert_array_equal(y, to_bf16(y))
    assert_accurate(y, rmsnorm(to_bf16(x)), fraction_bits=7)


@pytest.mark.parametrize("dtype, rounded", [("f16", np.float16), ("bf16", to_bf16)])
def test_input_and_residual_are_rounded_but_weights_are_not(vknorm, noise, dtype, rounded):
    x, residual, weight, shift = noise(3, 64), noise(3, 64), noise(64), noise(3, 64)
    options = f"--dtype {dtype} --out-dtype f32"
    y = vknorm.run("rmsnorm", x, options, residual=residual, weight=weight, mod_shift=shift)
    assert_accurate(y, rmsnorm(rounded(x).astype(np.float32) + rounded(residual)) * weight + shift)


@pytest.mark.parametrize("option, expected", [("", np.float16(np.inf)), ("--sum-dtype f32", np.float32(8e4))])
def test_sum_beyond_the_range_of_float16(vknorm, option, expected):
    x = np.full((1, 64), 40000, np.float16)
    np.testing.assert_array_equal(vknorm.run("rmsnorm", x, f"--sum-out sum.npy {option}", residual=x), 1)
    assert np.load("sum.npy").dtype == expected.dtype
    np.testing.assert_array_equal(np.load("sum.npy"), expected)


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_activation(vknorm, noise, activation):
    x = noise(4, 64)
    y = vknorm.run("layernorm", x, f"--activation {activation}")
    assert_accurate(y, ACTIVATIONS[activation](layernorm(x)))


def test_fused_steps_apply_in_order(vknorm, noise):
    x = noise(2, 3, 64)
    files = {"residual": noise(2, 3, 64), "weight": noise(64), "bias": noise(64)}
    files |= {"mod_scale": noise(2, 1, 64), "mod_shift": noise(2, 3, 64)}
    options = "--weight-offset 0.5 --activation silu --rotate 16 --sum-out sum.npy --verify"
    y = vknorm.run("layernorm", x, options, **files)
    total = x + files["residual"]
    affine = layernorm(total) * (files["weight"] + 0.5) + files["bias"]
    activated = ACTIVATIONS["silu"](affine * (1 + files["mod_scale"]) + files["mod_shift"])
    assert_accurate(y, in_blocks(activated, sylvester(16)))
    np.testing.assert_array_equal(np.load("sum.npy"), total)


@pytest.mark.parametrize("op", ["rmsnorm", "fwht"])
def test_batch_invariant(vknorm, noise, op):
    x = noise(300, 1024)
    together = vknorm.run(op, x, "--batch-invariant --verify")
    np.testing.assert_array_equal(vknorm.run(op, x[:1], "--batch-invariant"), together[:1])


def test_fwht_scale(vknorm):
    y = vknorm.run("fwht", np.arange(1, 9, dtype=np.float32), "--scale 1")
    np.testing.assert_array_equal(y, [36, -4, -8, 0, -16, 0, 0, 0])


@pytest.mark.parametrize("side", [64, 128])
def test_long_fwht_of_values_far_from_zero(vknorm, noise, side):
    x = 100 + noise(side, side, side)
    y = vknorm.run("fwht", x.ravel(), "--verify")
    # Sylvester's matrix of size n^3 is the Kronecker cube of that of size n.
    expected = x
    for _ in range(3):
        expected = np.moveaxis(in_blocks(expected, sylvester(side)), -1, 0)
    assert_transformed(y, expected.ravel())


def test_fwht_blocks(vknorm, noise):
    x = noise(3, 192)
    assert_transformed(vknorm.run("fwht", x, "--block 64"), in_blocks(x, sylvester(64)))


@pytest.mark.parametrize("order", ORDERS)
def test_fwht_order(vknorm, noise, order):
    x = noise(3, order * 4)
    expected = in_blocks(x, np.kron(ORDERS[order], sylvester(4)))
    assert_transformed(vknorm.run("fwht", x, f"--order {order}"), expected)


def test_fwht_signs_and_inverse(vknorm, noise):
    x, signs = noise(3, 80), np.sign(noise(80))
    matrix = np.kron(ORDERS[20], sylvester(4))
    assert_transformed(vknorm.run("fwht", x, "--order 20", signs=signs), in_blocks(x * signs, matrix))
    y = vknorm.run("fwht", x, "--order 20 --inverse", signs=signs)
    assert_transformed(y, in_blocks(x, matrix.T) * signs)


@pytest.mark.parametrize("op", ["layernorm", "rmsnorm", "groupnorm --groups 2", "instancenorm", "fwht"])
def test_empty_tensor(vknorm, op):
    assert vknorm.run(op, np.zeros((0, 8), np.float32), "--verify").shape == (0, 8)
    assert "empty" in vknorm.report
