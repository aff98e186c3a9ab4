"""Prints the outcomes."""

import csv
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import verdicts
from listings import STATISTICS
from measuring import Outcome

Row = dict[str, str]

SHOWN = (
    "target case dispatches reads ms stock_ms ratio strategy threads quads simd instructions registers "
    "spills scratch loads stores"
).split()
CASE_COLUMNS = SHOWN[:7]
LEGEND = """\
ms: CPU time of all the case's pipelines, kernel_spirv included. stock_ms: the driver's time alone, without
glslang's, for all of stock ncnn's pipelines for the operator. A fused call is held to the plain norm.
ncnn has no FWHT: those ratios, in brackets, are to its LayerNorm and are not judged.
loads, stores: instructions x the bits that each moves for a thread."""


def widths(counts: Counter[int]) -> str:
    return " ".join(f"{count}x{bits}" for bits, count in sorted(counts.items(), reverse=True))


def case_row(outcome: Outcome) -> Row:
    row = {
        "target": outcome.target.name,
        "case": outcome.case.name,
        "dispatches": str(len(outcome.dispatches)),
        "reads": f"{verdicts.reads(outcome):g}",
        "failures": "; ".join(verdicts.failures(outcome)),
        "misses": "; ".join(verdicts.misses(outcome)),
    }
    if ours := outcome.ours:
        row |= {"ms": f"{ours.total_ms:.1f}", "ms_in_driver": f"{ours.driver_ms:.1f}"}
    if ours and (stock := outcome.stock):
        row |= {
            "stock_ms": f"{stock.driver_ms:.1f}",
            "ratio": ("{:.2f}" if verdicts.is_norm(outcome) else "({:.2f})").format(verdicts.ratio(outcome)),
            "stock_ms_with_glslang": f"{stock.total_ms:.1f}",
        }
    return row


def dispatch_rows(outcome: Outcome) -> list[Row]:
    return [
        case_row(outcome)
        | {"strategy": d.strategy, "module": d.module, "threads": str(d.threads), "quads": str(d.quads)}
        | {name: str(d.figures.get(name, "-")) for name in STATISTICS}
        | {"loads": widths(d.loads), "stores": widths(d.stores)}
        for d in outcome.dispatches
    ] or [case_row(outcome)]


def print_table(columns: list[str], rows: list[Row]) -> None:
    lines = [columns, *([row.get(column, "") for column in columns] for row in rows)]
    sizes = [max(map(len, cells)) for cells in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(str.ljust, line, sizes)).rstrip())
    print()


def summary_row(target: str, outcomes: list[Outcome]) -> Row:
    pipelines = [dispatch for outcome in outcomes for dispatch in outcome.dispatches if dispatch.figures]
    row = {"target": target, "spilling": f"{sum(map(verdicts.spills, pipelines))} of {len(pipelines)}"}
    if ratios := verdicts.judged_ratios(outcomes):
        row |= {"median": f"{median(ratios):.2f}", "worst": f"{max(ratios):.2f}"}
    if transforms := [value for o in outcomes if not verdicts.is_norm(o) and (value := verdicts.ratio(o))]:
        row["worst FWHT"] = f"({max(transforms):.2f})"
    return row


def remarks(outcomes: list[Outcome]) -> Iterator[str]:
    for word, judge in (("FAILED", verdicts.failures), ("missed", verdicts.misses)):
        cases: dict[str, list[str]] = {}
        for outcome in outcomes:
            for what in judge(outcome):
                cases.setdefault(what, []).append(outcome.case.name)
        yield from (f"{word}, {what}: {' '.join(names)}" for what, names in cases.items())
    if verdicts.misses_median(outcomes):
        yield f"missed, a median ratio over {verdicts.MEDIAN_RATIO}"


def print_report(by_target: dict[str, list[Outcome]]) -> None:
    rows = [
        row if index == 0 else row | dict.fromkeys(CASE_COLUMNS, "")
        for outcomes in by_target.values()
        for outcome in outcomes
        for index, row in enumerate(dispatch_rows(outcome))
    ]
    print_table(SHOWN, rows)
    print(LEGEND, end="\n\n")
    summaries = [summary_row(target, outcomes) for target, outcomes in by_target.items()]
    print_table(["target", "spilling", "median", "worst", "worst FWHT"], summaries)
    for target, outcomes in by_target.items():
        for remark in remarks(outcomes):
            print(f"{target}: {remark}")


def write_csv(path: Path, outcomes: list[Outcome]) -> None:
    """A line for each dispatch."""
    more = ["occupancy", "module", "ms_in_driver", "stock_ms_with_glslang", "failures", "misses"]
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, SHOWN + more)
        writer.writeheader()
        writer.writerows(row for outcome in outcomes for row in dispatch_rows(outcome))
