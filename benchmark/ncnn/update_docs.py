#!/usr/bin/env python3
"""Rewrites the tables of docs/ncnn.md from the CSV files of perf_ncnn and vknorm-ncnn-compare."""

import argparse
import csv
import re
from collections.abc import Iterable
from pathlib import Path

Row = dict[str, str]

PAGE = Path(__file__).resolve().parents[2] / "docs" / "ncnn.md"
TYPES = ("f32", "f16")
VARIANTS = ("stock", "plugin", "fused")


def read_rows(paths: Iterable[Path]) -> list[Row]:
    return [row for path in paths for row in csv.DictReader(path.read_text().splitlines())]


def table(headings: list[str], lines: list[list[str]], labels: int) -> str:
    """The first `labels` columns are text, and the others figures."""
    rule = ["---"] * labels + ["--:"] * (len(headings) - labels)
    return "".join(f"| {' | '.join(line)} |\n" for line in [headings, rule, *lines])


def figure(row: Row, field: str, form: str) -> str:
    return format(float(row[field]), form) if row[field] else "–"


def error(row: Row, field: str) -> str:
    return figure(row, field, ".1e").replace("e-0", "e-").replace("e+0", "e").replace("nan", "NaN")


def layer_table(rows: list[Row], first_starts: list[Row]) -> str:
    by_case = {(row["name"], row["dtype"]): row for row in rows}
    starts = {(row["name"], row["dtype"]): row for row in first_starts}
    lines = []
    for name in dict.fromkeys(row["name"] for row in rows):
        line = [name, by_case[name, TYPES[0]]["shape"]]
        for row in (by_case[name, dtype] for dtype in TYPES):
            gain = f"**{float(row['stock_us']) / float(row['us']):.1f}x**" if row["stock_us"] else "–"
            line += [figure(row, "stock_us", ".1f"), figure(row, "us", ".1f"), gain]
        for row, field in ((starts[name, TYPES[-1]], "create_ms"), (by_case[name, TYPES[-1]], "recreate_ms")):
            line += [figure(row, f"stock_{field}", ".0f"), figure(row, field, ".0f")]
        lines.append(line)
    times = [heading for dtype in TYPES for heading in (f"{dtype} stock (µs)", "plugin", "gain")]
    creation = [f"{TYPES[-1]} creation (ms): stock", "plugin", "again: stock", "plugin"]
    return table(["Case", "Shape", *times, *creation], lines, 2)


def model_tables(rows: list[Row]) -> dict[str, str]:
    runs = {(row["model"], row["dtype"], row["variant"]): row for row in rows}
    times, errors = [], []
    for model in dict.fromkeys(row["model"] for row in rows):
        for dtype in TYPES:
            labels = [model.removesuffix(".ncnn"), dtype]
            columns = [runs[model, dtype, variant] for variant in VARIANTS]
            stock, *others = (float(row["ms"]) for row in columns)
            times.append(
                [*labels, f"{stock:.2f}"]
                + [f"{ms:.2f} ({stock / ms:.2f}x)" for ms in others]
                + [f"{float(row['load_ms']) + float(row['first_ms']):.0f}" for row in columns]
            )
            fields = ("relative_error", "relative_error_expected")
            errors.append(labels + [error(row, field) for field in fields for row in columns])

    def headings(*topics: str) -> list[str]:
        return ["Model", "Type", *(name for topic in topics for name in (f"{topic}: stock", *VARIANTS[1:]))]

    return {
        "model times": table(headings("Inference (ms)", "Load and first inference (ms)"), times, 2),
        "model errors": table(headings("Against fp32 CPU", "Against PyTorch"), errors, 2),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--layers", type=Path, help="the CSV file of perf_ncnn")
    parser.add_argument("--creation", type=Path, nargs="+", help="its files from a process for each case")
    parser.add_argument("--models", type=Path, nargs="+", help="those of vknorm-ncnn-compare, in f32 and f16")
    arguments = parser.parse_args()
    tables = model_tables(read_rows(arguments.models)) if arguments.models else {}
    if arguments.layers:
        first_starts = read_rows(arguments.creation or [arguments.layers])
        tables["layer times"] = layer_table(read_rows([arguments.layers]), first_starts)
    page = PAGE.read_text(encoding="utf-8")
    for name, text in tables.items():
        # A table is the run of lines that begin with a bar after its comment.
        page, found = re.subn(rf"(<!-- {name} -->\n\n)(\|.*\n)*\n*", rf"\g<1>{text}\n", page)
        if found != 1:
            parser.error(f"{PAGE} has no place for the {name}")
    PAGE.write_text(page, encoding="utf-8")


if __name__ == "__main__":
    main()
