"""Tunes whole ONNX models, and times their exported libraries beside ONNX Runtime in one process.

usage: models.py SCHED FOLDER [--budget 10m] [--threads 1] [--only CASE...]

Models and libraries that FOLDER already holds are used again. `--budget 0` also reports the time and the peak memory
from the file to the library.
"""

import argparse
import ctypes
import os
import statistics
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

SIZE = 2048
ROUNDS = 11


def minilm(path: Path) -> None:
    from huggingface_hub import hf_hub_download

    path.write_bytes(Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")).read_bytes())


def resnet18(path: Path) -> None:
    import timm
    import torch

    model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    torch.onnx.export(model, (torch.zeros(1, 3, 224, 224),), str(path), dynamo=False)


def linear(path: Path) -> None:
    import onnx
    from onnx.helper import make_graph, make_model, make_node, make_opsetid, make_tensor_value_info

    random = np.random.default_rng(0)
    shapes = {"w": (SIZE, SIZE), "b": (SIZE,)}
    values = {name: random.standard_normal(shape, np.float32) / SIZE**0.5 for name, shape in shapes.items()}
    weights = [onnx.numpy_helper.from_array(value, name) for name, value in values.items()]
    x, y = (make_tensor_value_info(name, onnx.TensorProto.FLOAT, [SIZE, SIZE]) for name in "xy")
    nodes = [
        make_node("MatMul", ["x", "w"], ["p"]),
        make_node("Add", ["p", "b"], ["s"]),
        make_node("Relu", ["s"], ["y"]),
    ]
    graph = make_graph(nodes, "linear", [x], [y], weights)
    onnx.save(make_model(graph, opset_imports=[make_opsetid("", 17)], ir_version=8), path)


@dataclass
class Case:
    write: Callable[[Path], None]
    sizes: dict[str, int] = field(default_factory=dict)
    numerics: str = "default"


CASES = {
    "minilm_128": Case(minilm, {"batch_size": 1, "sequence_length": 128}),
    "minilm_16": Case(minilm, {"batch_size": 1, "sequence_length": 16}),
    "resnet18": Case(resnet18),
    "resnet18_fast": Case(resnet18, numerics="fast"),
    "linear": Case(linear),
}


def build(sched: str, model: Path, case: Case, library: Path, budget: str, threads: int) -> str:
    """Makes the library, and says what that took."""
    results, start, peak = library.with_suffix(""), time.perf_counter(), 0
    sizes = [f"--dim={name}={size}" for name, size in case.sizes.items()]
    tune = ["tune", model, f"--budget={budget}", f"--threads={threads}", f"--numerics={case.numerics}", *sizes]
    export = ["export", results / model.stem / "best.mlir", model, "--format=shared-lib", "--name=model"]
    for arguments in ([*tune, "--out", results], [*export, "-o", library]):
        process = subprocess.Popen([sched, *map(str, arguments)], stdout=subprocess.DEVNULL)
        while process.poll() is None:
            time.sleep(0.1 if budget == "0" else 1)
            peak = max(peak, memory(process.pid)) if budget == "0" else 0
        if process.returncode:
            raise SystemExit(f"sched {arguments[0]} failed")
    return f"; built in {time.perf_counter() - start:.1f} s" + (f" and {peak / 1e9:.2f} GB" if peak else "")


def memory(pid: int) -> int:
    """The bytes that a process and all below it hold. Shared pages count once."""
    try:
        lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
        children = [
            child for task in Path(f"/proc/{pid}/task").iterdir() for child in (task / "children").read_text().split()
        ]
    except OSError:
        return 0
    own = sum(1024 * int(line.split()[1]) for line in lines if line.startswith("Pss:"))
    return own + sum(memory(int(child)) for child in children)


def argument(name: str, shape: list[int]) -> NDArray[Any]:
    random = np.random.default_rng(1)
    integers = {
        "input_ids": lambda: random.integers(1000, 30000, shape),
        "attention_mask": lambda: (np.arange(shape[-1]) < shape[-1] - 3).astype(np.int64).reshape(shape),
        "token_type_ids": lambda: random.integers(0, 2, shape),
    }
    return np.asarray(integers[name]() if name in integers else random.standard_normal(shape, np.float32))


def seconds(call: Callable[[], object]) -> float:
    # The other side's threads spin for a while after its last call.
    time.sleep(0.25)
    times: list[float] = []
    start = time.perf_counter()
    while len(times) < 3 or time.perf_counter() - start < 0.15:
        begin = time.perf_counter()
        call()
        times.append(time.perf_counter() - begin)
    return statistics.median(times)


def compare(model: Path, case: Case, library: Path, threads: int) -> str:
    import onnxruntime

    # It is timed with and without knowing the sizes, since either may be faster.
    sessions = []
    for sizes in [case.sizes, {}] if case.sizes else [{}]:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
        options.intra_op_num_threads = threads
        for name, size in sizes.items():
            options.add_free_dimension_override_by_name(name, size)
        sessions.append(onnxruntime.InferenceSession(model, options))
    feed = {given.name: argument(given.name, given.shape) for given in sessions[0].get_inputs()}
    expected = sessions[0].run(None, feed)
    results = [np.empty_like(result) for result in expected]
    pointers = [ctypes.c_void_p(array.ctypes.data) for array in [*feed.values(), *results]]
    function = ctypes.CDLL(str(library)).model
    if function(*pointers) != 0:
        raise SystemExit(f"{library} returns an error")
    error = max(float(np.abs(own - other).max()) for own, other in zip(results, expected))
    if not error <= 1e-3:
        raise SystemExit(f"{library} is off by {error}")
    calls = [partial(function, *pointers), *(partial(session.run, None, feed) for session in sessions)]
    rounds = [[seconds(call) for call in calls] for _ in range(ROUNDS)]
    own, *others = (statistics.median(times) * 1e3 for times in zip(*rounds))
    other = min(others)
    return f"sched {own:.2f} ms, ONNX Runtime {other:.2f} ms, ratio {other / own:.3f}, largest error {error:.1e}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sched")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--budget", default="10m")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--only", nargs="*", default=list(CASES), choices=list(CASES))
    options = parser.parse_args()
    os.environ.update(ORT_DISABLE_TELEMETRY="1", OMP_NUM_THREADS=str(options.threads))
    folder = options.folder.resolve()
    folder.mkdir(exist_ok=True)
    for name in options.only:
        case = CASES[name]
        model, library = (
            folder / f"{case.write.__name__}.onnx",
            folder / f"{name}_{options.threads}_{options.budget}.so",
        )
        if not model.exists():
            case.write(model)
        built = "" if library.exists() else build(options.sched, model, case, library, options.budget, options.threads)
        print(f"{name}: {compare(model, case, library, options.threads)}{built}", flush=True)


if __name__ == "__main__":
    main()
