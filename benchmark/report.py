#!/usr/bin/env python3
"""Draws the chart of models, and fills their table in docs/performance.md, from docs/figures/models.csv."""

import csv
import re
from pathlib import Path

import matplotlib.pyplot as plt

Row = dict[str, str]

DOCS = Path(__file__).resolve().parents[1] / "docs"
FIGURES = DOCS / "figures"
OURS = "#0b4fa8"


def gain(model: Row) -> float:
    return float(model["gain"])


def model_table(models: list[Row]) -> str:
    lines = [["Model", "Stock ncnn (ms)", "Gain", "Without transfers"], ["---", "--:", "--:", "--:"]]
    for model in models:
        lines.append(
            [model["model"], *(f"{float(model[key]):.2f}" for key in ("stock_ms", "gain", "gpu_gain"))]
        )
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def draw_models(models: list[Row], device: str) -> None:
    figure, panel = plt.subplots(figsize=(8, 7.5), layout="constrained")
    names = [model["model"] for model in models]
    panel.barh(names, 100, color="#dddddd", label="stock ncnn")
    bars = panel.barh(
        names, [100 / gain(model) for model in models], color=OURS, label="with vknorm::load_param"
    )
    panel.bar_label(bars, [f"{gain(model):.{2 if gain(model) < 10 else 0}f}x" for model in models], padding=3)
    panel.set(
        xlim=(0, 104),
        ylim=(len(names) - 0.4, -0.6),
        xlabel="time of an inference in f16 with transfers, in % of stock ncnn's",
    )
    panel.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    figure.suptitle(f"Whole models on an {device}: shorter is faster")
    figure.savefig(FIGURES / "models.svg", metadata={"Date": None})


def main() -> None:
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "vknorm", "font.size": 9})
    with (FIGURES / "models.csv").open(newline="") as file:
        models = sorted(csv.DictReader(file), key=gain, reverse=True)
    draw_models(models, models[0]["device"])
    page = DOCS / "performance.md"
    text = re.sub(
        r"(<!-- models -->\n\n)(\|.*\n\n?)*", rf"\g<1>{model_table(models)}\n", page.read_text("utf-8")
    )
    page.write_text(text, "utf-8")


if __name__ == "__main__":
    main()
