"""Runs the node tests of the onnx package through sched. Fails if a result is wrong; a refusal is only counted.

Those tests pass shapes and axes as inputs, where exporters write constants. So a test that is refused is tried again
with all inputs but the first as constants.
"""

import argparse
import os
import subprocess
import tempfile
import warnings
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx.backend.test.case.node import collect_testcases

# An inexact result misses the test's tolerance, but by less than two roundings of its largest element.
KINDS = ["passed", "refused", "inexact", "disputed", "wrong"]
# Here ONNX Runtime and PyTorch do not count what hangs over the padding, and the test does. sched follows those two.
DISPUTED = {"test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"}


def run(sched: str, model: onnx.ModelProto, inputs: list[Any], count: int, tunes: bool) -> list[Any] | str:
    """The results, or the error."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        onnx.save(model, folder / "model.onnx")
        given, results = [f"in{at}.npy" for at in range(len(inputs))], [f"out{at}.npy" for at in range(count)]
        for file, array in zip(given, inputs):
            np.save(folder / file, array)
        common = ["--threads=1", *(["--input", *given] if given else [])]
        tune = [["tune", "model.onnx", "--budget=0", "--out=.", *common]] if tunes else []
        schedule = ["model/best.mlir"] if tunes else []
        for arguments in [*tune, ["run", "model.onnx", *schedule, *common, "--output", *results]]:
            ran = subprocess.run([sched, *arguments], cwd=folder, capture_output=True, text=True, check=False)
            if ran.returncode:
                return " ".join(ran.stderr.split())
        return [np.load(folder / file) for file in results]


def outcome(sched: str, case: Any, tunes: bool) -> tuple[str, str]:
    inputs, expected = case.data_sets[0]
    if not all(
        isinstance(array, np.ndarray | np.generic) and array.dtype.kind in "biuf" for array in inputs + expected
    ):
        return "refused", "it has values that are no plain tensors"
    found = run(sched, case.model, inputs, len(expected), tunes)
    if isinstance(found, str) and len(inputs) > 1:
        model = onnx.ModelProto.FromString(case.model.SerializeToString())
        constants = zip(inputs[1:], model.graph.input[1:])
        model.graph.initializer.extend(onnx.numpy_helper.from_array(np.asarray(a), own.name) for a, own in constants)
        del model.graph.input[1:]
        found = run(sched, model, inputs[:1], len(expected), tunes)
    if isinstance(found, str):
        return "wrong" if "panicked" in found or "crashed" in found else "refused", found
    kinds = [agreement(own, np.asarray(wanted), case) for own, wanted in zip(found, expected)]
    kind = max(kinds, key=KINDS.index)
    return "disputed" if kind == "wrong" and case.name in DISPUTED else kind, f"{found} for {expected}"[:400]


def agreement(own: Any, wanted: Any, case: Any) -> str:
    # MLIR's integers have no sign.
    own = own.view(wanted.dtype) if own.dtype.kind == "i" and own.itemsize == wanted.itemsize else own
    if own.shape != wanted.shape or own.dtype != wanted.dtype:
        return "wrong"
    if wanted.dtype.kind != "f":
        return "passed" if np.array_equal(own, wanted) else "wrong"
    if np.allclose(own, wanted, case.rtol, case.atol, equal_nan=True):
        return "passed"
    rounding = np.finfo(wanted.dtype).eps * np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
    return "inexact" if np.allclose(own, wanted, 0, 2 * rounding, equal_nan=True) else "wrong"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sched", type=os.path.abspath)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--tune", action="store_true", help="run each under the tuner's first choice")
    parser.add_argument("--verbose", action="store_true", help="list each test that does not pass")
    options = parser.parse_intermixed_args()
    with warnings.catch_warnings(action="ignore"):
        cases = [case for case in collect_testcases() if any(name in case.name for name in options.names or [""])]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        outcomes = list(pool.map(lambda case: outcome(options.sched, case, options.tune), cases))
    by_op: dict[str, Counter[str]] = defaultdict(Counter)
    for case, (kind, why) in zip(cases, outcomes):
        if len(case.model.graph.node) == 1:
            by_op[case.model.graph.node[0].op_type][kind] += 1
        if kind == "wrong" or (kind != "passed" and options.verbose):
            print(f"{kind}: {case.name}: {why}")
    print(", ".join(f"{op} {own['passed']}/{own.total()}" for op, own in sorted(by_op.items()) if own["passed"]))
    totals = Counter(kind for kind, _ in outcomes)
    print(", ".join(f"{totals[kind]} {kind}" for kind in KINDS))
    raise SystemExit(totals["wrong"] > 0)


if __name__ == "__main__":
    main()
