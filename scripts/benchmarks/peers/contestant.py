"""sched: `int32_t <name>(const void *in0, ..., void *out0, ...)` in `<libs>/<name>.so`."""

import ctypes
from functools import partial

from data import aligned, poison
from spec import Array, Job

from peers import Unsupported, Variant, Variants, Wrong


def variants(job: Job, inputs: list[Array]) -> Variants:
    name = job.payload.name
    if job.libs is None or not (path := job.libs / f"{name}.so").exists():
        raise Unsupported(f"no {name}.so")
    outputs = [aligned(t) for t in job.payload.outputs]
    function = ctypes.CDLL(str(path))[name]
    function.restype = ctypes.c_int32
    call = partial(function, *(ctypes.c_void_p(a.ctypes.data) for a in inputs + outputs))

    def run() -> list[Array]:
        poison(outputs)
        if status := call():
            raise Wrong(f"returned {status}")
        return outputs

    yield Variant(path.name, call, run)
