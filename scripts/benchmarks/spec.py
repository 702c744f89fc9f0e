"""What a kernel is, and what a peer is told about it. Imports no framework."""

import math
import os
import runpy
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np

Array = np.ndarray[Any, Any]
DTYPES: dict[str, Any] = {
    "f32": np.float32,
    "bf16": ml_dtypes.bfloat16,
    "i8": np.int8,
    "i32": np.int32,
}
HERE = Path(__file__).resolve().parent
DEFAULT_TABLE = HERE / "kernels.py"
CACHE = Path(os.environ.get("SCHED_BENCHMARK_CACHE", "~/.cache/sched-benchmark")).expanduser().resolve()


@dataclass(frozen=True)
class Tensor:
    """A static tensor type. `mean` and `std` shape the random values of a float input."""

    shape: tuple[int, ...]
    dtype: str = "f32"
    mean: float = 0.0
    std: float = 1.0

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * int(np.dtype(DTYPES[self.dtype]).itemsize)

    @property
    def dtype_name(self) -> str:
        return str(np.dtype(DTYPES[self.dtype]))

    def __str__(self) -> str:
        return f"tensor<{'x'.join([*map(str, self.shape), self.dtype])}>"


@dataclass(frozen=True)
class Payload:
    """One func.func and its signature."""

    name: str
    mlir: str
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]

    @property
    def nbytes(self) -> int:
        """Compulsory traffic: each input read once, each result written once."""
        return sum(t.nbytes for t in self.inputs + self.outputs)


@dataclass(frozen=True)
class Kernel:
    family: str  # selects the ONNX, numpy, JAX and TVM formulations
    payload: Payload
    flops: int  # a multiply-add is two; exp, erf, max and division are one each
    depth: int  # reduction length behind one result element; sets the tolerance
    torch_fn: Callable[..., Any]  # (*inputs, out=None) -> result; it may ignore `out`

    @property
    def name(self) -> str:
        return self.payload.name


@dataclass(frozen=True)
class Job:
    """A kernel less its PyTorch function, so that other peers never load PyTorch."""

    family: str
    payload: Payload
    depth: int
    table: Path
    cpus: tuple[int, ...]
    libs: Path | None = None

    @property
    def threads(self) -> int:
        return len(self.cpus)


def load_table(path: Path, only: list[str] | None = None) -> dict[str, Kernel]:
    """The `KERNELS` list of a Python file, by name."""
    kernels: list[Kernel] = runpy.run_path(str(path))["KERNELS"]
    table = {kernel.name: kernel for kernel in kernels}
    if len(table) != len(kernels):
        raise SystemExit(f"{path}: kernel names must be unique")
    if unknown := [name for name in only or [] if name not in table]:
        raise SystemExit(f"no kernel {', '.join(unknown)}; there are: {', '.join(table)}")
    return {name: table[name] for name in only or table}
