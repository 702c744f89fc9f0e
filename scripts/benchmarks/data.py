"""Buffers, random inputs and the comparison with the reference."""

import math

import numpy as np
from spec import DTYPES, Array, Tensor

ALIGN = 64


def aligned(tensor: Tensor) -> Array:
    raw: Array = np.zeros(tensor.nbytes + ALIGN, np.uint8)
    start = -raw.ctypes.data % ALIGN
    return np.ndarray(tensor.shape, DTYPES[tensor.dtype], raw, start)


def random_inputs(tensors: tuple[Tensor, ...], seed: int) -> list[Array]:
    """The same values in every process. Integers span the whole of i8."""
    rng = np.random.default_rng(seed)
    arrays = [aligned(t) for t in tensors]
    for t, array in zip(tensors, arrays, strict=True):
        if array.dtype.kind == "i":
            array[...] = rng.integers(-128, 128, t.shape, np.int8)
        else:
            array[...] = rng.standard_normal(t.shape, np.float32) * t.std + t.mean
    return arrays


def poison(arrays: list[Array]) -> None:
    for array in arrays:
        array[...] = 0x5A5A5A5A if array.dtype.kind == "i" else np.nan


def mismatch(results: list[Array], references: list[Array], depth: int) -> float:
    """The worst error in units of the tolerance: a right answer scores at most one.

    Integers must be exact. Floats get 8 eps sqrt(depth) (|ref| + rms(ref)), which admits any
    order of summation in f32 but neither a result rounded to bf16 nor the tanh form of gelu.
    """
    worst = 0.0
    for got, ref in zip(results, references, strict=True):
        if got.shape != ref.shape or not got.flags.c_contiguous:
            return math.inf
        if ref.dtype.kind == "i":
            error = 0.0 if np.array_equal(got, ref) else math.inf
        else:
            scale = np.abs(ref) + (np.sqrt(np.mean(ref * ref)) or 1.0)
            tolerance = 8 * float(np.finfo(np.float32).eps) * math.sqrt(depth)
            error = float(np.max(np.abs(got - ref) / scale)) / tolerance
        worst = math.inf if math.isnan(error) else max(worst, error)
    return worst
