"""IREE on the payload's own MLIR text, compiled for the host processor."""

import hashlib
import sys
from importlib.metadata import version

import iree.runtime as rt
from iree.compiler import CompilerToolError, compile_str
from machine import cpu_id
from spec import CACHE, DTYPES, Array, Job

from peers import Variant, Variants

HOST = [
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
]
O3, UKERNELS = "--iree-opt-level=O3", "--iree-llvmcpu-enable-ukernels=all"
FLAG_SETS = {
    "default": [],
    "O3": [O3],
    "O3 data-tiling": [O3, UKERNELS, "--iree-opt-data-tiling"],
    "O3 global data-tiling": [O3, UKERNELS, "--iree-global-opt-data-tiling"],
}
ELEMENTS = {"f32": "FLOAT_32", "bf16": "BFLOAT_16", "i8": "INT_8", "i32": "INT_32"}


def build(mlir: str, flags: list[str]) -> bytes:
    key = repr((mlir, flags, version("iree-base-compiler"), cpu_id()))
    path = CACHE / "iree" / f"{hashlib.sha256(key.encode()).hexdigest()[:24]}.vmfb"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.with_suffix(".tmp").write_bytes(compile_str(mlir, extra_args=flags))
        path.with_suffix(".tmp").replace(path)
    return path.read_bytes()


def load(job: Job, inputs: list[Array], label: str, binary: bytes, device: rt.HalDevice) -> Variant:
    instance = rt.VmInstance()
    module = rt.VmModule.copy_buffer(instance, binary)
    context = rt.VmContext(instance, [rt.create_hal_module(instance, device), module])
    function = module.lookup_function(job.payload.name)
    args = rt.VmVariantList(len(inputs))
    for tensor, array in zip(job.payload.inputs, inputs, strict=True):
        buffer = device.allocator.allocate_buffer_copy(
            rt.MemoryType.DEVICE_LOCAL, rt.BufferUsage.DEFAULT, device, array.view("u1")
        )
        element = getattr(rt.HalElementType, ELEMENTS[tensor.dtype])
        args.push_ref(rt.HalBufferView(buffer, tensor.shape, element))

    def call() -> rt.VmVariantList:
        results = rt.VmVariantList(1)
        context.invoke(function, args, results)
        return results

    def run() -> list[Array]:
        results = call()
        views = [results.get_as_object(i, rt.HalBufferView) for i in range(len(results))]
        return [
            view.map().asarray(view.shape, DTYPES[t.dtype](0).dtype).copy()
            for view, t in zip(views, job.payload.outputs, strict=True)
        ]

    return Variant(label, call, run)


def variants(job: Job, inputs: list[Array]) -> Variants:
    cpus = ",".join(map(str, job.cpus))
    rt.flags.parse_flags(f"--task_topology_cpu_ids={cpus}")  # spinning would starve the caller
    drivers = ["local-sync", "local-task"] if job.threads > 1 else ["local-sync"]
    devices = {driver: rt.get_device(driver) for driver in drivers}
    for label, flags in FLAG_SETS.items():
        try:
            binary = build(job.payload.mlir, HOST + flags)
        except CompilerToolError as error:
            print(f"{label}: {error}", file=sys.stderr)
            continue
        for driver, device in devices.items():
            yield load(job, inputs, f"{label}, {driver}", binary, device)
