#!/usr/bin/env python3
"""Draws the charts, and fills the tables of docs/performance.md, from the CSV files in docs/figures."""

import csv
import math
import re
from pathlib import Path

import matplotlib.pyplot as plt

Row = dict[str, str]
Times = dict[tuple[str, str], dict[str, float]]  # By case and type, then by implementation.

ROOT = Path(__file__).resolve().parents[1]
FIGURES = ROOT / "docs" / "figures"
TYPES = ("f32", "f16")
OURS = "#0b4fa8"
PEERS = {
    "ncnn": ("stock ncnn", "#d55e00", "s"),
    "torch-eager": ("PyTorch eager", "#999999", "^"),
    "torch-compile": ("torch.compile", "#009e73", "D"),
    "vknorm": ("vknorm", OURS, "o"),
}


def read_rows(path: Path) -> list[Row]:
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def multiples_of_a_copy(cases: list[Row]) -> Times:
    variants = {case["name"]: case.get("variant", "plain") for case in cases}
    own = [row for row in read_rows(FIGURES / "vknorm.csv") if variants.get(row["name"]) == row["variant"]]
    copies = {(row["name"], row["dtype"]): float(row["copy_us"]) for row in own}
    stock = [row | {"peer": "ncnn", "us": row["stock_us"]} for row in read_rows(FIGURES / "ncnn.csv")]
    times: Times = {key: {} for key in copies}
    for row in [*own, *stock, *read_rows(FIGURES / "peers.csv")]:
        if row["us"] and (key := (row["name"], row["dtype"])) in copies:
            times[key][row.get("peer", "vknorm")] = float(row["us"]) / copies[key]
    return times


def table(headings: list[str], lines: list[list[str]], labels: int) -> str:
    """The first `labels` columns are text, and the others figures."""
    rule = ["---"] * labels + ["--:"] * (len(headings) - labels)
    return "".join(f"| {' | '.join(line)} |\n" for line in [headings, rule, *lines])


def operator_table(cases: list[Row]) -> str:
    times = multiples_of_a_copy(cases)

    def cell(name: str, peer: str) -> str:
        ratios = [times[name, dtype].get(peer) for dtype in TYPES]
        return ", ".join(
            "–" if ratio is None else f"{ratio:.{2 if peer == 'vknorm' else 1}f}" for ratio in ratios
        )

    peers = list(reversed(PEERS))
    lines = [
        [
            case["op"],
            case["shape"],
            case["variant"],
            case["target"],
            *(cell(case["name"], peer) for peer in peers),
        ]
        for case in cases
    ]
    return table(["Operator", "Shape", "Variant", "Aim", *(PEERS[peer][0] for peer in peers)], lines, 3)


def gain(model: Row) -> float:
    return float(model["stock_ms"]) / float(model["load_param_ms"])


def model_table(models: list[Row]) -> str:
    lines = [
        [model["model"], model["inputs"], f"{float(model['stock_ms']):.2f}", f"{gain(model):.2f}"]
        for model in models
    ]
    return table(["Model", "Inputs", "Stock ncnn (ms)", "Gain"], lines, 2)


def draw_models(models: list[Row], device: str) -> None:
    figure, panel = plt.subplots(figsize=(8, 7), layout="constrained")
    names = [model["model"] for model in models]
    panel.barh(names, 100, color="#dddddd", label="stock ncnn")
    bars = panel.barh(
        names, [100 / gain(model) for model in models], color=OURS, label="with vknorm::load_param"
    )
    panel.bar_label(bars, [f"{gain(model):.{2 if gain(model) < 10 else 0}f}x" for model in models], padding=3)
    panel.set(
        xlim=(0, 104),
        ylim=(len(names) - 0.4, -0.6),
        xlabel="time of an inference in f16, in % of stock ncnn's",
    )
    panel.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    figure.suptitle(f"Whole models on an {device}: shorter is faster")
    figure.savefig(FIGURES / "models.svg", metadata={"Date": None})


def draw_suite(cases: list[Row], device: str) -> None:
    times = multiples_of_a_copy(cases)
    figure, panels = plt.subplots(1, len(TYPES), figsize=(9.5, 9.5), sharey=True, layout="constrained")
    for panel, dtype in zip(panels, TYPES, strict=True):
        panel.axvline(1, color="black", linewidth=0.8)
        for peer, (label, color, marker) in PEERS.items():
            ratios = [times[case["name"], dtype].get(peer, math.nan) for case in cases]
            size = 34 if peer == "vknorm" else 18
            panel.scatter(ratios, range(len(cases)), size, color, marker=marker, label=label, zorder=3)
        panel.set(xscale="log", title=dtype, xlabel="time, as a multiple of a copy's")
        panel.xaxis.set_major_formatter("{x:g}x")
        panel.grid(color="#e8e8e8")
    panels[0].set_yticks(range(len(cases)), [f"{case['name']}  {case['shape']}" for case in cases])
    panels[0].set_ylim(len(cases) - 0.4, -0.6)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4, reverse=True)
    figure.suptitle(f"{device}: further left is faster")
    figure.savefig(FIGURES / "suite.svg", metadata={"Date": None})


def main() -> None:
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "vknorm", "font.size": 9})
    device = read_rows(FIGURES / "vknorm.csv")[0]["device"]
    models = sorted(read_rows(FIGURES / "models.csv"), key=gain, reverse=True)
    draw_models(models, models[0]["device"])
    draw_suite(read_rows(ROOT / "benchmark" / "suite.csv"), device)
    tables = {
        "models": model_table(models),
        "operators": operator_table(read_rows(ROOT / "benchmark" / "operators.csv")),
    }
    page = ROOT / "docs" / "performance.md"
    text = page.read_text("utf-8")
    for name, lines in tables.items():
        text = re.sub(rf"(<!-- {name} -->\n\n)(\|.*\n)*", rf"\g<1>{lines}", text)
    page.write_text(text, "utf-8")


if __name__ == "__main__":
    main()
