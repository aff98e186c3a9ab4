"""The operators and steps beyond the usual norms, against NumPy."""

import numpy as np
import pytest
from float64 import (
    assert_accurate,
    assert_statistic,
    assert_within,
    groupnorm,
    in_blocks,
    layernorm,
    rmsnorm,
    sylvester,
)


def logsoftmax(x, axis=-1):
    with np.errstate(invalid="ignore"):
        shifted = x.astype(np.float64) - x.max(axis, keepdims=True)
        return shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))


def assert_quantized(got, scales, expected):
    blocks = expected.reshape(*scales.shape, -1)
    assert_statistic(scales, np.abs(blocks).max(-1) / 127)
    assert got.dtype == np.int8
    assert_within(got.reshape(blocks.shape), blocks / np.maximum(scales[..., None], 1e-30), 0.502)


def test_l2norm_has_its_own_eps_and_floor(vknorm, noise):
    x = noise(2, 6, 5) * np.float32([1, 1e-6, 1e-14, 0, 1e15])
    lengths = np.linalg.norm(x.astype(np.float64), axis=1, keepdims=True)
    assert_accurate(vknorm.run("l2norm", x, "--over-channels"), x / np.maximum(lengths, 1e-12))
    y = vknorm.run("l2norm", x, "--over-channels --eps-mode inside --eps 3")
    assert_accurate(y, x / np.sqrt(lengths**2 + 3))


@pytest.mark.parametrize("options", ["", "--no-subgroups"])
def test_softmax_treats_infinities_as_pytorch_does(vknorm, noise, options):
    x, mask = noise(7, 300), np.zeros((7, 300), np.float32)
    mask[1, 5:], mask[2], mask[3, 7], mask[4, 200] = -np.inf, -np.inf, np.inf, np.nan
    mask[5], mask[6, :290] = np.finfo(np.float32).min, np.finfo(np.float32).min
    expected = logsoftmax(x * np.float32(16) + mask)
    y = vknorm.run("softmax", x, f"--scale 16 {options}", residual=mask)
    assert_within(y, np.exp(expected), 1e-5 * np.exp(expected) + 1e-10)
    assert (y[1, 5:] == 0).all()
    y = vknorm.run("logsoftmax", x, f"--scale 16 {options}", residual=mask)
    assert_accurate(y, expected)
    assert np.isneginf(y[1, 5:]).all()


def test_softmax_over_a_middle_axis_into_another_order(vknorm, noise):
    x = noise(2, 9, 5)
    y = vknorm.run("softmax", x, "--axis 1 --out-axes=-1,0,1 --verify")
    assert_accurate(y, np.exp(logsoftmax(x, 1)).transpose(2, 0, 1))


def test_grn(vknorm, noise):
    x, weight, bias = noise(2, 5, 7, 12), noise(12), noise(12)
    lengths = np.linalg.norm(x.astype(np.float64), axis=(1, 2), keepdims=True)
    expected = x * lengths / (lengths.mean(-1, keepdims=True) + 1e-6) * weight + bias + x
    assert_accurate(vknorm.run("grn", x, "--channels-last", weight=weight, bias=bias), expected)


def test_forms_of_the_divisor(vknorm, noise):
    x = noise(4, 10) + 1
    y = vknorm.run("layernorm", x, "--eps-mode outside --eps 0.5 --correction 1 --keep-mean")
    assert_accurate(y, x / (x.astype(np.float64).std(-1, ddof=1, keepdims=True) + 0.5))


def test_statistics_alone_and_given(vknorm, noise):
    x, other = noise(2, 6, 40), noise(2, 6, 3)
    np.save("x", x)
    vknorm("run groupnorm x.npy --groups 2 --mean-out mean.npy --rstd-out rstd.npy --verify")
    given = "--groups 2 --mean-in mean.npy --rstd-in rstd.npy"
    assert_accurate(vknorm.run("groupnorm", x, given), groupnorm(x, 3))
    mean, rstd = (np.load(name).repeat(3, 1)[..., None] for name in ["mean.npy", "rstd.npy"])
    assert_accurate(vknorm.run("groupnorm", other, given), (other - mean) * rstd)
    assert "1 dispatch: norm/given" in vknorm.report


def test_steps_come_in_their_order(vknorm, noise):
    x, gate, residual, scale, added = noise(2, 3, 16), noise(2, 1, 16), noise(16), noise(16), noise(3, 1)
    options = "--mod-offset 0 --activation leaky-relu --slope 0.25 --sum-out sum.npy"
    y = vknorm.run("layernorm", x, options, gate=gate, residual=residual, mod_scale=scale, add_after=added)
    scaled = layernorm(x * gate + residual) * scale
    assert_accurate(y, np.where(scaled < 0, scaled / 4, scaled) + added)
    assert_accurate(np.load("sum.npy"), x * gate + residual)


@pytest.mark.parametrize("options, table_width", [("", 12), ("", 24), ("--rope-interleaved", 12)])
def test_rotary_embedding(vknorm, noise, options, table_width):
    x, angles = noise(5, 3, 24), noise(5, 1, table_width)
    cos, sin = np.cos(angles), np.sin(angles)
    y = vknorm.run("rmsnorm", x, f"{options} --out-axes 1,0,2", rope_cos=cos, rope_sin=sin)
    first, second = (np.s_[..., 0::2], np.s_[..., 1::2]) if options else (np.s_[..., :12], np.s_[..., 12:])
    plain, expected = rmsnorm(x), np.empty(x.shape)
    expected[first] = plain[first] * cos[..., :12] - plain[second] * sin[..., :12]
    expected[second] = plain[first] * sin[..., -12:] + plain[second] * cos[..., -12:]
    assert_accurate(y, expected.transpose(1, 0, 2))


def test_add_norm_rotate_and_quantize_is_one_dispatch(vknorm, noise):
    x, residual = noise(4, 384), noise(4, 384)
    residual[2] = -x[2]
    y = vknorm.run("rmsnorm", x, "--rotate 128 --out-dtype i8 --scale-out s.npy --verify", residual=residual)
    assert " 1 dispatch: " in vknorm.report
    assert_quantized(y, np.load("s.npy"), in_blocks(rmsnorm(x + residual), sylvester(128)))
    assert np.load("s.npy").shape == (4, 1) and not y[2].any()


def test_empty_rows_have_no_scales(vknorm, noise):
    assert vknorm.run("rmsnorm", noise(3, 0), "--out-dtype i8 --scale-out s.npy --verify").shape == (3, 0)
    assert np.load("s.npy").shape == (3, 0)


def test_fwht_quantizes_in_blocks(vknorm, noise):
    x = noise(3, 256)
    y = vknorm.run("fwht", x, "--out-dtype i8 --quant-block 32 --scale-out s.npy")
    assert np.load("s.npy").shape == (3, 8)
    assert_quantized(y, np.load("s.npy"), in_blocks(x, sylvester(256)))


@pytest.mark.parametrize(
    "line, words",
    [
        ("softmax -o y.npy --eps 1", "--eps softmax"),
        ("softmax -o y.npy --out-dtype i8", "i8 apply"),
        ("l2norm -o y.npy --correction 1", "--correction l2norm"),
        ("layernorm -o y.npy --correction 2", "correction 2"),
        ("instancenorm -o y.npy --correction 1", "correction one"),
        ("grn --rstd-out r.npy", "--rstd-out grn"),
        ("layernorm", "--output"),
        ("layernorm --rstd-out r.npy --weight row.npy", "weight output"),
        ("layernorm -o y.npy --rstd-in column.npy", "mean_in together"),
        ("rmsnorm -o y.npy --rstd-in column.npy --rstd-out r.npy", "given asked"),
        ("rmsnorm -o y.npy --rstd-in row.npy", "rstd_in 8 4"),
        ("layernorm -o y.npy --slope 0.01", "--slope leaky-relu"),
        ("layernorm -o y.npy --mod-offset 0", "--mod-offset --mod-scale"),
        ("layernorm -o y.npy --gate column.npy", "gate broadcast"),
        ("rmsnorm -o y.npy --rope-cos row.npy", "rope_sin together"),
        ("rmsnorm -o y.npy --rope-interleaved", "rope_interleaved rope_cos"),
        ("rmsnorm -o y.npy --rope-cos row.npy --rope-sin row.npy --rope-interleaved", "rope_cos 8 4"),
        ("rmsnorm -o y.npy --rope-cos row.npy --rope-sin column.npy", "agree"),
        ("rmsnorm -o y.npy --out-dtype i8", "scale_out"),
        ("rmsnorm -o y.npy --scale-out s.npy", "scale_out i8"),
        ("fwht -o y.npy --out-dtype i8 --scale-out s.npy --quant-block 3", "quant_block 3 8"),
        ("rmsnorm -o y.npy --out-axes 1,1", "each once"),
        ("rmsnorm -o y.npy --out-axes 1,0,2", "3 2"),
    ],
)
def test_senseless_combinations_are_refused(vknorm, noise, line, words):
    for name, shape in {"x": (4, 8), "row": (8,), "column": (4,)}.items():
        np.save(name, noise(*shape))
    op, _, options = line.partition(" ")
    vknorm.refuses(f"run {op} x.npy {options}", *words.split())
