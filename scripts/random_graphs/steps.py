"""Each function in `STEPS` adds a random step of one family of ops to a graph."""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
from graph import FLOATS, INTEGERS, NUMBERS, TYPES, Graph, Unsuited, Value

WIDE = [*FLOATS, "int32", "int64"]
FUNCTIONS = "Acos Acosh Asin Asinh Atan Atanh Cos Cosh Erf Exp Log Reciprocal Sin Sinh Sqrt Tan Tanh"
ACTIVATIONS: dict[str, list[str]] = {
    **{op: [] for op in ("HardSwish", "Mish", "Sigmoid", "Softplus", "Softsign")},
    **{op: ["alpha"] for op in ("Celu", "Elu", "LeakyRelu", "Swish", "ThresholdedRelu")},
    "HardSigmoid": ["alpha", "beta"],
    "Selu": ["alpha", "gamma"],
    "Shrink": ["bias", "lambd"],
}
EQUATIONS = [
    *("ij,jk", "ba,aC", "ji", "ii", "ii->i", "i,i", "i,j", "ij->", "bij,bjk->bik", "b i d, b j d -> b j i"),
    *("...ij,...jk", "...ij,jk->...ik", "i...j,j->...i", "k...a", "ij,jk,kl->li", "ij,ij->j", "iji,j", "aB,Bb"),
]
FAR = [2**31 - 1, -(2**31), 2**63 - 1, -(2**63)]


def function(g: Graph) -> None:
    g.add(g.pick(FUNCTIONS.split()), [g.operand(FLOATS)], is_exact=False)


def activation(g: Graph) -> None:
    op = g.pick([*ACTIVATIONS, "Gelu", "PRelu"])
    # For these two, the oracles' constants have only 32 bits.
    x = g.operand(["float32", "float16"] if op in ("Gelu", "HardSwish") else FLOATS)
    # The definitions multiply an infinity by zero, or hide a NaN, in ways that the oracles disagree on.
    if not np.isfinite(x.array).all():
        raise Unsuited
    attributes: dict[str, Any] = {name: g.pick([None, 0.5, 2.0, 0.125]) for name in ACTIVATIONS.get(op, [])}
    if op == "Gelu":
        attributes["approximate"] = g.pick([None, "tanh"])
    slope = g.fresh(x.dtype, g.broadcastable(x.shape), is_tame=True) if op == "PRelu" else None
    g.add(op, [x, slope], is_exact=False, **attributes)


def exact_unary(g: Graph) -> None:
    op = g.pick(["Abs", "Neg", "Sign", "Relu", "Floor", "Ceil", "Round", "IsNaN", "IsInf", "Not", "BitwiseNot"])
    attributes: dict[str, Any] = {g.pick(["detect_negative", "detect_positive"]): 0} if op == "IsInf" else {}
    g.add(op, [g.operand(["bool"] if op == "Not" else NUMBERS)], **attributes)


def binary(g: Graph) -> None:
    ops, dtypes = g.pick(
        [
            ("Add Sub Mul Min Max", NUMBERS),
            ("Equal Less LessOrEqual Greater GreaterOrEqual", NUMBERS),
            ("And Or Xor Equal", ["bool"]),
            ("BitwiseAnd BitwiseOr BitwiseXor", INTEGERS),
        ]
    )
    x = g.operand(dtypes)
    y = g.fresh(x.dtype, g.broadcastable(x.shape))
    g.add(g.pick(ops.split()), g.pick([[x, y], [y, x]]), is_exact=False)


def variadic(g: Graph) -> None:
    x = g.operand(FLOATS, is_tame=True)
    others = [g.fresh(x.dtype, g.broadcastable(x.shape), is_tame=True) for _ in range(g.between(0, 3))]
    g.add(g.pick(["Sum", "Mean", "Max", "Min"]), [x, *others], is_exact=False)


def division(g: Graph) -> None:
    x = g.operand(NUMBERS)
    divisor = g.numbers(x.dtype, g.broadcastable(x.shape), is_tame=False)
    if x.dtype in INTEGERS:
        # These would end the oracle's process.
        overflows = (divisor == -1) & (x.array == np.iinfo(x.dtype).min).any()
        divisor = np.where((divisor == 0) | overflows, 3, divisor).astype(x.dtype)
    if g.chance(0.4):
        g.add("Div", [x, g.give(divisor)], is_exact=False)
    else:
        g.add("Mod", [x, g.give(divisor)], fmod=1 if x.dtype in FLOATS else g.pick([None, 0, 1]))


def power(g: Graph) -> None:
    x = g.operand(WIDE, is_tame=True)
    dtype, shape = g.pick([x.dtype, x.dtype, "int32", "int64", "float32"]), g.broadcastable(x.shape)
    exponent = g.random.integers(0, 5, shape) if x.dtype in INTEGERS else g.random.integers(-6, 9, shape) / 2
    g.add("Pow", [x, g.give(np.asarray(exponent).astype(dtype))], is_exact=False)


def shift(g: Graph) -> None:
    x = g.operand(["uint8", "uint16", "uint32", "uint64"])
    amounts = np.asarray(g.random.integers(0, 8 * x.array.itemsize + 3, g.broadcastable(x.shape)))
    g.add("BitShift", [x, g.give(amounts.astype(x.dtype))], direction=g.pick(["LEFT", "RIGHT"]))


def cast(g: Graph) -> None:
    x, dtype = g.operand(TYPES), g.pick(TYPES)
    if x.dtype in FLOATS and dtype in INTEGERS:
        limits, wide = np.iinfo(dtype), x.array.astype(np.float64)
        if not ((wide >= limits.min) & (wide < limits.max)).all():
            raise Unsuited
    if g.chance(0.2):
        g.add("CastLike", [x, g.fresh(dtype, [1])])
    else:
        g.add("Cast", [x], to=onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


def choice(g: Graph) -> None:
    x = g.operand(TYPES)
    if g.chance():
        g.add("Where", [g.fresh("bool", g.broadcastable(x.shape)), x, g.fresh(x.dtype, g.broadcastable(x.shape))])
    else:
        g.add("Clip", [x, *(g.fresh(x.dtype, [], is_tame=True) if g.chance(0.7) else None for _ in range(2))])


def add_with_list(g: Graph, op: str, x: Value, name: str, numbers: list[int] | None, since: int, **named: Any) -> None:
    """Adds an op whose list `name` is an attribute before the opset `since`, and an input from then on."""
    if g.opset < since:
        named[name] = numbers or None
        g.add(op, [x], **named)
    else:
        g.add(op, [x, None if numbers is None else g.ints(numbers)], **named)


def reduction(g: Graph) -> None:
    kind = g.pick(["L1", "L2", "LogSum", "LogSumExp", "LogSumExp", "Max", "Min", "Mean", "Prod", "Sum", "SumSquare"])
    takes_any = kind in ("Max", "Min", "LogSumExp")
    dtypes = TYPES if kind in ("Max", "Min") else FLOATS if kind in ("LogSum", "LogSumExp", "Prod") else WIDE
    x = g.operand(dtypes, range(1, 3 if kind == "Prod" else 5), is_tame=not takes_any)
    since = 13 if kind == "Sum" else 18
    skips = g.pick([None, 1]) if g.opset >= since else None
    axes, keeps = g.axes(x.rank, 0) if g.chance(0.8) else None, g.pick([None, 0, 1])
    add_with_list(
        g, f"Reduce{kind}", x, "axes", axes, since, is_exact=False, keepdims=keeps, noop_with_empty_axes=skips
    )


def extreme(g: Graph) -> None:
    x, last = g.operand(NUMBERS, range(1, 5)), g.pick([None, 1]) if g.opset >= 12 else None
    g.add(g.pick(["ArgMax", "ArgMin"]), [x], axis=g.axis(x.rank), keepdims=g.between(0, 1), select_last_index=last)


def softmax(g: Graph) -> None:
    x = g.operand(FLOATS, range(2, 5))
    if np.isnan(x.array).any() or np.isposinf(x.array).any():
        raise Unsuited
    op, axis = g.pick(["Softmax", "LogSoftmax"]), g.pick([None, g.axis(x.rank)])
    g.add(op, [x], is_exact=False, axis=axis)


def channel_statistics(g: Graph, dtype: str, channels: int, is_weight: bool | None = None) -> list[Value]:
    """The scale, shift, mean and variance of a batch norm."""
    scale, shift, mean, variance = (g.numbers(dtype, [channels], is_tame=True) for _ in range(4))
    return [g.give(array, is_weight) for array in (scale, shift, mean, np.abs(variance))]


def norm(g: Graph) -> None:
    x, epsilon = g.operand(FLOATS, range(3, 5), is_tame=True), g.pick([None, 0.25])
    kind, axis, channels = g.pick(["Batch", "Instance", "Group", "Layer", "RMS", "Lp"]), g.axis(x.rank), x.shape[1]
    op, statistics = f"{kind}Normalization", channel_statistics(g, x.dtype, channels)
    if kind in ("Batch", "Instance"):
        g.add(op, [x, *statistics[: 4 if kind == "Batch" else 2]], is_exact=False, epsilon=epsilon)
    elif kind == "Group" and g.opset >= 21 and x.dtype != "float64":
        groups = g.pick([count for count in range(1, channels + 1) if channels % count == 0])
        g.add(op, [x, *statistics[:2]], is_exact=False, epsilon=epsilon, num_groups=groups)
    elif kind in ("Layer", "RMS"):
        affine = [g.fresh(x.dtype, x.shape[axis:], True) for _ in range(g.between(1, 2 if kind == "Layer" else 1))]
        g.add(op, [x, *affine], is_exact=False, epsilon=epsilon, axis=axis)
    else:
        g.add("LpNormalization", [x], is_exact=False, axis=axis, p=g.between(1, 2))


def product(g: Graph) -> None:
    x = g.operand(WIDE, range(1, 5), is_tame=True)
    if x.rank == 2 and x.dtype in FLOATS:
        turns_a, turns_b, columns = g.between(0, 1), g.between(0, 1), g.between(1, 5)
        rows, depth = x.shape[:: -1 if turns_a else 1]
        b = g.fresh(x.dtype, [columns, depth] if turns_b else [depth, columns], True)
        c = g.fresh(x.dtype, g.broadcastable([rows, columns]), True) if g.chance(0.7) else None
        alpha, beta = g.pick([None, 0.5, -2.0]), g.pick([None, 0.0, 0.25])
        g.add("Gemm", [x, b, c], is_exact=False, alpha=alpha, beta=beta, transA=turns_a, transB=turns_b)
    else:
        shape = g.pick([[x.shape[-1]], [*g.broadcastable(x.shape[:-2]), x.shape[-1], g.between(1, 5)]])
        g.add("MatMul", [x, g.fresh(x.dtype, shape, True)], is_exact=False)


def einsum(g: Graph) -> None:
    equation, dtype, batch = g.pick(EQUATIONS), g.pick(WIDE), g.sizes(g.between(0, 2))
    sizes = {letter: [g.between(1, 4)] for letter in equation} | {"*": batch, " ": []}
    terms = equation.split("->")[0].replace("...", "*").split(",")
    operands = [g.fresh(dtype, [size for letter in term for size in sizes[letter]], True) for term in terms]
    g.add("Einsum", operands, is_exact=False, equation=equation)


def window_attributes(g: Graph, image: list[int], dilates: bool) -> dict[str, Any]:
    window = [g.between(1, min(size, 3)) for size in image]
    attributes: dict[str, Any] = {"kernel_shape": window}
    if g.chance(0.25):
        # With a longer stride the padding would be negative, which the specification leaves open.
        strides = [g.between(1, size) for size in window]
        return attributes | {"strides": strides, "auto_pad": g.pick(["VALID", "SAME_UPPER", "SAME_LOWER"])}
    if dilates and g.chance(0.4):
        attributes["dilations"] = [
            g.between(1, 2 if 2 * reach <= size + 1 else 1) for reach, size in zip(window, image)
        ]
    return attributes | {"strides": [g.between(1, 3) for _ in image], "pads": [g.between(0, n - 1) for n in window * 2]}


def convolution(g: Graph) -> None:
    x = g.operand(["float32", "float32", "float16"], range(3, 6), is_tame=True)
    groups = g.pick([1, *(count for count in range(1, x.shape[1] + 1) if x.shape[1] % count == 0)])
    filters, attributes = groups * g.between(1, 3), window_attributes(g, x.shape[2:], dilates=True)
    weights = g.numbers(x.dtype, [filters, x.shape[1] // groups, *attributes["kernel_shape"]], is_tame=True)
    bias = g.fresh(x.dtype, [filters], is_tame=True) if g.chance() else None
    nodes = [g.node("Conv", [x, g.give(weights, g.chance(0.8)), bias], group=groups, **attributes)]
    sums = nodes[0].output[0]
    if g.chance(0.3) and g.opset >= 15:
        nodes.append(g.node("BatchNormalization", [sums, *channel_statistics(g, x.dtype, filters, g.chance(0.8))]))
    elif g.chance(0.3):
        shape = g.pick([[filters] + [1] * (x.rank - 2), [1], [filters, 1, 1, 1, 1][: x.rank]])
        nodes.append(g.node("Mul", [g.give(g.numbers(x.dtype, shape, is_tame=True), is_weight=True), sums]))
    g.add_nodes(nodes, is_exact=False)


def pool(g: Graph) -> None:
    op = g.pick(["MaxPool", "AveragePool"] * 3 + ["GlobalMaxPool", "GlobalAveragePool", "GlobalLpPool"])
    dtypes = ["float32", "float16"] + ["int8", "uint8"] * (op == "MaxPool")
    x, attributes = g.operand(dtypes, range(3, 6), is_tame=True), {}
    if not op.startswith("Global"):
        attributes = window_attributes(g, x.shape[2:], dilates=op == "MaxPool" or g.opset >= 19)
        attributes["ceil_mode"] = None if "auto_pad" in attributes else g.between(0, 1)
        attributes["count_include_pad"] = g.between(0, 1) if op == "AveragePool" else None
    g.add(op, [x], is_exact=op.endswith("MaxPool"), **attributes)


def attention(g: Graph) -> None:
    dtype, (batch, heads, queries, keys) = g.pick(["float32", "float16"]), g.sizes(4)
    group, depth, past = g.pick([1, 1, 2]), 2 * g.between(1, 3), g.pick([0, 0, 2])
    shapes = [[batch, heads * group, queries, depth], *[[batch, heads, keys, depth]] * 2]
    attributes: dict[str, Any] = {"scale": g.pick([None, 0.25]), "softcap": g.pick([None, None, 2.0])}
    if g.chance(0.3):
        attributes |= {"q_num_heads": heads * group, "kv_num_heads": heads}
        shapes = [[batch, length, count * depth] for _, count, length, _ in shapes]
    operands: list[Value | None] = [g.give(g.random.standard_normal(shape).astype(dtype)) for shape in shapes]
    length = g.between(1, past + keys) if g.opset >= 24 and g.chance(0.3) else past + keys
    counts = g.random.random([*g.broadcastable([batch, heads * group]), queries, length]) < 0.6
    masks = [counts, np.where(counts, g.random.standard_normal(counts.shape), -np.inf).astype(dtype)]
    operands.append(g.give(g.pick(masks)) if g.chance(0.7) else None)
    operands += [g.give(g.random.standard_normal([batch, heads, past, depth]).astype(dtype)) for _ in range(past)]
    g.add("Attention", operands, 3 if past else 1, is_exact=False, is_causal=g.between(0, 1), **attributes)


def rotary(g: Graph) -> None:
    dtype, (batch, heads, length), pairs = g.pick(["float32", "float16"]), g.sizes(3), g.between(1, 3)
    width, has_ids = 2 * pairs + g.pick([0, 2]), g.chance()
    x = g.fresh(dtype, g.pick([[batch, heads, length, width], [batch, length, heads * width]]), is_tame=True)
    tables = [g.fresh(dtype, [9, pairs] if has_ids else [batch, length, pairs], is_tame=True) for _ in range(2)]
    ids = g.give(g.random.integers(0, 9, [batch, length])) if has_ids else None
    sizes: dict[str, Any] = {"num_heads": heads, "rotary_embedding_dim": 2 * pairs}
    g.add("RotaryEmbedding", [x, *tables, ids], is_exact=False, interleaved=g.between(0, 1), **sizes)


def reshape(g: Graph) -> None:
    x, shape = g.operand(TYPES), []
    rest = x.array.size
    for _ in range(g.between(0, 3)):
        shape.append(g.pick([size for size in range(1, rest + 1) if rest % size == 0]))
        rest //= shape[-1]
    shape = [0 if [size] == x.shape[at : at + 1] and g.chance() else size for at, size in enumerate([*shape, rest])]
    if g.chance():
        shape[g.axis(len(shape))] = -1
    g.add("Reshape", [x, g.ints(shape)])


def rearrangement(g: Graph) -> None:
    x = g.operand(TYPES, range(1, 5))
    match g.pick(["Transpose", "Transpose", "Flatten", "Squeeze", "Unsqueeze", "Expand", "Expand", "Tile"]):
        case "Transpose":
            g.add("Transpose", [x], perm=g.pick([None, g.random.permutation(x.rank).tolist()]))
        case "Flatten":
            g.add("Flatten", [x], axis=g.between(-x.rank, x.rank))
        case "Squeeze":
            axes = [axis for axis in g.axes(x.rank) if x.shape[axis] == 1]
            add_with_list(g, "Squeeze", x, "axes", axes or None, 13)
        case "Unsqueeze":
            added = g.between(1, 2)
            add_with_list(g, "Unsqueeze", x, "axes", g.axes(x.rank + added, added)[:added], 13)
        case "Expand":
            shape = [g.between(1, 3) if size == 1 else g.pick([1, size]) for size in x.shape]
            g.add("Expand", [x, g.ints(g.sizes(g.between(0, 1)) + shape)])
        case _:
            g.add("Tile", [x, g.ints([g.between(1, 3) for _ in x.shape])])


def blocks(g: Graph) -> None:
    (batch, channels, rows, columns), side, dtype = g.sizes(4), g.between(1, 3), g.pick(TYPES)
    if g.chance():
        x = g.fresh(dtype, [batch, channels * side * side, rows, columns])
        g.add("DepthToSpace", [x], blocksize=side, mode=g.pick([None, "DCR", "CRD"]))
    else:
        g.add("SpaceToDepth", [g.fresh(dtype, [batch, channels, rows * side, columns * side])], blocksize=side)


def slicing(g: Graph) -> None:
    x = g.operand(TYPES, range(1, 5))
    axes = g.axes(x.rank)[:2]
    starts, ends = ([g.pick(FAR) if g.chance(0.2) else g.between(-8, 8) for _ in axes] for _ in range(2))
    steps = [g.pick([1, 1, 2, 3, -1, -1, -2, -5, 2**31]) for _ in axes]
    # ONNX Runtime takes the largest integer as the far end even of a backward slice. The specification clamps it.
    ends = [end - 1 if step < 0 and end in FAR and end > 0 else end for end, step in zip(ends, steps)]
    part = g.node("Slice", [x, *map(g.ints, (starts, ends, axes, steps))])
    # Joined to the whole, an empty part has a result too.
    joined = [g.node("Concat", [part.output[0], x], axis=axes[0])] if len(axes) == 1 else []
    g.add_nodes([part, *joined], is_exact=True)


def join_or_split(g: Graph) -> None:
    x = g.operand(TYPES, range(1, 5))
    axis = g.axis(x.rank)
    if g.chance():
        shapes = [[*x.shape[:axis], g.between(1, 3), *x.shape[axis:][1:]] for _ in range(g.between(0, 2))]
        g.add("Concat", [g.fresh(x.dtype, shape) for shape in shapes[:1]] + [x] * len(shapes[1:]) + [x], axis=axis)
    elif g.opset >= 18 and g.chance():
        count = g.between(1, 3)
        g.add("Split", [x], count, axis=axis, num_outputs=count)
    else:
        first = g.between(0, x.shape[axis])
        add_with_list(g, "Split", x, "split", [first, x.shape[axis] - first], 13, count=2, axis=axis)


def pad(g: Graph) -> None:
    x, mode = g.operand(TYPES, range(1, 5)), g.pick([None, "edge", "reflect"] + ["wrap"] * (g.opset >= 19))
    axes = g.axes(x.rank) if g.opset >= 18 and g.chance() else None
    sizes = [x.shape[axis] for axis in axes or range(x.rank)]
    # Half of the cases also crop. The others may go round the axis more than once.
    crops = g.chance()
    pads = [g.between(-((size - 1) // 2), 2) if crops else g.pick([0, 0, 1, 2, 7]) for size in sizes * 2]
    value = g.fresh(x.dtype, []) if mode is None and g.chance() else None
    g.add("Pad", [x, g.ints(pads), value, g.ints(axes) if axes else None], mode=mode)


def gather(g: Graph) -> None:
    x = g.operand(TYPES, range(1, 5))
    op, axis, dtype = g.pick(["Gather", "GatherElements", "GatherND"]), g.axis(x.rank), g.pick(["int32", "int64"])
    if op == "GatherND":
        batch = g.between(0, x.rank - 1) if g.opset >= 12 else 0
        sizes = np.array(x.shape[batch : g.between(batch + 1, x.rank)])
        tuples = g.random.integers(-sizes, sizes, [*x.shape[:batch], *g.sizes(g.between(0, 2)), len(sizes)])
        g.add(op, [x, g.give(tuples)], batch_dims=batch or None)
    else:
        shape = g.sizes(g.between(0, 2)) if op == "Gather" else [g.between(1, size) for size in x.shape]
        indices = np.asarray(g.random.integers(-x.shape[axis], x.shape[axis], shape))
        g.add(op, [x, g.give(indices.astype(dtype))], axis=axis)


def triangle(g: Graph) -> None:
    k = g.give(np.int64(g.between(-4, 4))) if g.chance() else None
    g.add("Trilu", [g.operand(TYPES, range(2, 5)), k], upper=g.between(0, 1))


def constant(g: Graph) -> None:
    """The ops that sched takes only on constants."""
    dtype = g.pick(["float32", "float64", "int32", "int64"])
    x = g.give(g.numbers(dtype, g.sizes(g.between(1, 3)), is_tame=True), is_weight=True)
    match g.pick(["Range", "CumSum", "NonZero", "ScatterND", "EyeLike", "Shape", "ConstantOfShape"]):
        case "Range":
            ends = np.array([g.between(-20, 20), g.between(-20, 20), g.pick([-7, -4, 4, 5, 12])]) / 4
            g.add("Range", [g.give(end, is_weight=True) for end in ends.astype(dtype)])
        case "CumSum":
            axis = g.ints(g.axis(x.rank))
            g.add("CumSum", [x, axis], is_exact=False, exclusive=g.between(0, 1), reverse=g.between(0, 1))
        case "NonZero":
            g.add("NonZero", [x])
        case "ScatterND":
            rows = g.random.permutation(x.shape[0])[: g.between(1, x.shape[0]), None] - g.pick([0, x.shape[0]])
            updates = g.give(g.numbers(dtype, [len(rows), *x.shape[1:]], is_tame=True), is_weight=True)
            combine = g.pick([None, "add", "mul", "max", "min"]) if g.opset >= 18 else None
            g.add("ScatterND", [x, g.ints(rows), updates], reduction=combine)
        case "EyeLike":
            g.add("EyeLike", [g.fresh(dtype, g.sizes(2))], k=g.between(-3, 3), dtype=g.pick([None, 1, 7]))
        case "Shape":
            start, end = (g.between(-5, 5) if g.opset >= 15 else None for _ in range(2))
            g.add("Shape", [g.operand(TYPES)], start=start, end=end)
        case _:
            value = g.pick([None, onnx.numpy_helper.from_array(g.numbers(g.pick(TYPES), [1], is_tame=False))])
            g.add("ConstantOfShape", [g.ints(g.sizes(g.between(0, 3)))], value=value)


STEPS: list[Callable[[Graph], None]] = [
    *[function, activation, exact_unary, binary, division, cast, reduction, rearrangement, slicing, pad] * 2,
    *[variadic, power, shift, choice, extreme, softmax, norm, product, einsum, convolution, pool, attention, rotary],
    *[reshape, rearrangement, blocks, join_or_split, gather, triangle, constant],
]
