"""Times sched and its peers on the same kernels and inputs, and checks every answer."""

import argparse
import contextlib
import json
import random
import sys
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from statistics import median

import report
from machine import cpuinfo, pick_cpus
from peers import PEERS
from process import Worker
from reference import reference
from spec import DEFAULT_TABLE, Job, Kernel, load_table


def contest(kernel: Kernel, cpus: tuple[int, ...], args: argparse.Namespace) -> report.Row:
    job = Job(kernel.family, kernel.payload, kernel.depth, args.kernels, cpus, args.libs)
    one_set = {args.seed: reference(kernel, args.seed)}
    workers: dict[str, Worker] = {}
    with contextlib.ExitStack() as stack:
        for peer in args.peers:
            second = {args.seed + 1: reference(kernel, args.seed + 1)} if peer == "sched" else {}
            workers[peer] = worker = stack.enter_context(contextlib.closing(Worker(peer, job, one_set | second)))
            chosen = worker.ask(args.timeout, "choose")
            worker.result |= chosen
        rounds: dict[str, list[dict[str, float]]] = {peer: [] for peer in workers}
        for turn in range(args.rounds):
            for peer in random.Random(turn).sample(args.peers, len(args.peers)):
                rounds[peer].append(workers[peer].ask(args.timeout, "round", args.seconds))
        for peer, worker in workers.items():
            if verified := worker.ask(args.timeout, "verify"):
                times = [r["seconds"] for r in rounds[peer]]
                worker.result |= {k: median(r[k] for r in rounds[peer]) for k in rounds[peer][0]}
                worker.result |= {"rounds": times, "spread": max(times) / min(times) - 1} | verified
    results = {peer: worker.result for peer, worker in workers.items()}
    sizes = {"flops": kernel.flops, "bytes": kernel.payload.nbytes}
    return {"name": kernel.name, **sizes, "peers": results, "best": report.rank(results)}


def versions(peers: list[str]) -> dict[str, str]:
    found = {}
    for package in (package for peer in peers for package in PEERS[peer].packages):
        with contextlib.suppress(PackageNotFoundError):
            found[package] = version(package)
    return found


def parse() -> argparse.Namespace:
    def path(text: str) -> Path:
        return Path(text).resolve()

    def names(text: str) -> list[str]:
        return text.split(",")

    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--kernels", type=path, default=DEFAULT_TABLE, help="a Python file that defines KERNELS")
    add("--only", type=names, help="kernel names, separated by commas")
    add("--peers", type=names, default=list(PEERS), help=f"some of {','.join(PEERS)}")
    add("--libs", type=path, help="folder of sched's <name>.so; enters sched")
    add("--threads", type=int, default=1)
    add("--rounds", type=int, default=5)
    add("--seconds", type=float, default=0.2, help="timed for each peer in each round")
    add("--timeout", type=float, default=300, help="seconds allowed to compile, or for a round")
    add("--seed", type=int, default=0)
    add("--json", type=path, help="write all results to this file")
    add("--write-payloads", type=path, metavar="DIR", help="write <name>.mlir files and stop")
    args = parser.parse_args()
    if unknown := set(args.peers) - set(PEERS):
        parser.error(f"unknown peers: {', '.join(sorted(unknown))}")
    if args.rounds < 1 or args.seed < 0:
        parser.error("--rounds must be positive and --seed not negative")
    for given in (args.kernels, args.libs, args.json and args.json.parent):
        if given and not given.exists():
            parser.error(f"{given} does not exist")
    args.peers = [p for p in PEERS if (args.libs if p == "sched" else p in args.peers)]
    return args


def main() -> int:
    args = parse()
    table = load_table(args.kernels, args.only)
    if args.write_payloads:
        args.write_payloads.mkdir(parents=True, exist_ok=True)
        for name, kernel in table.items():
            (args.write_payloads / f"{name}.mlir").write_text(kernel.payload.mlir)
        return 0

    cpus, width = pick_cpus(args.threads), max(12, *map(len, table))
    setup = {"cpu": cpuinfo("model name"), "cpus": cpus, "versions": versions(args.peers)}
    setup |= {key: getattr(args, key) for key in ("threads", "rounds", "seconds", "seed")}
    print(f"{setup['cpu']}, CPUs {list(cpus)}\n{report.header(args.peers, width)}", flush=True)
    rows = []
    for kernel in table.values():
        rows.append(contest(kernel, cpus, args))
        print(report.line(rows[-1], width), flush=True)
        if args.json:
            document = setup | {"kernels": rows, "summary": report.summarise(rows)}
            args.json.write_text(json.dumps(document, indent=1) + "\n")
    print("", *report.footer(rows), sep="\n")
    return int(any(row["peers"]["sched"]["status"] != "ok" for row in rows)) if args.libs else 0


if __name__ == "__main__":
    sys.exit(main())
