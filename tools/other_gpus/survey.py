"""Compiles the kernels of real models' calls with Mesa's compilers, for GPUs that need not be there, and
prints what each compiler made of them. Nothing is run. Fails on a spill, scratch memory, a failed compile,
or f16 that is rounded towards zero."""

import argparse
import sys
from fnmatch import fnmatch
from pathlib import Path

import tables
import verdicts
from measuring import Outcome, describe, measure
from mock_gpus import BUILD, TARGETS

EMULATED_CASES = (
    "ln768-f16p4 ln4096-f32 ln4099-f16 ln8192-f16 rms128-f16 rms4096-f16p4 gn320-f16p4 gn128-f32 "
    "fwht4096-f16 fused4096-f16"
).split()


def matching(kind: str, names: list[str], patterns: list[str]) -> list[str]:
    """A pattern is a name, one with wildcards, or what comes before a name's hyphen."""
    chosen = set()
    for pattern in patterns:
        found = {name for name in names if fnmatch(name, pattern) or fnmatch(name, f"{pattern}-*")}
        if not found:
            raise SystemExit(f"There is no {kind} {pattern}, only {', '.join(names)}")
        chosen |= found
    return [name for name in names if name in chosen]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/other-gpus", description=__doc__)
    add = parser.add_argument
    names = ", ".join(target.name for target in TARGETS)
    add("targets", nargs="*", metavar="TARGET", help=f"{names}, or a family such as amd; by default all")
    add(
        "--case", action="append", help="only this case, such as ln4096-f16, ln4096 or 'gn*'; may be repeated"
    )
    add("--tuning", default="", metavar="A=1,B=2", help="changes to each target's own tuning")
    add("--keep", type=Path, metavar="FOLDER", help="write each pipeline's SPIR-V and assembly there")
    add("--csv", type=Path, metavar="FILE", default=BUILD / "results.csv", help="by default %(default)s")
    add(
        "--runs",
        type=int,
        default=3,
        metavar="N",
        help="take the least of N timings: 3, but 1 for Mali; 0 for none",
    )
    add("--reuse-stock", action="store_true", help="take stock ncnn's times from the last run that had them")
    arguments = parser.parse_args()
    if arguments.runs < 0:
        parser.error("--runs cannot be negative")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    targets = {target.name: target for target in TARGETS}
    by_target: dict[str, list[Outcome]] = {}
    skipped = []
    for name in matching("target", list(targets), arguments.targets or ["*"]):
        target = targets[name]
        described = describe(target, arguments.tuning)
        if described is None:
            skipped.append(name)
            continue
        device, cases = described
        patterns = arguments.case or (EMULATED_CASES if target.emulated else ["*"])
        chosen = matching("case", [case.name for case in cases], patterns)
        print(f"{name}: {device}", file=sys.stderr)
        cases = [case for case in cases if case.name in chosen]
        runs = min(arguments.runs, 1) if target.emulated else arguments.runs
        by_target[name] = measure(
            target, cases, arguments.tuning, runs, arguments.reuse_stock, arguments.keep
        )
    outcomes = [outcome for outcomes in by_target.values() for outcome in outcomes]
    tables.print_report(by_target)
    for name in skipped:
        print(f"{name}: skipped, since this Mesa has no Vulkan driver for it")
    if arguments.reuse_stock:
        print("Stock ncnn's times may be from an earlier run.")
    tables.write_csv(arguments.csv, outcomes)
    return 1 if not outcomes or any(map(verdicts.failures, outcomes)) else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except OSError as error:
        sys.exit(str(error))
