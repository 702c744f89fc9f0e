"""Says whether the results of one step are right. ONNX Runtime is asked first, and then `onnx.reference`."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import onnx
import onnxruntime
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun

Array: TypeAlias = np.ndarray[Any, Any]
Feeds = dict[str, Array]

# How many roundings of its own a result may be off by, if it is not exact. A float16 is computed in 32 bits.
ROUNDINGS = {"float16": 1, "float32": 16, "float64": 16}
# How often the inputs are disturbed, to see how far their roundings could move a result.
DISTURBANCES = 12


@dataclass(frozen=True)
class Step:
    """Nodes that are judged together. The results of an exact step have no tolerance."""

    nodes: list[onnx.NodeProto]
    opset: int
    is_exact: bool
    inputs: list[str]

    @property
    def outputs(self) -> list[str]:
        return list(self.nodes[-1].output)


Oracle = Callable[[Step, Feeds], list[Array] | None]


class Erf(OpRun):  # type: ignore[misc, unused-ignore]
    """The reference's own has only 32 bits."""

    def _run(self, x: Array) -> tuple[Array]:
        return (np.vectorize(math.erf, otypes=[x.dtype])(x),)


def make_model(nodes: list[onnx.NodeProto], feeds: Feeds, outputs: list[str], opset: int) -> onnx.ModelProto:
    helper = onnx.helper
    inputs = [
        helper.make_tensor_value_info(n, helper.np_dtype_to_tensor_dtype(a.dtype), a.shape) for n, a in feeds.items()
    ]
    graph = helper.make_graph(nodes, "random", inputs, [helper.make_empty_tensor_value_info(name) for name in outputs])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10)


def by_runtime(step: Step, feeds: Feeds) -> list[Array] | None:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    model = make_model(step.nodes, feeds, step.outputs, step.opset).SerializeToString()
    try:
        return list(onnxruntime.InferenceSession(model, options, enable_fallback=False).run(None, feeds))
    except Exception:  # noqa: BLE001 - It lacks many types and forms, and its errors share no narrower class.
        return None


def by_reference(step: Step, feeds: Feeds) -> list[Array] | None:
    model = make_model(step.nodes, feeds, step.outputs, step.opset)
    try:
        return [np.asarray(result) for result in ReferenceEvaluator(model, new_ops=[Erf]).run(None, feeds)]
    except Exception:  # noqa: BLE001 - It passes on whatever NumPy raises.
        return None


def by_any_oracle(step: Step, feeds: Feeds) -> list[Array] | None:
    """The results, if the step is valid by ONNX's own inference, and an oracle gives the types that it infers."""
    model = make_model(step.nodes, feeds, [], step.opset)
    try:
        inferred = onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True).graph.value_info
    except onnx.shape_inference.InferenceError:
        return None
    types = {value.name: value.type.tensor_type.elem_type for value in inferred}
    results = by_runtime(step, feeds) or by_reference(step, feeds)
    for name, result in zip(step.outputs, results or []):
        if types.get(name) not in (None, onnx.helper.np_dtype_to_tensor_dtype(result.dtype)):
            return None
    return results


def agrees(found: Array, expected: Array, is_exact: bool, slack: Any = 0.0) -> bool:
    if found.shape != expected.shape:
        return False
    if is_exact or found.dtype.kind != "f":
        return bool(np.array_equal(found, expected.astype(found.dtype), equal_nan=True))
    info, rounded = np.finfo(found.dtype), expected.astype(found.dtype)
    tolerance = ROUNDINGS[found.dtype.name] * info.eps * np.abs(rounded.astype(np.float64)) + slack
    tolerance += info.smallest_subnormal if found.dtype == np.float16 else info.tiny
    is_near = np.isfinite(rounded) & (np.abs(found.astype(np.float64) - rounded) <= tolerance)
    return bool((is_near | (found == rounded) | (np.isnan(found) & np.isnan(rounded))).all())


def widened(feeds: Feeds, noise: float, random: np.random.Generator) -> Feeds:
    """The floats in float64, each off by a relative error of about `noise`."""
    floats = {name: array.astype(np.float64) for name, array in feeds.items() if array.dtype.kind == "f"}
    return feeds | {name: np.asarray(x * (1 + noise * random.standard_normal(x.shape))) for name, x in floats.items()}


def defined_cancellation(step: Step, feeds: Feeds) -> Any:
    """The size of the terms that cancel in an op's definition, whatever its inputs are."""
    match step.nodes[0].op_type:
        case "Gelu":  # x * (1 + erf(x / sqrt(2))) / 2
            return np.abs(feeds[step.inputs[0]].astype(np.float64))
        case "LogSoftmax" | "ReduceLogSumExp":  # log(1 + small terms)
            return 1.0
    return 0.0


def agrees_in_float64(oracle: Oracle, step: Step, feeds: Feeds, found: list[Array]) -> bool:
    """A result that cancels may be off by as much as a few roundings of the inputs move it."""
    random = np.random.default_rng(0)
    precise = oracle(step, widened(feeds, 0.0, random))
    if precise is None:
        return False
    noise = 4 * float(np.finfo(np.float64 if found[0].dtype == np.float64 else np.float32).eps)
    disturbed = [oracle(step, widened(feeds, noise, random)) or precise for _ in range(DISTURBANCES)]
    for position, (own, expected) in enumerate(zip(found, precise)):
        moves = [np.nan_to_num(np.abs(other[position] - expected), posinf=0) for other in disturbed]
        if not agrees(own, expected, False, 2 * np.max(moves, axis=0) + noise * defined_cancellation(step, feeds)):
            return False
    return True


def judge(step: Step, feeds: Feeds, found: list[Array]) -> str | None:
    """The oracle that confirms what sched `found`, if any does."""
    for name, oracle in (("ONNX Runtime", by_runtime), ("onnx.reference", by_reference)):
        expected = oracle(step, feeds)
        if expected and all(a.dtype == b.dtype and agrees(a, b, step.is_exact) for a, b in zip(found, expected)):
            return name
    if not step.is_exact and any(
        agrees_in_float64(oracle, step, feeds, found) for oracle in (by_reference, by_runtime)
    ):
        return "float64"
    return None
