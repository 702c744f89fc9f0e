"""numpy on OpenBLAS, for the kernels that are mostly matrix products, and the blur."""

from functools import partial

import numpy as np
from data import aligned
from spec import Array, Job
from threadpoolctl import threadpool_info

from peers import Variant, Variants, formulation


def mlp(x: Array, *params: Array, out: Array) -> None:
    for i in range(0, len(params), 2):
        x = np.matmul(x, params[i], out=out if i == len(params) - 2 else None)
        x += params[i + 1]
        np.maximum(x, 0, out=x)


def blur(x: Array, out: Array) -> None:
    t = x[:, :-2] + x[:, 1:-1]
    t += x[:, 2:]
    np.add(t[:-2], t[1:-1], out=out)
    out += t[2:]
    out *= 1 / 9


def contraction(x: Array, y: Array, out: Array) -> None:
    (a, e, b, f), (_, d, _, c) = x.shape, y.shape
    left, right = x.transpose(0, 2, 1, 3), y.transpose(2, 0, 3, 1)
    np.matmul(left.reshape(a * b, -1), right.reshape(e * f, -1), out=out.reshape(a * b, c * d))


FAMILIES = {
    "matmul": np.matmul,
    "batch_matmul": np.matmul,
    "matvec": np.matmul,
    "matmul_bf16": lambda a, b, out: np.matmul(a.astype("f4"), b.astype("f4"), out=out),
    "linear_relu": mlp,
    "mlp": mlp,
    "blur": blur,
    "contraction": contraction,
}


def blas(threads: int) -> str:
    """Names the BLAS kernel in use, after checking that it suits the processor."""
    info = next(pool for pool in threadpool_info() if pool["user_api"] == "blas")
    core = info.get("architecture")
    if info["num_threads"] != threads:
        raise RuntimeError(f"BLAS has {info['num_threads']} threads, not {threads}")
    avx512 = np._core._multiarray_umath.__cpu_features__["AVX512_SKX"]
    if avx512 and core in ("Prescott", "Nehalem", "Sandybridge", "Haswell", "Zen"):
        raise RuntimeError(f"OpenBLAS chose its {core} kernel on an AVX-512 processor")
    return f"{info['internal_api']} {info['version']} {core}"


def variants(job: Job, inputs: list[Array]) -> Variants:
    out = aligned(job.payload.outputs[0])
    call = partial(formulation(FAMILIES, job.family), *inputs, out=out)

    def run() -> list[Array]:
        call()
        return [out]

    yield Variant(blas(job.threads), call, run)
