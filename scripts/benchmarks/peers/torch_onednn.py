"""The fused oneDNN operators inside PyTorch. Eager mm uses MKL, far slower on AMD processors."""

from functools import partial
from typing import Any, TypeAlias

import torch
from spec import Array, Job

from peers import Variants, formulation
from peers.torch_eager import prepare, variant

T: TypeAlias = torch.Tensor
LINEAR = torch.ops.mkldnn._linear_pointwise.default
CONV = torch.ops.mkldnn._convolution_pointwise.default


def dense(x: T, w: T, bias: T | None = None, activation: str = "none") -> Any:
    return LINEAR(x, w.t(), bias, activation, [], "none" if activation == "gelu" else "")


def conv(x: T, w: T, bias: T, groups: int, activation: str, limits: list[float]) -> Any:
    y = CONV(x.permute(0, 3, 1, 2), w, bias, [0, 0], [1, 1], [1, 1], groups, activation, limits, "")
    return y.permute(0, 2, 3, 1).contiguous()


def mlp(x: T, *params: T) -> T:
    for w, bias in zip(params[::2], params[1::2], strict=True):
        x = dense(x, w, bias, "relu")
    return x


def contraction(x: T, y: T) -> Any:
    (a, e, b, f), (_, d, _, c) = x.shape, y.shape
    left, right = x.permute(0, 2, 1, 3), y.permute(2, 0, 3, 1)
    return dense(left.reshape(a * b, e * f), right.reshape(e * f, c * d)).view(a, b, c, d)


FAMILIES = {
    "matmul": dense,
    "matmul_bf16": lambda a, b: dense(a.float(), b.float()),
    "matvec": lambda a, x: dense(x[None], a.t())[0],
    "linear_relu": mlp,
    "mlp": mlp,
    "ffn_gelu": partial(dense, activation="gelu"),
    "conv2d": lambda x, w, b: conv(x, w.permute(3, 2, 0, 1), b, 1, "relu", []),
    "depthwise_conv": lambda x, w, b: conv(x, w.permute(2, 0, 1)[:, None], b, len(b), "hardtanh", [0.0, 6.0]),
    "contraction": contraction,
}


def variants(job: Job, inputs: list[Array]) -> Variants:
    yield variant("fused", partial(formulation(FAMILIES, job.family), *prepare(job, inputs)))
