from collections.abc import Sequence
from typing import Any, Literal, Protocol, TypeAlias, TypedDict

from numpy.typing import ArrayLike, DTypeLike
from typing_extensions import Unpack

class _SupportsDLPack(Protocol):
    def __dlpack__(self) -> Any: ...

_Array: TypeAlias = ArrayLike | _SupportsDLPack
_ResultName: TypeAlias = Literal["output", "sum", "mean", "rstd", "scale_out"]
# An array, or a tuple of them with several `returns` or with an int8 output.
_Result: TypeAlias = Any

class _Options(TypedDict, total=False):
    device: int
    returns: _ResultName | Sequence[_ResultName]
    out_dtype: DTypeLike
    out_axes: Sequence[int]

class _Reduction(_Options, total=False):
    residual: _Array
    batch_invariant: bool

class _Norm(_Reduction, total=False):
    gate: _Array
    weight_offset: float
    mod_scale: _Array
    mod_shift: _Array
    mod_offset: float
    activation: Literal["none", "silu", "gelu", "gelu_tanh", "relu", "leaky_relu"]
    slope: float
    negative_slope: float
    add_after: _Array
    quant_block: int

class _Statistics(_Norm, total=False):
    eps_mode: Literal["inside", "outside", "floor"]
    correction: int
    keep_mean: bool
    mean_in: _Array
    rstd_in: _Array

class _Rows(_Statistics, total=False):
    axis: int
    normalized_shape: int | Sequence[int]
    over_channels: bool
    rope_cos: _Array
    rope_sin: _Array
    rope_interleaved: bool
    rotate: int

class _RmsNorm(_Rows, total=False):
    bias: _Array

class _L2Norm(_RmsNorm, total=False):
    weight: _Array

class _Channels(_Statistics, total=False):
    channels_last: bool

class _Groups(_Channels, total=False):
    groups: int
    uneven_groups: bool

class _Grn(_Norm, total=False):
    channels_last: bool

class _Softmax(_Reduction, total=False):
    axis: int
    scale: float

class _Transform(_Options, total=False):
    order: int
    block: int
    signs: _Array
    inverse: bool
    quant_block: int

__version__: str

def layer_norm(
    input: _Array,
    weight: _Array | None = None,
    bias: _Array | None = None,
    eps: float | None = None,
    **options: Unpack[_Rows],
) -> _Result: ...
def rms_norm(
    input: _Array, weight: _Array | None = None, eps: float | None = None, **options: Unpack[_RmsNorm]
) -> _Result: ...
def group_norm(
    input: _Array,
    num_groups: int | None = None,
    weight: _Array | None = None,
    bias: _Array | None = None,
    eps: float | None = None,
    **options: Unpack[_Groups],
) -> _Result: ...
def instance_norm(
    input: _Array,
    weight: _Array | None = None,
    bias: _Array | None = None,
    eps: float | None = None,
    **options: Unpack[_Channels],
) -> _Result: ...
def l2_norm(
    input: _Array, dim: int | None = None, eps: float | None = None, **options: Unpack[_L2Norm]
) -> _Result: ...
def grn(
    input: _Array,
    weight: _Array | None = None,
    bias: _Array | None = None,
    eps: float | None = None,
    **options: Unpack[_Grn],
) -> _Result: ...
def softmax(input: _Array, dim: int | None = None, **options: Unpack[_Softmax]) -> _Result: ...
def log_softmax(input: _Array, dim: int | None = None, **options: Unpack[_Softmax]) -> _Result: ...
def fwht(input: _Array, scale: float | None = None, **options: Unpack[_Transform]) -> _Result: ...
