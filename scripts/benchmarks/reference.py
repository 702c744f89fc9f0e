"""The right answer: a kernel's PyTorch function run in float64 or int64."""

import numpy as np
import torch
from data import random_inputs
from peers.torch_eager import as_arrays
from spec import Array, Kernel


def reference(kernel: Kernel, seed: int) -> list[Array]:
    torch.set_num_threads(1)  # leaves no thread spinning beside a timed process
    inputs = random_inputs(kernel.payload.inputs, seed)
    wide = [a.astype(np.int64 if a.dtype.kind == "i" else np.float64) for a in inputs]
    return as_arrays(kernel.torch_fn(*map(torch.from_numpy, wide)))
