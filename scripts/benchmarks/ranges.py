"""Compares a kernel that was tuned for a range of sizes with kernels that were tuned for single sizes.

usage: ranges.py SCHED FOLDER [--budget 120s] [--exact-budget 10s] [--only KERNEL...]

Results that FOLDER already holds are used again.
"""

import argparse
import ctypes
import random
import re
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

import kernels
import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[np.float32]
HIGH = 512
HUGE_PAGE = 2 << 20


def softmax(x: Array) -> Array:
    powers = np.exp(x - x.max(-1, keepdims=True))
    return np.asarray(powers / powers.sum(-1, keepdims=True))


def gelu(x: Array) -> Array:
    import torch

    return np.asarray(torch.nn.functional.gelu(torch.from_numpy(x)).numpy())


# The size that becomes dynamic, its axis in the first argument, and what the kernel computes.
KERNELS: dict[str, tuple[int, int, Callable[..., Array]]] = {
    "linear_relu": (64, 0, lambda x, w, bias: np.maximum(x @ w + bias, 0)),
    "ffn_gelu": (128, 0, lambda x, w, bias: gelu(x @ w + bias)),
    "softmax": (1536, 0, softmax),
    "attention": (256, 1, lambda q, k, v: softmax(q @ k.transpose(0, 2, 1) / 8) @ v),
}


def resized(name: str, size: int | None) -> str:
    """The payload with another size, or with a dynamic one."""
    old, axis, _ = KERNELS[name]
    text = next(kernel.payload.mlir for kernel in kernels.KERNELS if kernel.name == name)
    text = re.sub(rf"(?<=[<x]){old}(?=x)", str(size or "?"), text)
    if size:
        return text
    argument, shaped = re.findall(r"\((%\w+): (tensor<[^>]*>)", text)[0]
    text = re.sub(r"empty\(\) : (\S+)", lambda m: f"empty({', '.join(['%n'] * m[1].count('?'))}) : {m[1]}", text)
    size_of = f"%axis = arith.constant {axis} : index\n%n = tensor.dim {argument}, %axis : {shaped}\n"
    return text.replace("{\n", "{\n" + size_of, 1)


def tuned(sched: str, folder: Path, name: str, size: int | None, budget: str) -> Callable[..., int]:
    stem = f"{name}_{size or 'range'}"
    library = folder / f"{stem}.so"
    if not library.exists():
        (folder / f"{stem}.mlir").write_text(resized(name, size))
        dim = [] if size else ["--dim", f"0.{KERNELS[name][1]}=1..{HIGH}"]
        tune = ["tune", f"{stem}.mlir", "--budget", budget, "--threads", "1", "--out", ".", *dim]
        for arguments in (tune, ["export", stem, "--format", "shared-lib", "-o", library.name]):
            subprocess.run([sched, *arguments], cwd=folder, check=True, stdout=subprocess.DEVNULL)
    function: Callable[..., int] = ctypes.CDLL(str(library))[name]
    return function


def arrays(name: str, size: int, aligned: bool) -> list[Array]:
    """Random arguments, and room for the result."""
    header = resized(name, size).split("{\n")[0]
    made: list[Array] = []
    for shape in re.findall(r"tensor<([\dx]+)xf32>", header):
        sizes = [int(part) for part in shape.split("x")]
        count = int(np.prod(sizes))
        # NumPy asks for huge pages from 4 MiB on.
        block = np.empty(count + (HUGE_PAGE if aligned else 0), np.float32)
        array = block[(-block.ctypes.data % HUGE_PAGE // 4 if aligned else 0) :][:count]
        array[:] = np.random.default_rng(len(made)).random(count, np.float32) - 0.5
        made.append(array.reshape(sizes))
    return made


def pointers(all_arrays: list[Array]) -> list[ctypes.c_void_p]:
    return [ctypes.c_void_p(array.ctypes.data) for array in all_arrays]


def seconds(calls: list[tuple[Callable[..., int], list[object]]]) -> list[float]:
    """The median time of each call, over turns."""
    turns: list[list[float]] = [[] for _ in calls]
    for _ in range(15):
        for (function, arguments), own in zip(calls, turns):
            function(*arguments)
            count, start = 0, time.perf_counter()
            while (elapsed := time.perf_counter() - start) < 0.01:
                function(*arguments)
                count += 1
            own.append(elapsed / count)
    return [statistics.median(own) for own in turns]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sched")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--budget", default="120s")
    parser.add_argument("--exact-budget", default="10s")
    parser.add_argument("--only", nargs="*", default=list(KERNELS))
    options = parser.parse_args()
    folder = options.folder.resolve()
    folder.mkdir(exist_ok=True)
    for name in options.only:
        general, shares = tuned(options.sched, folder, name, None, options.budget), {}
        for size in sorted(random.Random(name).sample(range(1, HIGH + 1), 12)):
            exact, data = tuned(options.sched, folder, name, size, options.exact_budget), arrays(name, size, True)
            own, best = seconds([(general, [*pointers(data), ctypes.c_int64(size)]), (exact, [*pointers(data)])])
            shares[size] = best / own
        for size in range(1, HIGH + 1):
            *inputs, result = data = arrays(name, size, False)
            if general(*pointers(data), ctypes.c_int64(size)) != 0:
                raise SystemExit(f"{name} refuses the size {size}")
            np.testing.assert_allclose(result, KERNELS[name][2](*inputs), rtol=1e-4, atol=1e-4)
        mean, each = statistics.geometric_mean(shares.values()), " ".join(f"{n}:{s:.2f}" for n, s in shares.items())
        print(f"{name}: right at every size; mean {mean:.3f}, worst {min(shares.values()):.3f}; {each}", flush=True)


if __name__ == "__main__":
    main()
