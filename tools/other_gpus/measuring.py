"""Compiles cases for a target, with vknorm and with stock ncnn."""

import json
import shutil
import sys
from collections import Counter
from dataclasses import asdict, astuple, dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import listings
from mock_gpus import BUILD, Target, run

# ncnn has no FWHT or GRN, so those stand beside their nearest kin. A fused call is held to the norm alone.
STOCK_LAYERS = {
    "layernorm": "LayerNorm",
    "rmsnorm": "RMSNorm",
    "groupnorm": "GroupNorm",
    "instancenorm": "InstanceNorm",
    "fwht": "LayerNorm",
    "l2norm": "Normalize",
    "softmax": "Softmax",
    "grn": "InstanceNorm",
}

Events = list[list[str]]


@dataclass
class Case:
    name: str
    operator: str
    type: str
    shape: str

    @property
    def stock(self) -> str:
        return f"{STOCK_LAYERS[self.operator]}-{self.type}"


@dataclass
class Times:
    """CPU time. The total also has the making of the SPIR-V: kernel_spirv, or ncnn's glslang."""

    driver_ms: float
    total_ms: float


@dataclass
class Dispatch:
    strategy: str
    module: str
    threads: int
    quads: int
    input_share: float
    output_share: float
    figures: dict[str, int] = field(default_factory=dict)
    loads: Counter[int] = field(default_factory=Counter)  # Instructions of each width.
    stores: Counter[int] = field(default_factory=Counter)
    truncates_f16: bool = False


@dataclass
class Outcome:
    target: Target
    case: Case
    fault: str
    dispatches: list[Dispatch]
    ours: Times | None = None
    stock: Times | None = None


def describe(target: Target, tuning: str) -> tuple[str, list[Case]] | None:
    """The device and its driver, and all cases. None for a GPU that Mesa still has no driver for."""
    events, fault = run(target, "ours", [tuning])
    if target.awaits_driver and fault.startswith("no Vulkan device"):
        return None
    if fault:
        raise SystemExit(f"{target.name}: {fault}")
    device = next(f"{event[1]}, {event[2]}" for event in events if event[0] == "device")
    return device, [Case(*event[1:]) for event in events if event[0] == "case"]


def run_each(
    target: Target, program: str, options: list[str], names: list[str], capture: Path | None = None
) -> dict[str, Events]:
    """Each name's events, of which the last is its "end" with any fault. A crash costs only one name."""
    results: dict[str, Events] = {}
    while rest := [name for name in names if name not in results]:
        folder = capture / str(len(results)) if capture else None
        if folder:
            folder.mkdir()
        events, fault = run(target, program, options + rest, folder)
        current: Events = []
        for event in events:
            if event[0] == "begin":
                current = results[event[1]] = []
            if current[-1:] == [] or current[-1][0] != "end":
                current.append(event)
        if rest[0] not in results:
            return results | {name: [["end", f"the program did not start: {fault}"]] for name in rest}
        if current[-1][0] != "end":
            current.append(["end", fault])
    return results


def keep_least_times(
    least: dict[str, Times], target: Target, program: str, options: list[str], names: list[str]
) -> None:
    for name, events in run_each(target, program, options, names).items():
        if fault := events[-1][1]:
            print(f"{target.name}: {program} {name} is not timed: {fault}", file=sys.stderr)
            continue
        sums = [sum(float(e[1]) for e in events if e[0] == kind) for kind in ("driver_ms", "total_ms")]
        least[name] = Times(*map(min, sums, astuple(least[name]) if name in least else sums))


def time_both(target: Target, outcomes: list[Outcome], tuning: str, runs: int, reuse_stock: bool) -> None:
    store = BUILD / f"stock-{target.name}.json"
    stored = json.loads(store.read_text()) if reuse_stock and store.exists() else {}
    ours: dict[str, Times] = {}
    stock = {name: Times(**times) for name, times in stored.items()}
    missing = sorted({outcome.case.stock for outcome in outcomes} - set(stock))
    for _ in range(runs):  # In turns, since a machine's speed drifts.
        keep_least_times(ours, target, "ours", [tuning], [outcome.case.name for outcome in outcomes])
        keep_least_times(stock, target, "stock", [], missing)
    store.write_text(json.dumps({name: asdict(times) for name, times in stock.items()}))
    for outcome in outcomes:
        outcome.ours, outcome.stock = ours.get(outcome.case.name), stock.get(outcome.case.stock)


def read_dispatch(target: Target, events: Events, kept: Path | None) -> Dispatch:
    _, strategy, module, threads, quads, input_share, output_share = events[0]
    dispatch = Dispatch(strategy, module, int(threads), int(quads), float(input_share), float(output_share))
    # A dispatch that shares an earlier one's pipeline has none of its own.
    for stem in (event[1] for event in events if event[0] == "pipeline"):
        printed = "\n".join(event[1] for event in events if event[0] == "printed")
        listing = Path(f"{stem}.txt").read_text(errors="replace") + printed
        dispatch.figures = listings.figures({e[1]: float(e[2]) for e in events if e[0] == "statistic"})
        for is_store, bits in listings.ACCESSES[target.driver](listing):
            (dispatch.stores if is_store else dispatch.loads)[bits] += 1
        dispatch.truncates_f16 = listings.truncates_f16(listing)
        if kept:
            kept.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(f"{stem}.spv", f"{kept}.spv")
            Path(f"{kept}.txt").write_text(listing)
    return dispatch


def read_outcome(target: Target, case: Case, events: Events, keep: Path | None) -> Outcome:
    starts = [index for index, event in enumerate(events) if event[0] == "dispatch"]
    dispatches = [
        read_dispatch(target, events[start:end], keep and keep / target.name / f"{case.name}.{number}")
        for number, (start, end) in enumerate(zip(starts, [*starts[1:], None], strict=False), 1)
    ]
    return Outcome(target, case, events[-1][1], dispatches)


def measure(
    target: Target, cases: list[Case], tuning: str, runs: int, reuse_stock: bool, keep: Path | None
) -> list[Outcome]:
    names = [case.name for case in cases]
    with TemporaryDirectory() as folder:
        captured = run_each(target, "ours", [tuning], names, Path(folder))
        outcomes = [read_outcome(target, case, captured[case.name], keep) for case in cases]
    if runs > 0:
        time_both(target, outcomes, tuning, runs, reuse_stock)
    return outcomes
