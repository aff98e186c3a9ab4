#!/usr/bin/env python3
"""Times the norms of suite.csv, or of the file given, in PyTorch on CUDA, eager and compiled. Prints CSV.

Each figure is the median replay time of a CUDA graph of dependent calls, which leaves out Python.
"""

import csv
import functools
import math
import multiprocessing
import os
import statistics
import sys
import time
from collections.abc import Callable
from multiprocessing.synchronize import Barrier, Lock
from pathlib import Path

import torch
from torch.nn import functional

Tensors = tuple[torch.Tensor, ...]
# From an input and a residual to those of the next call, and any further results.
Norm = Callable[[torch.Tensor, torch.Tensor], Tensors]
Job = tuple[dict[str, str], str]

SUITE = Path(__file__).resolve().parent.parent / "suite.csv"
DTYPES = {"f32": torch.float32, "f16": torch.float16}


def make_plain(case: dict[str, str], x: torch.Tensor) -> Callable[[torch.Tensor], torch.Tensor]:
    op, variant = case["op"], case.get("variant")
    by_channel = op in ("groupnorm", "instancenorm", "grn") or variant == "over-channels"
    axis = 1 if by_channel and variant != "channels-last" else -1
    size = x.shape[axis]
    weight = (1 + torch.randn(size) / 256).to(x)
    bias = (torch.randn(size) / 256).to(x)
    along = (size, *[1] * (x.dim() - 2)) if axis == 1 else (size,)
    image_axes = tuple(range(2, x.dim()) if axis == 1 else range(1, x.dim() - 1))

    def grn(t: torch.Tensor) -> torch.Tensor:
        lengths = torch.linalg.vector_norm(t, dim=image_axes, keepdim=True)
        return (
            t * (lengths / (lengths.mean(axis, keepdim=True) + 1e-6)) * bias.view(along)
            + bias.view(along)
            + t
        )

    norms: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {
        "layernorm": lambda t: functional.layer_norm(t, (size,), weight, bias),
        "rmsnorm": lambda t: functional.rms_norm(t, (size,), weight, 1e-5),
        "groupnorm": lambda t: functional.group_norm(t, int(case["groups"]), weight, bias),
        "instancenorm": lambda t: functional.instance_norm(t, weight=weight, bias=bias),
        "l2norm": lambda t: functional.normalize(t, dim=axis) * weight.view(along),
        "softmax": lambda t: t.softmax(axis),
        "logsoftmax": lambda t: t.log_softmax(axis),
        "grn": grn,
    }
    if variant == "given":
        variance = weight.abs()
        return lambda t: functional.batch_norm(t, bias, variance, weight, bias)
    return norms[op]


def make_norm(case: dict[str, str], x: torch.Tensor) -> Norm:
    plain, variant = make_plain(case, x), case.get("variant")
    if variant == "gated":
        gate, scale, shift = (torch.randn_like(x[:, :1]) / 4 for _ in range(3))

        def gated(t: torch.Tensor, residual: torch.Tensor) -> Tensors:
            total = gate * t + residual
            return plain(total) * (1 + scale) + shift, total

        return gated
    if variant == "rope":
        angles = torch.randn_like(x[:, :1, ::2], dtype=torch.float32)
        cos, sin = angles.cos().to(x), angles.sin().to(x)

        def rope(t: torch.Tensor, other: torch.Tensor) -> Tensors:
            a, b = plain(t).chunk(2, -1)
            turned = torch.cat([a * cos - b * sin, a * sin + b * cos], -1)
            return turned.transpose(0, 1).contiguous().view(t.shape), other

        return rope
    if variant == "int8":
        hadamard = functools.reduce(torch.kron, [torch.tensor([[1, 1], [1, -1]]) / math.sqrt(2)] * 7).to(x)

        def quantize(t: torch.Tensor, residual: torch.Tensor) -> Tensors:
            total = t + residual
            rotated = (plain(total).unflatten(-1, (-1, 128)) @ hadamard).flatten(-2)
            scales = rotated.abs().amax(-1, keepdim=True) / 127
            return total, residual, (rotated / scales).round().to(torch.int8), scales

        return quantize
    return lambda t, other: (plain(t), other)


def microseconds_each(norm: Norm, x: torch.Tensor) -> float:
    calls = 10 if x.numel() > 8_000_000 else 200
    graph = torch.cuda.CUDAGraph()
    residual = x.clone()
    with torch.cuda.graph(graph):
        for _ in range(calls):
            x, residual = norm(x, residual)[:2]
    times: list[float] = []
    warm = time.monotonic() + 0.02
    while len(times) < 7:
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        if time.monotonic() > warm:
            times.append(1000 * start.elapsed_time(end) / calls)
    return float(statistics.median(times))


@torch.no_grad()
def work(jobs: list[Job], all_compiled: Barrier, gpu: Lock) -> None:
    """Workers compile side by side, then time one at a time."""
    ready = []
    try:
        for case, dtype in jobs:
            x = torch.randn(
                [int(size) for size in case["shape"].split("x")], device="cuda", dtype=DTYPES[dtype]
            )
            if case.get("variant") == "channels-last":
                x = x.movedim(1, -1).contiguous()
            eager = make_norm(case, x)
            for peer, norm in (
                ("torch-eager", eager),
                ("torch-compile", torch.compile(eager, dynamic=False)),
            ):
                norm(*norm(x, x.clone())[:2])
                ready.append((f"{case['name']},{dtype},{peer}", norm, x))
        torch.cuda.synchronize()
    finally:
        all_compiled.wait()
    with gpu:
        for label, norm, x in ready:
            print(f"{label},{microseconds_each(norm, x):.2f}", flush=True)


def main() -> int:
    with open(sys.argv[1] if len(sys.argv) > 1 else SUITE, newline="") as file:
        jobs = [(case, dtype) for case in csv.DictReader(file) if case["op"] != "fwht" for dtype in DTYPES]
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    context = multiprocessing.get_context("spawn")
    # torch.compile falls back to eager after eight shapes of one function.
    count = max(min(os.cpu_count() or 1, 16), math.ceil(len(jobs) / 4))
    all_compiled, gpu = context.Barrier(count), context.Lock()
    print("name,dtype,peer,us", flush=True)
    workers = [context.Process(target=work, args=(jobs[i::count], all_compiled, gpu)) for i in range(count)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    return int(any(worker.exitcode for worker in workers))


if __name__ == "__main__":
    raise SystemExit(main())
