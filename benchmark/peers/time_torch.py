#!/usr/bin/env python3
"""Times the suite's norms in PyTorch on CUDA, eager and compiled. Prints CSV.

Each figure is the median replay time of a CUDA graph of dependent calls, which leaves out Python.
"""

import csv
import math
import multiprocessing
import os
import statistics
import time
from collections.abc import Callable
from multiprocessing.synchronize import Barrier, Lock
from pathlib import Path

import torch
from torch.nn import functional

Norm = Callable[[torch.Tensor], torch.Tensor]
Job = tuple[dict[str, str], str]

SUITE = Path(__file__).resolve().parent.parent / "suite.csv"
DTYPES = {"f32": torch.float32, "f16": torch.float16}


def make_norm(case: dict[str, str], x: torch.Tensor) -> Norm:
    op = case["op"]
    size = x.shape[1 if op in ("groupnorm", "instancenorm") else -1]
    weight = (1 + torch.randn(size) / 256).to(x)
    bias = (torch.randn(size) / 256).to(x)
    norms: dict[str, Norm] = {
        "layernorm": lambda t: functional.layer_norm(t, (size,), weight, bias),
        "rmsnorm": lambda t: functional.rms_norm(t, (size,), weight, 1e-5),
        "groupnorm": lambda t: functional.group_norm(t, int(case["groups"]), weight, bias),
        "instancenorm": lambda t: functional.instance_norm(t, weight=weight, bias=bias),
    }
    return norms[op]


def microseconds_each(norm: Norm, x: torch.Tensor) -> float:
    calls = 10 if x.numel() > 8_000_000 else 200
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(calls):
            x = norm(x)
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
            eager = make_norm(case, x)
            for peer, norm in (
                ("torch-eager", eager),
                ("torch-compile", torch.compile(eager, dynamic=False)),
            ):
                norm(norm(x))
                ready.append((f"{case['name']},{dtype},{peer}", norm, x))
        torch.cuda.synchronize()
    finally:
        all_compiled.wait()
    with gpu:
        for label, norm, x in ready:
            print(f"{label},{microseconds_each(norm, x):.2f}", flush=True)


def main() -> int:
    with SUITE.open(newline="") as file:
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
