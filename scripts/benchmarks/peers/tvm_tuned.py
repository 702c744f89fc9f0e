"""The modules that tvm_peer.py tuned for this payload, processor and thread count."""

import hashlib
from functools import partial
from importlib.metadata import version
from pathlib import Path

from machine import cpu_id
from spec import CACHE, Array, Job, Payload

from peers import Unsupported, Variant, Variants


def folder(payload: Payload, threads: int) -> Path:
    """Holds `<stage>.so` for each stage and, written last, `effort.txt`."""
    key = hashlib.sha256(repr((payload, cpu_id(), version("apache-tvm"))).encode()).hexdigest()
    return CACHE / "tvm" / f"{payload.name}-{threads}-{key[:12]}"


def variants(job: Job, inputs: list[Array]) -> Variants:
    tuned = folder(job.payload, job.threads)
    if not (tuned / "effort.txt").exists():
        raise Unsupported("not tuned yet: run tvm_peer.py")
    import tvm

    from peers.tvm_workloads import stages

    values, steps = [tvm.runtime.tensor(a) for a in inputs], []
    for n, stage in enumerate(stages(job.family, job.payload)):
        function = tvm.runtime.load_module(str(tuned / f"{n}.so"))["main"]
        operands = [values[i] for i in stage.operands]
        values.append(tvm.runtime.empty(stage.shape, stage.dtype))
        steps.append(partial(function, *operands, values[-1]))

    def call() -> None:
        for step in steps:
            step()

    def run() -> list[Array]:
        call()
        return [values[-1].numpy()]

    yield Variant((tuned / "effort.txt").read_text(), call, run)
