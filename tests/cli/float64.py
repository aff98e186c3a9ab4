"""The operators in NumPy's float64, written apart from the reference that the other tests share."""

import math

import numpy as np

ACTIVATIONS = {
    "silu": lambda x: x / (1 + np.exp(-x)),
    "gelu": lambda x: x / 2 * (1 + np.vectorize(math.erf)(x / math.sqrt(2))),
    "gelu-tanh": lambda x: x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))),
    "relu": lambda x: np.maximum(x, 0),
    "leaky-relu": lambda x: np.maximum(x, x / 100),
}


def layernorm(x, axes=-1, eps=1e-5):
    x = x.astype(np.float64)
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + eps)


def rmsnorm(x, axes=-1, eps=1e-5):
    x = x.astype(np.float64)
    return x / np.sqrt((x * x).mean(axes, keepdims=True) + eps)


def groupnorm(x, group_channels):
    groups = np.split(x, range(group_channels, x.shape[1], group_channels), axis=1)
    return np.concatenate([layernorm(group, tuple(range(1, x.ndim))) for group in groups], axis=1)


def sylvester(n):
    return np.ones((1, 1)) if n == 1 else np.kron([[1, 1], [1, -1]], sylvester(n // 2))


def circulant(signs):
    row = ["-0+".index(sign) - 1 for sign in signs]
    return np.array([np.roll(row, shift) for shift in range(len(row))])


def williamson(*rows):
    a, b, c, d = map(circulant, rows)
    return np.block([[a, b, c, d], [-b, a, -d, c], [-c, d, a, -b], [-d, -c, b, a]])


def bordered(signs, corner, above):
    matrix = np.pad(circulant(signs), (1, 0), constant_values=1)
    matrix[0] = above
    matrix[0, 0] = corner
    return matrix


ORDERS = {
    12: np.kron(bordered("0+--+", 0, 1), sylvester(2)) + np.kron(np.eye(6), [[1, -1], [-1, -1]]),
    20: williamson("+----", "+----", "++--+", "+-++-"),
    28: williamson("+------", "++----+", "+-+--+-", "+--++--"),
    40: np.kron(sylvester(2), bordered("+-++----+-+-++++--+", 1, -1)),
}


def in_blocks(x, matrix):
    """The orthonormal transform of each block of the last axis."""
    n = len(matrix)
    return (x.astype(np.float64).reshape(-1, n) @ matrix.T / math.sqrt(n)).reshape(x.shape)


def to_bf16(x):
    bits = x.astype(np.float32).view(np.uint32)
    return ((bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000).view(np.float32)


def assert_within(got, expected, allowed):
    """A NaN asks for a NaN, and an infinity for itself or a NaN."""
    assert got.shape == expected.shape
    with np.errstate(invalid="ignore"):
        errors = np.abs(got - expected)
    right = np.where(np.isfinite(expected), errors <= allowed, np.isnan(got) | (got == expected))
    assert np.all(right), errors[~right].max()


def assert_accurate(got, expected, fraction_bits=None):
    """The accuracy promise. A 16-bit type, given by its fraction bits, adds one unit in its last place."""
    allowed = 1e-5 * (1 + np.abs(expected))
    if fraction_bits:
        allowed += np.ldexp(1.0, np.frexp(expected)[1] - 1 - fraction_bits)
    assert_within(got, expected, allowed)


def assert_statistic(got, expected, spread=0):
    """An rstd, or with the spread of each row a mean."""
    assert_within(got, expected, 1e-5 * (np.abs(expected) + spread))


def assert_transformed(got, expected):
    """The promise for an FWHT."""
    rms = np.sqrt(np.mean(expected**2, -1, keepdims=True))
    largest = np.abs(expected).max(-1, keepdims=True)
    assert_within(got, expected, 1e-5 * (rms + np.abs(expected)) + 1e-7 * largest)
