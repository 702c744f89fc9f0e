"""Each family in TVM's tensor expressions, cut into the tasks that MetaSchedule tunes."""

from typing import Any, NamedTuple

from spec import Payload
from tvm import te, topi

from peers import formulation

T = Any  # te.Tensor


def einsum(subscripts: str, x: T, y: T) -> T:
    sources, target = subscripts.split("->")
    left, right = sources.split(",")
    extent = dict(zip(left + right, [*x.shape, *y.shape], strict=True))
    summed = {d: te.reduce_axis((0, n), d) for d, n in extent.items() if d not in target}
    wide = "int32" if x.dtype == "int8" else "float32"

    def element(*indices: Any) -> Any:
        at = dict(zip(target, indices, strict=True)) | summed
        a, b = x(*(at[d] for d in left)), y(*(at[d] for d in right))
        return te.sum(a.astype(wide) * b.astype(wide), list(summed.values()))

    return te.compute([extent[d] for d in target], element, "product")


def matmul(a: T, b: T) -> T:
    return einsum("ik,kj->ij", a, b)


def linear_relu(x: T, w: T, bias: T) -> T:
    return topi.nn.relu(matmul(x, w) + bias)


def ffn_gelu(x: T, w: T, bias: T) -> T:
    y = matmul(x, w) + bias
    return y * ((topi.fast_erf(y * 0.5**0.5) + 1.0) * 0.5)


def convolve(x: T, w: T) -> T:
    """Depthwise when the weights have three dimensions."""
    (batch, height, width, channels), size = x.shape, w.shape[0]
    r, s = te.reduce_axis((0, size), "r"), te.reduce_axis((0, size), "s")
    c = te.reduce_axis((0, channels), "c")

    def element(n: Any, i: Any, j: Any, f: Any) -> Any:
        if len(w.shape) == 3:
            return te.sum(x[n, i + r, j + s, f] * w[r, s, f], [r, s])
        return te.sum(x[n, i + r, j + s, c] * w[r, s, c, f], [r, s, c])

    return te.compute((batch, height - size + 1, width - size + 1, w.shape[-1]), element, "conv")


def scores(q: T, k: T) -> T:
    return einsum("hid,hjd->hij", q, k) * int(q.shape[-1]) ** -0.5


def blur(x: T) -> T:
    h, w = x.shape
    t = te.compute((h, w - 2), lambda i, j: (x[i, j] + x[i, j + 1] + x[i, j + 2]) * (1 / 3), "t")
    return te.compute((h - 2, w - 2), lambda i, j: (t[i, j] + t[i + 1, j] + t[i + 2, j]) * (1 / 3))


FAMILIES: dict[str, Any] = {
    "matmul": matmul,
    "matmul_i8": matmul,
    "matmul_bf16": matmul,
    "batch_matmul": lambda a, b: einsum("bik,bkj->bij", a, b),
    "matvec": lambda a, x: einsum("ik,k->i", a, x),
    "contraction": lambda x, y: einsum("aebf,fdec->abcd", x, y),
    "linear_relu": linear_relu,
    "ffn_gelu": ffn_gelu,
    "conv2d": lambda x, w, bias: topi.nn.relu(convolve(x, w) + bias),
    "depthwise_conv": lambda x, w, bias: topi.clip(convolve(x, w) + bias, 0.0, 6.0),
    "softmax": topi.nn.fast_softmax,
    "layernorm": lambda x, gamma, beta: topi.nn.layer_norm(x, gamma, beta, [1]),
    "blur": blur,
}


class Stage(NamedTuple):
    func: Any
    operands: list[int]  # indices of the kernel's inputs; -1 is the previous stage's result
    shape: tuple[int, ...]
    dtype: str


def stages(family: str, payload: Payload) -> list[Stage]:
    """One stage for each operator with its epilogue, as TVM's graph compiler would fuse them."""
    count = len(payload.inputs)
    if family == "mlp":
        plan = [(FAMILIES["linear_relu"], [-1 if i > 1 else 0, i, i + 1]) for i in range(1, count, 2)]
    elif family == "attention":
        plan = [(scores, [0, 1]), (FAMILIES["softmax"], [-1]), (FAMILIES["batch_matmul"], [-1, 2])]
    else:
        plan = [(formulation(FAMILIES, family), list(range(count)))]
    types, result = [(t.shape, t.dtype_name) for t in payload.inputs], []
    for fn, operands in plan:
        args = [te.placeholder(*types[i], f"in{n}") for n, i in enumerate(operands)]
        out = fn(*args)
        types.append((tuple(map(int, out.shape)), str(out.dtype)))
        result.append(Stage(te.create_prim_func([*args, out]), operands, *types[-1]))
    return result
