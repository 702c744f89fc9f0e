"""The benchmark kernels: one family function for each kind, and the table of shapes.

Weights are scaled so that activations stay near one. Each PyTorch function returns a dense
row-major result; called on float64 or int64 operands, it is the reference.
"""

from itertools import pairwise
from typing import Any, TypeAlias

import torch
import torch.nn.functional as F
from linalg import Func, Value
from spec import Kernel, Tensor

T: TypeAlias = torch.Tensor
UNIT_STEPS = "{dilations = dense<1> : tensor<2xi64>, strides = dense<1> : tensor<2xi64>}"


def _dense(f: Func, x: Value, n: int, suffix: str = "") -> Value:
    m, k = x.type.shape
    w = f.arg(f"w{suffix}", Tensor((k, n), std=k**-0.5))
    return f.bias(f.named("matmul", x, w, (m, n)), f.arg(f"bias{suffix}", Tensor((n,))))


def matmul(name: str, m: int, k: int, n: int, dtype: str = "f32") -> Kernel:
    """`dtype` is f32, bf16 (accumulated and returned in f32) or i8 (in i32)."""

    def fn(a: T, b: T, out: Any = None) -> T:
        if a.dtype == torch.int8:
            return torch._int_mm(a, b, out=out)
        if a.dtype == torch.bfloat16:  # on CPUs, mm would round its result to bf16
            a, b = a.float(), b.float()
        return torch.mm(a, b, out=out)

    f = Func(name)
    a, b = f.arg("a", Tensor((m, k), dtype)), f.arg("b", Tensor((k, n), dtype))
    y = f.named("matmul", a, b, (m, n), "i32" if dtype == "i8" else "f32")
    family = "matmul" if dtype == "f32" else f"matmul_{dtype}"
    return Kernel(family, f.returns(y), 2 * m * k * n, k, fn)


def linear_relu(name: str, m: int, k: int, n: int) -> Kernel:
    def fn(x: T, w: T, bias: T, out: Any = None) -> T:
        return torch.addmm(bias, x, w, out=out).relu_()

    f = Func(name)
    y = f.relu(_dense(f, f.arg("x", Tensor((m, k))), n))
    return Kernel("linear_relu", f.returns(y), m * n * (2 * k + 2), k, fn)


def ffn_gelu(name: str, m: int, k: int, n: int) -> Kernel:
    def fn(x: T, w: T, bias: T, out: Any = None) -> Any:
        return torch.ops.aten.gelu_(torch.addmm(bias, x, w, out=out))

    f = Func(name)
    y = f.gelu(_dense(f, f.arg("x", Tensor((m, k))), n))
    return Kernel("ffn_gelu", f.returns(y), m * n * (2 * k + 6), k, fn)


def mlp(name: str, batch: int, *widths: int) -> Kernel:
    """Every layer has a bias and a relu."""

    def fn(x: T, *params: T, out: Any = None) -> T:
        for w, bias in zip(params[:-2:2], params[1:-2:2], strict=True):
            x = torch.addmm(bias, x, w).relu_()
        return torch.addmm(params[-1], x, params[-2], out=out).relu_()

    f = Func(name)
    y = f.arg("x", Tensor((batch, widths[0])))
    for layer, n in enumerate(widths[1:]):
        y = f.relu(_dense(f, y, n, str(layer)))
    flops = sum(batch * n * (2 * k + 2) for k, n in pairwise(widths))
    return Kernel("mlp", f.returns(y), flops, sum(widths[:-1]), fn)


def batch_matmul(name: str, batch: int, m: int, k: int, n: int) -> Kernel:
    f = Func(name)
    a, b = f.arg("a", Tensor((batch, m, k))), f.arg("b", Tensor((batch, k, n)))
    y = f.named("batch_matmul", a, b, (batch, m, n))
    return Kernel("batch_matmul", f.returns(y), 2 * batch * m * k * n, k, torch.bmm)


def matvec(name: str, m: int, k: int) -> Kernel:
    f = Func(name)
    y = f.named("matvec", f.arg("a", Tensor((m, k))), f.arg("x", Tensor((k,))), (m,))
    return Kernel("matvec", f.returns(y), 2 * m * k, k, torch.mv)


def conv2d(name: str, n: int, h: int, w: int, c: int, filters: int, r: int = 3) -> Kernel:
    """NHWC input of h by w, HWCF weights, no padding, bias, relu."""

    def fn(x: T, weight: T, bias: T, out: Any = None) -> T:
        y = F.conv2d(x.permute(0, 3, 1, 2), weight.permute(3, 2, 0, 1), bias)  # channels_last
        return y.relu_().permute(0, 2, 3, 1).contiguous()

    f, depth, oh, ow = Func(name), r * r * c, h - r + 1, w - r + 1
    x = f.arg("x", Tensor((n, h, w, c)))
    weight = f.arg("w", Tensor((r, r, c, filters), std=depth**-0.5))
    y = f.named(f"conv_2d_nhwc_hwcf {UNIT_STEPS}", x, weight, (n, oh, ow, filters))
    y = f.relu(f.bias(y, f.arg("bias", Tensor((filters,)))))
    return Kernel("conv2d", f.returns(y), n * oh * ow * filters * (2 * depth + 2), depth, fn)


def depthwise_conv(name: str, n: int, h: int, w: int, c: int, r: int = 3) -> Kernel:
    """NHWC input of h by w, HWC weights (large enough to reach 6), no padding, bias, relu6."""

    def fn(x: T, weight: T, bias: T, out: Any = None) -> T:
        y = F.conv2d(x.permute(0, 3, 1, 2), weight.permute(2, 0, 1)[:, None], bias, groups=c)
        return y.clamp_(0, 6).permute(0, 2, 3, 1).contiguous()

    f, oh, ow = Func(name), h - r + 1, w - r + 1
    x, weight = f.arg("x", Tensor((n, h, w, c))), f.arg("w", Tensor((r, r, c), std=3 / r))
    y = f.named(f"depthwise_conv_2d_nhwc_hwc {UNIT_STEPS}", x, weight, (n, oh, ow, c))
    y = f.relu6(f.bias(y, f.arg("bias", Tensor((c,)))))
    return Kernel("depthwise_conv", f.returns(y), n * oh * ow * c * (2 * r * r + 3), r * r, fn)


def softmax(name: str, rows: int, cols: int) -> Kernel:
    """The inputs are large enough that exp overflows unless the row maximum is subtracted."""

    def fn(x: T, out: Any = None) -> T:
        return torch.softmax(x, -1, out=out)

    f = Func(name)
    y = f.softmax(f.arg("x", Tensor((rows, cols), mean=90, std=2)))
    return Kernel("softmax", f.returns(y), 5 * rows * cols, cols, fn)


def layernorm(name: str, rows: int, cols: int) -> Kernel:
    """Epsilon is 1e-5."""

    def fn(x: T, gamma: T, beta: T, out: Any = None) -> T:
        return F.layer_norm(x, (cols,), gamma, beta)

    f = Func(name)
    x = f.arg("x", Tensor((rows, cols), mean=1, std=2))
    gamma, beta = f.arg("gamma", Tensor((cols,))), f.arg("beta", Tensor((cols,)))

    def row_mean(v: Value) -> Value:
        total = f.generic("ij->i", [v], f.zeros((rows,)), "%res = arith.addf %in0, %out : f32")
        return f.map([total], f"%res = arith.divf %in0, {f.constant('cols', cols)} : f32")

    def by_row(op: str, v: Value, row: Value) -> Value:
        body = f"%res = arith.{op} %in0, %in1 : f32"
        return f.generic("ij,i->ij", [v, row], f.empty((rows, cols)), body)

    centred = by_row("subf", x, row_mean(x))
    rstd = f.map(
        [row_mean(f.map([centred], "%res = arith.mulf %in0, %in0 : f32"))],
        f"%sum = arith.addf %in0, {f.constant('eps', 1e-5)} : f32",
        "%res = math.rsqrt %sum : f32",
    )
    y = f.map([by_row("mulf", centred, rstd), gamma], "%res = arith.mulf %in0, %in1 : f32")
    return Kernel("layernorm", f.returns(f.bias(y, beta)), 7 * rows * cols, cols, fn)


def attention(name: str, heads: int, seq: int, dim: int) -> Kernel:
    def fn(q: T, k: T, v: T, out: Any = None) -> T:  # the fused CPU kernel needs four dimensions
        return F.scaled_dot_product_attention(q[None], k[None], v[None])[0].contiguous()

    f = Func(name)
    q, k, v = (f.arg(arg, Tensor((heads, seq, dim))) for arg in "qkv")
    scores = f.named("batch_matmul", q, f.transpose(k, 0, 2, 1), (heads, seq, seq))
    weights = f.softmax(f.scale(scores, "scale", dim**-0.5))
    y = f.named("batch_matmul", weights, v, (heads, seq, dim))
    return Kernel("attention", f.returns(y), heads * seq * seq * (4 * dim + 6), seq + dim, fn)


def blur(name: str, h: int, w: int) -> Kernel:
    """The mean of three columns, then the mean of three rows, of an h by w image."""

    def fn(x: T, out: Any = None) -> T:
        t = torch.add(x[:, :-2], x[:, 1:-1]).add_(x[:, 2:])
        return torch.add(t[:-2], t[1:-1], out=out).add_(t[2:]).mul_(1 / 9)

    f = Func(name)

    def mean(taps: list[Value]) -> Value:
        return f.map(
            taps,
            "%two = arith.addf %in0, %in1 : f32",
            "%sum = arith.addf %two, %in2 : f32",
            f"%res = arith.mulf %sum, {f.constant('third', 1 / 3)} : f32",
        )

    x = f.arg("x", Tensor((h, w)))
    t = mean([f.slice(x, (0, i), (h, w - 2)) for i in range(3)])
    y = mean([f.slice(t, (i, 0), (h - 2, w - 2)) for i in range(3)])
    return Kernel("blur", f.returns(y), 3 * (2 * h - 2) * (w - 2), 9, fn)


def contraction(name: str, a: int, b: int, c: int, d: int, e: int, f: int) -> Kernel:
    """abcd = aebf * fdec"""

    def fn(x: T, y: T, out: Any = None) -> T:
        return torch.einsum("aebf,fdec->abcd", x, y).contiguous()

    func = Func(name)
    z = func.generic(
        "aebf,fdec->abcd",
        [func.arg("x", Tensor((a, e, b, f))), func.arg("y", Tensor((f, d, e, c)))],
        func.zeros((a, b, c, d)),
        "%mul = arith.mulf %in0, %in1 : f32",
        "%res = arith.addf %out, %mul : f32",
    )
    return Kernel("contraction", func.returns(z), 2 * a * b * c * d * e * f, e * f, fn)


KERNELS = [
    linear_relu("linear_relu", 64, 128, 256),
    matmul("matmul_2048", 2048, 2048, 2048),
    matmul("matmul_odd", 257, 389, 521),
    ffn_gelu("ffn_gelu", 128, 768, 3072),
    batch_matmul("batch_matmul", 256, 24, 32, 24),
    matvec("matvec", 4096, 4096),
    conv2d("conv2d", 1, 58, 58, 64, 64),
    depthwise_conv("depthwise_conv", 1, 114, 114, 32),
    softmax("softmax", 1536, 512),
    layernorm("layernorm", 512, 768),
    attention("attention", 12, 256, 64),
    mlp("mlp", 512, 64, 128, 128, 16),
    blur("blur", 1026, 1026),
    contraction("contraction", 24, 24, 24, 24, 24, 24),
    matmul("matmul_i8", 512, 512, 512, "i8"),
    matmul("matmul_bf16", 512, 512, 512, "bf16"),
]
