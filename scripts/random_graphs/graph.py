"""A small graph that grows step by step, and the awkward values that it runs on."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
import onnx
from oracles import Array, Step, by_any_oracle

T = TypeVar("T")
Shape = Sequence[int]

FLOATS = ["float32", "float32", "float64", "float16"]
INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
NUMBERS = FLOATS * 2 + INTEGERS
TYPES = [*NUMBERS, "bool", "bool"]
OPSETS = [11, 12, 13, 14, 17, 18, 19, 20, 21, 22, 23, 24]


class Unsuited(Exception):
    """The step that was drawn has no defined result here. Another is drawn."""


@dataclass(frozen=True)
class Value:
    name: str
    array: Array

    @property
    def shape(self) -> list[int]:
        return list(self.array.shape)

    @property
    def rank(self) -> int:
        return len(self.array.shape)

    @property
    def dtype(self) -> str:
        return str(self.array.dtype)


@dataclass
class Graph:
    """All names begin with `prefix`, so that many graphs fit in one model."""

    prefix: str
    opset: int
    random: np.random.Generator
    # The chance that a new operand is a weight, which sched folds at import.
    weight_share: float
    given: dict[str, Array] = field(default_factory=dict)
    weights: set[str] = field(default_factory=set)
    steps: list[Step] = field(default_factory=list)
    last: Value | None = None

    def pick(self, options: Sequence[T]) -> T:
        return options[self.between(0, len(options) - 1)]

    def between(self, low: int, high: int) -> int:
        return int(self.random.integers(low, high + 1))

    def chance(self, share: float = 0.5) -> bool:
        return bool(self.random.random() < share)

    def sizes(self, rank: int) -> list[int]:
        return [self.pick([1, 2, 2, 3, 4, 5, 6]) for _ in range(rank)]

    def axis(self, rank: int) -> int:
        return self.between(-rank, rank - 1)

    def axes(self, rank: int, least: int = 1) -> list[int]:
        """Different axes in any order, some of them counted from the end."""
        chosen = self.random.permutation(rank)[: self.between(least, rank)]
        return [int(axis) - self.pick([0, rank]) for axis in chosen]

    def broadcastable(self, shape: Shape) -> list[int]:
        return [size if self.chance(0.7) else 1 for size in shape[self.pick([0, 0, self.between(0, len(shape))]) :]]

    def numbers(self, dtype: str, shape: Shape, is_tame: bool) -> Array:
        """Tame numbers are small enough for their sums and products not to overflow."""
        if dtype == "bool":
            return np.asarray(self.random.random(shape) < 0.6)
        if dtype in INTEGERS:
            limits = np.iinfo(dtype)
            pool = [*range(max(limits.min, -7), 8)]
            if not is_tame and self.chance():
                pool += [limits.min, limits.min + 1, limits.max, limits.max - 1, limits.max // 2 + 1, 41, 123] * 2
            return np.asarray(self.random.choice(np.array(pool, dtype), shape))
        normal, whole = self.random.standard_normal(shape), self.random.integers(-6, 7, shape)
        # Ordinary numbers, ties, exact multiples, a large mean, and tiny numbers.
        kinds = [normal, normal, whole / 2, whole * 3.0, normal + 30, normal * 1e-3]
        if not is_tame:
            info = np.finfo(dtype)
            special: list[Any] = [0.0, -0.0, 1.0, -1.0, np.inf, -np.inf, np.nan, info.max, info.min, info.tiny]
            spread = normal * 10.0 ** self.random.uniform(-1, 1, shape) ** 3
            kinds += [whole * 41.0, normal * 100, spread, normal * 10.0 ** self.random.integers(-30, 31, shape)]
            kinds += [np.where(self.random.random(shape) < 0.3, self.random.choice(special, shape), normal)] * 2
        return np.asarray(self.pick(kinds)).astype(dtype)

    def give(self, array: Any, is_weight: bool | None = None) -> Value:
        """A new input or weight."""
        value = Value(f"{self.prefix}_{len(self.given)}", np.asarray(array))
        self.given[value.name] = value.array
        if is_weight or (is_weight is None and self.chance(self.weight_share)):
            self.weights.add(value.name)
        return value

    def fresh(self, dtype: str, shape: Shape, is_tame: bool = False) -> Value:
        return self.give(self.numbers(dtype, shape, is_tame))

    def ints(self, numbers: Any) -> Value:
        return self.give(np.array(numbers, np.int64), is_weight=True)

    def operand(self, dtypes: Sequence[str], ranks: range = range(5), is_tame: bool = False) -> Value:
        """The last result if it suits, and else a new operand."""
        last = self.last
        if last and last.dtype in dtypes and last.rank in ranks and 0 < last.array.size < 2000:
            sizes = np.abs(last.array.astype(np.float64))
            if not is_tame or ((sizes < 100) & ((sizes > 1e-8) | (sizes == 0))).all():
                return last
        return self.fresh(self.pick(dtypes), self.sizes(self.pick(ranks)), is_tame)

    def node(self, op: str, inputs: Sequence[Value | str | None], count: int = 1, **attributes: Any) -> onnx.NodeProto:
        """A node with `count` results. An input or an attribute that is `None` is left out."""
        if not onnx.defs.has(op, self.opset):
            raise Unsuited
        names = [given.name if isinstance(given, Value) else given or "" for given in inputs]
        while not names[-1]:
            names.pop()
        results = [f"{self.prefix}_{len(self.steps)}_{op}_{number}" for number in range(count)]
        return onnx.helper.make_node(op, names, results, **attributes)

    def add(self, op: str, inputs: Sequence[Value | None], count: int = 1, is_exact: bool = True, **named: Any) -> None:
        self.add_nodes([self.node(op, inputs, count, **named)], is_exact)

    def add_nodes(self, nodes: list[onnx.NodeProto], is_exact: bool) -> None:
        """Adds a step, whose results are those of its last node."""
        known = self.given | ({self.last.name: self.last.array} if self.last else {})
        feeds = {name: known[name] for node in nodes for name in node.input if name in known}
        step = Step(nodes, self.opset, is_exact, list(feeds))
        results = by_any_oracle(step, feeds)
        if results is None or any(result.size == 0 for result in results):
            raise Unsuited
        self.steps.append(step)
        self.last = Value(step.outputs[0], results[0])
        # sched rounds to float16 only in casts and outputs. With a cast, the next step reads what the output holds.
        if self.last.dtype == "float16" and nodes[-1].op_type != "Cast":
            self.add("Cast", [self.last], to=onnx.TensorProto.FLOAT16)
