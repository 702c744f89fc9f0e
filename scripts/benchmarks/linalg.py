"""A small printer of linalg-on-tensors functions."""

from dataclasses import dataclass
from textwrap import indent

from spec import Payload, Tensor

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Value:
    ssa: str
    type: Tensor


def _operands(*values: Value) -> str:
    return f"{', '.join(v.ssa for v in values)} : {', '.join(str(v.type) for v in values)}"


class Func:
    """Each method appends one operation and returns its result."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.args: list[Value] = []
        self.constants: list[str] = []
        self.lines: list[str] = []

    def arg(self, name: str, tensor: Tensor) -> Value:
        self.args.append(Value(f"%{name}", tensor))
        return self.args[-1]

    def constant(self, name: str, value: float, dtype: str = "f32") -> str:
        literal = f"{value:.9e}" if dtype == "f32" else str(int(value))
        line = f"%{name} = arith.constant {literal} : {dtype}"
        if line not in self.constants:
            self.constants.append(line)
        return f"%{name}"

    def op(self, text: str, result: Tensor) -> Value:
        value = Value(f"%{len(self.lines)}", result)
        self.lines.append(f"{value.ssa} = {text}")
        return value

    def empty(self, shape: Shape, dtype: str = "f32") -> Value:
        return self.op(f"tensor.empty() : {Tensor(shape, dtype)}", Tensor(shape, dtype))

    def zeros(self, shape: Shape, dtype: str = "f32") -> Value:
        zero, out = self.constant("zero", 0, dtype), self.empty(shape, dtype)
        text = f"linalg.fill ins({zero} : {dtype}) outs({_operands(out)}) -> {out.type}"
        return self.op(text, out.type)

    def named(self, op: str, a: Value, b: Value, shape: Shape, dtype: str = "f32") -> Value:
        """A named contraction or convolution that accumulates into zeros."""
        out = self.zeros(shape, dtype)
        text = f"linalg.{op} ins({_operands(a, b)}) outs({_operands(out)}) -> {out.type}"
        return self.op(text, out.type)

    def generic(self, subscripts: str, ins: list[Value], out: Value, *body: str) -> Value:
        """Subscripts are as in einsum. The body reads %in0... and %out, and defines %res."""
        sources, target = subscripts.split("->")
        loops = list(dict.fromkeys(target + sources.replace(",", "")))
        maps = ", ".join(
            f"affine_map<({', '.join(loops)}) -> ({', '.join(dims)})>" for dims in [*sources.split(","), target]
        )
        kinds = ", ".join('"parallel"' if d in target else '"reduction"' for d in loops)
        block = "".join(f"%in{i}: {v.type.dtype}, " for i, v in enumerate(ins))
        lines = [
            "linalg.generic {",
            f"    indexing_maps = [{maps}],",
            f"    iterator_types = [{kinds}]}}",
            f"    ins({_operands(*ins)}) outs({_operands(out)}) {{",
            f"^bb0({block}%out: {out.type.dtype}):",
            *(f"  {line}" for line in body),
            f"  linalg.yield %res : {out.type.dtype}",
            f"}} -> {out.type}",
        ]
        return self.op("\n".join(lines), out.type)

    def map(self, ins: list[Value], *body: str) -> Value:
        """An elementwise generic; operands of lower rank broadcast along leading dimensions."""
        shape = ins[0].type.shape
        dims = "ijkl"[: len(shape)]
        sources = ",".join(dims[-len(v.type.shape) :] for v in ins)
        return self.generic(f"{sources}->{dims}", ins, self.empty(shape), *body)

    def scale(self, x: Value, name: str, factor: float) -> Value:
        return self.map([x], f"%res = arith.mulf %in0, {self.constant(name, factor)} : f32")

    def bias(self, x: Value, bias: Value) -> Value:
        return self.map([x, bias], "%res = arith.addf %in0, %in1 : f32")

    def relu(self, x: Value) -> Value:
        return self.map([x], f"%res = arith.maximumf %in0, {self.constant('zero', 0)} : f32")

    def relu6(self, x: Value) -> Value:
        return self.map(
            [x],
            f"%low = arith.maximumf %in0, {self.constant('zero', 0)} : f32",
            f"%res = arith.minimumf %low, {self.constant('six', 6)} : f32",
        )

    def gelu(self, x: Value) -> Value:
        return self.map(
            [x],
            f"%arg = arith.mulf %in0, {self.constant('sqrt_half', 0.5**0.5)} : f32",
            "%erf = math.erf %arg : f32",
            f"%sum = arith.addf %erf, {self.constant('one', 1)} : f32",
            f"%cdf = arith.mulf %sum, {self.constant('half', 0.5)} : f32",
            "%res = arith.mulf %in0, %cdf : f32",
        )

    def softmax(self, x: Value) -> Value:
        out, last = self.empty(x.type.shape), len(x.type.shape) - 1
        text = f"dimension({last}) ins({_operands(x)}) outs({_operands(out)}) -> {out.type}"
        return self.op(f"linalg.softmax {text}", out.type)

    def transpose(self, x: Value, *order: int) -> Value:
        out = self.empty(tuple(x.type.shape[d] for d in order))
        text = f"ins({_operands(x)}) outs({_operands(out)}) permutation = {list(order)}"
        return self.op(f"linalg.transpose {text}", out.type)

    def slice(self, x: Value, offsets: Shape, shape: Shape) -> Value:
        window = f"{list(offsets)} {list(shape)} {[1] * len(shape)}"
        text = f"tensor.extract_slice {x.ssa}{window} : {x.type} to {Tensor(shape)}"
        return self.op(text, Tensor(shape))

    def returns(self, *results: Value) -> Payload:
        args = ", ".join(f"{v.ssa}: {v.type}" for v in self.args)
        types = ", ".join(str(v.type) for v in results)
        types = types if len(results) == 1 else f"({types})"
        body = "\n".join([*self.constants, *self.lines, f"return {_operands(*results)}"])
        mlir = f"func.func @{self.name}({args}) -> {types} {{\n{indent(body, '  ')}\n}}\n"
        inputs, outputs = (tuple(v.type for v in values) for values in (self.args, results))
        return Payload(self.name, mlir, inputs, outputs)
