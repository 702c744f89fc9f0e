"""Turns the JSON of compare.py, one file for each thread count, into a Markdown table and a plot."""

import argparse
import json
import math
from html import escape
from pathlib import Path
from statistics import geometric_mean
from typing import Any

Run = dict[str, Any]
COLOURS = ("#0072b2", "#e69f00", "#009e73")
# The plot's axis runs over these ratios, and has this many pixels for each doubling.
TICKS = (0.5, 1, 2, 4)
DOUBLING = 160
LEFT, TOP, BAR = 130, 50, 9


def ratio(row: Run, peers: list[str]) -> float | None:
    """The fastest right one of `peers` over sched: above one, sched wins."""
    times = {peer: result["seconds"] for peer, result in row["peers"].items() if result["status"] == "ok"}
    rivals = [times[peer] for peer in peers if peer in times]
    return float(min(rivals) / times["sched"]) if rivals and "sched" in times else None


def table(run: Run) -> str:
    lines = ["| Kernel | sched, µs | Best library | Best compiler |", "|---|---|---|---|"]
    for row in run["kernels"]:
        own = row["peers"]["sched"]
        cells = [row["name"], f"{own['seconds'] * 1e6:,.1f}" if own["status"] == "ok" else own["status"]]
        for best in (row["best"].get(kind, {}) for kind in ("library", "compiler")):
            cells.append(f"{best['ratio']:.2f} {best['peer']}" if best.get("ratio") else "-")
        lines.append(f"| {' | '.join(cells)} |")
    means = (run["summary"].get(kind, {}).get("geomean") for kind in ("library", "compiler"))
    lines.append(f"| Geometric mean | | {' | '.join(f'{mean:.2f}' if mean else '-' for mean in means)} |")
    alone = {peer: [r for row in run["kernels"] if (r := ratio(row, [peer]))] for peer in ("torch", "iree")}
    lines += ["", *(f"Over {peer} alone: {geometric_mean(found):.2f}." for peer, found in alone.items() if found)]
    return "\n".join(lines)


def plot(runs: list[Run]) -> str:
    def x(value: float) -> float:
        return round(LEFT + DOUBLING * math.log2(min(max(value, TICKS[0]), TICKS[-1]) / TICKS[0]), 1)

    def text(left: float, top: float, words: str, anchor: str = "start", colour: str = "black") -> str:
        return f'<text x="{left}" y="{top}" text-anchor="{anchor}" fill="{colour}">{escape(words)}</text>'

    names, pitch = [row["name"] for row in runs[0]["kernels"]], BAR * len(runs) + 8
    bottom = TOP + pitch * len(names)
    shapes = [text(LEFT, 18, "Time of the fastest peer over that of sched")]
    for tick in TICKS:
        shapes.append(f'<path d="M{x(tick)} {TOP}V{bottom}" stroke="{"black" if tick == 1 else "#ddd"}"/>')
        shapes.append(text(x(tick), bottom + 16, f"{tick}x", "middle"))
    shapes += [text(LEFT - 8, TOP + pitch * (at + 0.6), name, "end") for at, name in enumerate(names)]
    for series, (run, colour) in enumerate(zip(runs, COLOURS, strict=False)):
        shapes.append(text(LEFT + 90 * series, 38, f"threads: {run['threads']}", colour=colour))
        for row in run["kernels"]:
            if row["name"] in names and (found := ratio(row, [peer for peer in row["peers"] if peer != "sched"])):
                top = TOP + pitch * names.index(row["name"]) + BAR * (series + 1)
                shapes.append(f'<path d="M{x(1)} {top}H{x(found)}" stroke="{colour}" stroke-width="{BAR - 1}"/>')
    size = f'width="{x(TICKS[-1]) + 30}" height="{bottom + 26}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    return "\n".join([head, f'<rect {size} fill="white"/>', *shapes, "</svg>", ""])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+", type=Path, help="files written by --json")
    parser.add_argument("--plot", type=Path, required=True, help="the SVG file to write")
    arguments = parser.parse_args()
    runs = [json.loads(path.read_text()) for path in arguments.runs]
    arguments.plot.write_text(plot(runs))
    for run in runs:
        print(f"Threads: {run['threads']}\n\n{table(run)}\n")


if __name__ == "__main__":
    main()
