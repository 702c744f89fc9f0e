"""ONNX Runtime's CPU provider, with inputs and outputs bound once."""

from functools import partial

import onnx
import onnxruntime as ort
from data import aligned
from spec import Array, Job, Tensor

from peers import Variant, Variants, formulation
from peers.onnx_graphs import FAMILIES

TYPES = {"f32": "float", "bf16": "bfloat16", "i8": "int8", "i32": "int32"}
HEADER = '<ir_version: 11, opset_import: ["": 23, "com.microsoft": 1, "com.microsoft.nchwc": 1]>'


def declare(name: str, t: Tensor) -> str:
    return f"{TYPES[t.dtype]}{list(t.shape)} {name}"


def bind(job: Job, inputs: list[Array], label: str, body: str) -> Variant:
    (result,) = job.payload.outputs
    args = ", ".join(declare(f"i{i}", t) for i, t in enumerate(job.payload.inputs))
    model = onnx.parser.parse_model(f"{HEADER} g ({args}) => ({declare('y', result)}) {{{body}}}")
    options = ort.SessionOptions()
    options.intra_op_num_threads, options.inter_op_num_threads = job.threads, 1
    session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    binding, out = session.io_binding(), aligned(result)
    for i, a in enumerate(inputs):
        element = onnx.helper.np_dtype_to_tensor_dtype(a.dtype)
        binding.bind_input(f"i{i}", "cpu", 0, element, a.shape, a.ctypes.data)
    binding.bind_output("y", "cpu", 0, out.dtype, out.shape, out.ctypes.data)
    call = partial(session.run_with_iobinding, binding)

    def run() -> list[Array]:
        call()
        return [out]

    return Variant(label, call, run)


def variants(job: Job, inputs: list[Array]) -> Variants:
    for label, body in formulation(FAMILIES, job.family)(job.payload).items():
        yield bind(job, inputs, label, body)
