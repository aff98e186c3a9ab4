#!/usr/bin/env python3
"""Makes the chart and the table of docs/performance.md from one run's CSV files."""

import argparse
import csv
import math
import re
from pathlib import Path

import matplotlib.pyplot as plt

Key = tuple[str, str]  # case, type
Times = dict[Key, dict[str, float]]

DOCS = Path(__file__).resolve().parents[1] / "docs"
TYPES = ("f32", "f16")
PEERS = {
    "ncnn": ("stock ncnn", "#d55e00", "s"),
    "ggml": ("ggml", "#e69f00", "v"),
    "torch-eager": ("PyTorch eager", "#999999", "^"),
    "torch-compile": ("torch.compile", "#009e73", "D"),
    "plain": ("vknorm", "#0b4fa8", "o"),
}
VARIANTS = {
    "no-subgroups": "no subgroups",
    "pack4": "pack4",
    "channels-last": "channels last",
    "fused": "fused",
}


def read_rows(path: Path) -> list[dict[str, str]]:
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def collect(own: list[dict[str, str]], ncnn: Path, peers: list[Path]) -> Times:
    """Each time as a multiple of its copy, beside the plain copy's own microseconds."""
    times: Times = {}
    for row in own:
        entry = times.setdefault((row["name"], row["dtype"]), {})
        entry[row["variant"]] = float(row["us"]) / float(row["copy_us"])
        if row["variant"] == "plain":
            entry["copy"] = float(row["copy_us"])
    others = [row | {"peer": "ncnn", "us": row["stock_us"]} for row in read_rows(ncnn) if row["stock_us"]]
    for row in others + [row for path in peers for row in read_rows(path)]:
        entry = times[row["name"], row["dtype"]]
        entry[row["peer"]] = float(row["us"]) / entry["copy"]
    return times


def measured(times: Times) -> list[str]:
    return [peer for peer in PEERS if any(peer in entry for entry in times.values())]


def table(times: Times, shapes: dict[str, str]) -> str:
    peers = [peer for peer in measured(times) if peer != "plain"]
    headings = ["vknorm", *(PEERS[peer][0] for peer in peers), *VARIANTS.values()]
    lines = [["Case", "Shape", "Type", "Copy (µs)", *headings], ["---"] * 3 + ["--:"] * (len(headings) + 1)]
    for name, shape in shapes.items():
        for dtype in TYPES:
            entry = times[name, dtype]
            best = min(entry.get(peer, math.inf) for peer in PEERS)
            cells = [f"{entry[key]:.2f}" if key in entry else "" for key in ("plain", *peers, *VARIANTS)]
            for at in range(1 + len(peers)):
                cells[at] = f"**{cells[at]}**" if cells[at] == f"{best:.2f}" else cells[at]
            labels = [name, shape] if dtype == TYPES[0] else ["", ""]
            lines.append([*labels, dtype, f"{entry['copy']:.1f}", *cells])
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def draw_chart(times: Times, shapes: dict[str, str], device: str) -> None:
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "vknorm", "font.size": 9})
    figure, panels = plt.subplots(1, len(TYPES), figsize=(9.5, 8.4), sharey=True, layout="constrained")
    for panel, dtype in zip(panels, TYPES, strict=True):
        panel.axvline(1, color="black", linewidth=0.8)
        for peer in measured(times):
            label, color, marker = PEERS[peer]
            ratios = [times[name, dtype].get(peer, math.nan) for name in shapes]
            panel.scatter(
                ratios,
                range(len(shapes)),
                34 if peer == "plain" else 18,
                color,
                marker=marker,
                label=label,
                zorder=3,
            )
        panel.set(xscale="log", xlim=(0.5, 130), title=dtype, xlabel="time, as a multiple of a copy's")
        ticks = [1, 2, 5, 10, 20, 50, 100]
        panel.set_xticks(ticks, [f"{tick}x" for tick in ticks])
        panel.grid(color="#e8e8e8")
    panels[0].set_yticks(range(len(shapes)), [f"{name}  {shape}" for name, shape in shapes.items()])
    panels[0].set_ylim(len(shapes) - 0.4, -0.6)
    panels[1].legend(*panels[0].get_legend_handles_labels(), loc="lower right", reverse=True)
    figure.suptitle(f"{device}: further left is faster")
    figure.savefig(DOCS / "speed.svg", metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("vknorm", type=Path, help="from perf_layernorm")
    parser.add_argument("ncnn", type=Path, help="from perf_ncnn")
    parser.add_argument("peers", type=Path, nargs="+", help="from perf_ggml and time_torch.py")
    arguments = parser.parse_args()
    own = read_rows(arguments.vknorm)
    shapes = {row["name"]: row["shape"] for row in own}
    times = collect(own, arguments.ncnn, arguments.peers)
    draw_chart(times, shapes, own[0]["device"])
    page = DOCS / "performance.md"
    text = re.sub(r"(<!-- times -->\n\n)(\|.*\n)*", rf"\g<1>{table(times, shapes)}", page.read_text("utf-8"))
    page.write_text(text, "utf-8")


if __name__ == "__main__":
    main()
