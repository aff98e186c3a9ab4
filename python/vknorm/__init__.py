"""Norms, softmax and the Walsh-Hadamard transform on a Vulkan GPU.

These functions copy their arrays to the GPU and back, so they are for checking and prototyping. To make a
model faster, use `import vknorm.ncnn as ncnn`.
"""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from . import _core, _devices

__version__ = _core.version

_AFFINE = ("weight", "bias", "eps")

# The operator of each function, and the arguments that may follow the input without their names.
_FUNCTIONS = {
    "layer_norm": ("layernorm", _AFFINE),
    "rms_norm": ("rmsnorm", ("weight", "eps")),
    "group_norm": ("groupnorm", ("num_groups", *_AFFINE)),
    "instance_norm": ("instancenorm", _AFFINE),
    "l2_norm": ("l2norm", ("dim", "eps")),
    "grn": ("grn", _AFFINE),
    "softmax": ("softmax", ("dim",)),
    "log_softmax": ("logsoftmax", ("dim",)),
    "fwht": ("fwht", ("scale",)),
}
_FROM_PYTORCH = {"num_groups": "groups", "dim": "axis", "negative_slope": "slope"}

__all__ = list(_FUNCTIONS)


def _array(name: str, value: Any) -> np.ndarray:
    is_foreign = hasattr(value, "__dlpack__") and not isinstance(value, np.ndarray)
    try:
        array = np.from_dlpack(value) if is_foreign else np.asarray(value)
    except (BufferError, RuntimeError) as error:
        raise ValueError(f"{name} cannot be read through DLPack: {error}") from error
    if array.dtype.kind != "f":
        raise ValueError(f"{name} is of type {array.dtype}, not of a floating-point type")
    return array.astype(np.float16 if array.itemsize == 2 else np.float32, copy=False)


def _own_names(given: dict[str, Any], shape: tuple[int, ...]) -> dict[str, Any]:
    if "normalized_shape" in given:
        sizes = tuple(np.atleast_1d(given.pop("normalized_shape")).tolist())
        if shape[-len(sizes) :] != sizes:
            raise ValueError(f"normalized_shape is {sizes}, but the input's shape is {shape}")
        if given.setdefault("dim", -len(sizes)) % len(shape) != len(shape) - len(sizes):
            raise ValueError(f"normalized_shape is {sizes}, but dim is {given['dim']}")
    own = {_FROM_PYTORCH.get(name, name): value for name, value in given.items()}
    if len(own) < len(given):
        raise ValueError(f"an argument is given under two names: {', '.join(given)}")
    return {name: _array(name, value) if name in _core.operands else value for name, value in own.items()}


def _run(op: str, input: Any, device: int | None = None, returns: Any = None, **given: Any) -> Any:
    x = _array("input", input)
    if op == "l2norm" and "dim" in given and given["dim"] not in (-1, x.ndim - 1):
        # PyTorch's is one axis, and not all from there on.
        if given.pop("dim") not in (1, 1 - x.ndim):
            raise ValueError("l2norm: dim must be 1 or the last axis")
        given["over_channels"] = True
    keywords = _own_names(given, x.shape)
    wanted = [returns] if isinstance(returns, str) else list(returns or ["output"])
    if unknown := set(wanted) - {"output", *_core.results}:
        raise ValueError(f"{op}: there is no result {unknown.pop()}, only output, {', '.join(_core.results)}")
    with _devices.use(device) as gpu:
        results = gpu.run(op, x, wanted, **keywords)
    if "scale_out" in wanted and "scale_out" not in results:
        raise ValueError(f"{op}: scale_out needs an output of type int8")
    arrays = tuple(results[name] for name in (wanted if returns else results))
    return arrays[0] if len(arrays) == 1 and not isinstance(returns, (list, tuple)) else arrays


def _function(name: str, op: str, arguments: tuple[str, ...]) -> Callable[..., Any]:
    parameter = inspect.Parameter
    signature = inspect.Signature(
        [parameter("input", parameter.POSITIONAL_OR_KEYWORD)]
        + [parameter(argument, parameter.POSITIONAL_OR_KEYWORD, default=None) for argument in arguments]
        + [parameter("options", parameter.VAR_KEYWORD)]
    )

    def function(*positional: Any, **keywords: Any) -> Any:
        given = signature.bind(*positional, **keywords).arguments
        given |= given.pop("options", {})
        return _run(
            op, given.pop("input"), **{key: value for key, value in given.items() if value is not None}
        )

    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"vknorm's {op} of an array. The options are its parameters and operands."
    function.__dict__["__signature__"] = signature
    return function


globals().update({name: _function(name, *row) for name, row in _FUNCTIONS.items()})
