"""Ratios, their summary, and the printed table."""

from statistics import geometric_mean
from typing import Any

from peers import PEERS

Row = dict[str, Any]
KINDS = ("library", "compiler")
MARKS = {"unsupported": "-", "wrong": "WRONG", "failed": "FAILED"}


def rank(results: dict[str, Row]) -> Row:
    """The fastest right peer of each kind, and its time over sched's: above one, sched wins."""
    times = {peer: r["seconds"] for peer, r in results.items() if r["status"] == "ok"}
    best = {}
    for kind in KINDS:
        if rivals := [(t, peer) for peer, t in times.items() if PEERS[peer].kind == kind]:
            seconds, peer = min(rivals)
            ratio = seconds / times["sched"] if "sched" in times else None
            best[kind] = {"peer": peer, "seconds": seconds, "ratio": ratio}
    return best


def summarise(rows: list[Row]) -> Row:
    summary = {}
    for kind in KINDS:
        ratios = {row["name"]: r for row in rows if (r := row["best"].get(kind, {}).get("ratio"))}
        if ratios:
            summary[kind] = {
                "geomean": geometric_mean(ratios.values()),
                "minimum": min(ratios.values()),
                "minimum_at": min(ratios, key=ratios.__getitem__),
                "kernels": len(ratios),
                "left_out": [row["name"] for row in rows if row["name"] not in ratios],
            }
    return summary


def header(peers: list[str], width: int) -> str:
    cells = "".join(f"{peer:>10}" for peer in peers)
    ratios = f"{'library/sched':>17}{'compiler/sched':>17}" if "sched" in peers else ""
    return f"{'microseconds':<{width}}{cells}{'best GF/s':>11}{'GB/s':>7}{ratios}"


def line(row: Row, width: int) -> str:
    results, text = row["peers"].values(), f"{row['name']:<{width}}"
    for r in results:
        text += f"{r['seconds'] * 1e6:10.1f}" if r["status"] == "ok" else f"{MARKS[r['status']]:>10}"
    if best := min((r["seconds"] for r in results if r["status"] == "ok"), default=None):
        text += f"{row['flops'] / best / 1e9:11.1f}{row['bytes'] / best / 1e9:7.1f}"
    else:
        text += f"{'-':>11}{'-':>7}"
    for kind in KINDS if "sched" in row["peers"] else ():
        rival = row["best"].get(kind, {})
        text += f"{rival['ratio']:8.2f} {rival['peer']:<8}" if rival.get("ratio") else f"{'-':>8}{'':9}"
    return text.rstrip()


def footer(rows: list[Row]) -> list[str]:
    lines = []
    for kind, s in summarise(rows).items():
        lines.append(
            f"best {kind} / sched: geometric mean {s['geomean']:.3f}, minimum {s['minimum']:.3f}"
            f" ({s['minimum_at']}), over {s['kernels']} of {len(rows)} kernels"
        )
    blas = {r["variant"] for row in rows if "variant" in (r := row["peers"].get("numpy", {}))}
    lines += [f"numpy ran on {name}" for name in blas]
    for row in rows:
        for peer, r in row["peers"].items():
            where = f"{row['name']}, {peer}"
            if r["status"] in ("wrong", "failed"):
                lines.append(f"{where}: {MARKS[r['status']]}, not ranked: {r['reason']}")
            elif r["status"] == "ok":
                lines += [f"{where}: dropped '{k}': {v}" for k, v in r["wrong_variants"].items()]
                if peer == "tvm":
                    lines.append(f"{where}: {r['variant']}")
                if r["spread"] > 0.15:
                    lines.append(f"{where}: noisy, rounds differ by {r['spread']:.0%}")
                if r["faults_per_call"] > 8:
                    lines.append(f"{where}: {r['faults_per_call']:.0f} page faults per call")
    return lines
