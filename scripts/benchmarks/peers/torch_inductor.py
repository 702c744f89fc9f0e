"""torch.compile on the kernel's own function."""

from functools import partial
from typing import Any

import torch
import torch._inductor
from spec import Array, Job
from torch.fx.experimental.proxy_tensor import make_fx

from peers import Variants
from peers.torch_eager import function, prepare, variant


def variants(job: Job, inputs: list[Array]) -> Variants:
    fn, args = function(job), prepare(job, inputs)
    yield variant("default", partial(torch.compile(fn, fullgraph=True, dynamic=False), *args))

    # Inductor called directly: no guards on each call, and its own GEMM templates may compete.
    options: dict[str, Any] = {"max_autotune": True, "size_asserts": False}
    graph = make_fx(lambda *operands: fn(*operands))(*args)
    compiled = torch._inductor.compile(graph, list(args), options)
    yield variant("max-autotune, no guards", partial(compiled, *args))
