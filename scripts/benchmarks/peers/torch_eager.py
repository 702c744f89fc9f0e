"""PyTorch eager on the kernel's own function, and what the PyTorch peers share."""

from collections.abc import Callable
from functools import partial
from typing import Any

import ml_dtypes
import numpy as np
import torch
from data import aligned
from spec import Array, Job, load_table

from peers import Variant, Variants


def as_tensor(array: Array) -> torch.Tensor:
    if array.dtype == ml_dtypes.bfloat16:
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


def as_arrays(result: Any) -> list[Array]:
    return [t.numpy() for t in ([result] if isinstance(result, torch.Tensor) else result)]


def prepare(job: Job, inputs: list[Array]) -> list[torch.Tensor]:
    torch.set_num_threads(job.threads)
    torch.set_grad_enabled(False)
    return [as_tensor(a) for a in inputs]


def function(job: Job) -> Callable[..., Any]:
    return load_table(job.table)[job.payload.name].torch_fn


def variant(label: str, call: Callable[[], Any]) -> Variant:
    return Variant(label, call, lambda: as_arrays(call()))


def variants(job: Job, inputs: list[Array]) -> Variants:
    fn, args = function(job), prepare(job, inputs)
    outs = tuple(as_tensor(aligned(t)) for t in job.payload.outputs)

    yield variant("out=", partial(fn, *args, out=outs[0] if len(outs) == 1 else outs))
    yield variant("allocating", partial(fn, *args))
