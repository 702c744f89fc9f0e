"""Runs random ONNX graphs through sched, and fails if a result is wrong or a graph is refused.

Many small graphs share a model. The results of every step are outputs, and each step is judged on the operands that
sched itself computed. So no tolerance has to allow for how errors grow along a graph.
"""

import argparse
import contextlib
import os
import subprocess
import tempfile
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
from graph import OPSETS, Graph, Unsuited
from oracles import Array, Feeds, by_any_oracle, judge, make_model
from steps import STEPS

GRAPHS_IN_A_MODEL = 25


class Refused(Exception):
    """What sched printed."""


def random_graph(seed: int) -> Graph:
    random = np.random.default_rng(seed)
    opset = OPSETS[seed // GRAPHS_IN_A_MODEL * 5 % len(OPSETS)]
    graph = Graph(f"g{seed}", opset, random, weight_share=float(random.choice([0, 0.3, 0.3, 1])))
    length = graph.between(1, 5)
    while len(graph.steps) < length:
        with contextlib.suppress(Unsuited):
            graph.pick(STEPS)(graph)
    return graph


def weight(name: str, array: Array) -> onnx.TensorProto:
    """Half of all weights are stored as lists of numbers, and the others as raw bytes."""
    if array.size % 2:
        return onnx.numpy_helper.from_array(array, name)
    return onnx.helper.make_tensor(name, onnx.helper.np_dtype_to_tensor_dtype(array.dtype), array.shape, array)


def run(options: argparse.Namespace, graphs: list[Graph]) -> Feeds:
    """All values of some graphs, by name, with the results as sched computes them."""
    steps = [step for graph in graphs for step in graph.steps]
    used = {name for step in steps for name in step.inputs}
    given = {name: array for graph in graphs for name, array in graph.given.items() if name in used}
    weights = {name for graph in graphs for name in graph.weights}
    feeds = {name: array for name, array in given.items() if name not in weights}
    outputs = [name for step in steps for name in step.outputs]
    model = make_model([node for step in steps for node in step.nodes], feeds, outputs, graphs[0].opset)
    model.graph.initializer.extend(weight(name, array) for name, array in given.items() if name in weights)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        onnx.save(model, folder / "model.onnx")
        for name, array in feeds.items():
            np.save(folder / f"{name}.npy", array)
        files = ["--input", *(f"{name}.npy" for name in feeds)] if feeds else []
        files += ["--output", *(f"{name}.npy" for name in outputs)]
        command = [options.sched, "run", "model.onnx", "--threads=1", f"--numerics={options.numerics}", *files]
        ran = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        if ran.returncode:
            raise Refused(ran.stderr[:1000])
        return given | {name: np.load(folder / f"{name}.npy") for name in outputs}


def check_graph(graph: Graph, values: Feeds, tally: Counter[str]) -> bool:
    for step in graph.steps:
        feeds = {name: values[name] for name in step.inputs}
        expected = by_any_oracle(step, feeds) or []
        # MLIR's integers have no sign.
        for name, result in zip(step.outputs, expected):
            if result.dtype.kind == "u" and values[name].dtype.name == result.dtype.name[1:]:
                values[name] = values[name].view(result.dtype)
        found = [values[name] for name in step.outputs]
        oracle = judge(step, feeds, found)
        if oracle is None:
            nodes = "\n".join(map(onnx.printer.to_text, step.nodes))
            print(f"wrong: {graph.prefix}, opset {graph.opset}\n{nodes}\non {feeds}\ngives {found}\nnot {expected}\n")
            return False
        tally[f"steps confirmed by {oracle}"] += 1
    return True


def check_model(options: argparse.Namespace, graphs: list[Graph], tally: Counter[str]) -> None:
    try:
        values = run(options, graphs)
    except Refused as error:
        if len(graphs) == 1:
            print(f"refused: {graphs[0].prefix}, opset {graphs[0].opset}\n{error}")
            tally["refused"] += 1
            return
        refused_before, half = tally["refused"], len(graphs) // 2
        check_model(options, graphs[:half], tally)
        check_model(options, graphs[half:], tally)
        if tally["refused"] == refused_before:
            print(f"refused only together: {graphs[0].prefix} to {graphs[-1].prefix}\n{error}")
            tally["refused"] += 1
        return
    for graph in graphs:
        tally["right" if check_graph(graph, values, tally) else "wrong"] += 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sched", type=os.path.abspath)
    parser.add_argument("--first", type=int, default=0, help="the seed of the first graph")
    parser.add_argument("--count", type=int, default=2500, help="how many graphs to run")
    parser.add_argument("--numerics", default="default", choices=["strict", "default", "fast"])
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    np.set_printoptions(threshold=60, linewidth=120, floatmode="unique")

    tally = Counter({"right": 0, "wrong": 0, "refused": 0})
    models: dict[int, list[int]] = {}
    for seed in range(options.first, options.first + options.count):
        models.setdefault(seed // GRAPHS_IN_A_MODEL, []).append(seed)
    for seeds in models.values():
        check_model(options, [random_graph(seed) for seed in seeds], tally)
    print("random graphs: " + ", ".join(f"{count} {outcome}" for outcome, count in tally.items()))
    raise SystemExit(tally["wrong"] + tally["refused"] > 0)


if __name__ == "__main__":
    main()
