"""JAX, compiled ahead of time by XLA, which sizes its thread pool from the CPU affinity."""

from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from spec import Array, Job

from peers import Variant, Variants, formulation

A: TypeAlias = jax.Array


def mlp(x: A, *params: A) -> A:
    for w, bias in zip(params[::2], params[1::2], strict=True):
        x = jax.nn.relu(x @ w + bias)
    return x


def conv(x: A, w: A, groups: int = 1) -> A:
    layouts = ("NHWC", "HWIO", "NHWC")
    return jax.lax.conv_general_dilated(x, w, (1, 1), "VALID", dimension_numbers=layouts, feature_group_count=groups)


def depthwise_taps(x: A, w: A, bias: A) -> Any:
    r, oh, ow = len(w), x.shape[1] - len(w) + 1, x.shape[2] - len(w) + 1
    taps = (x[:, i : i + oh, j : j + ow] * w[i, j] for i in range(r) for j in range(r))
    return jnp.clip(sum(taps, bias), 0, 6)


def layernorm(x: A, gamma: A, beta: A) -> A:
    centred = x - x.mean(-1, keepdims=True)
    return centred * jax.lax.rsqrt((centred**2).mean(-1, keepdims=True) + 1e-5) * gamma + beta


def blur(x: A) -> A:
    t = (x[:, :-2] + x[:, 1:-1] + x[:, 2:]) * (1 / 3)
    return (t[:-2] + t[1:-1] + t[2:]) * (1 / 3)


FAMILIES = {
    "matmul": [jnp.matmul],
    "batch_matmul": [jnp.matmul],
    "matvec": [jnp.matmul],
    "matmul_i8": [lambda a, b: jnp.matmul(a, b, preferred_element_type=jnp.int32)],
    "matmul_bf16": [lambda a, b: jnp.matmul(a, b, preferred_element_type=jnp.float32)],
    "linear_relu": [mlp],
    "mlp": [mlp],
    "ffn_gelu": [lambda x, w, b: jax.nn.gelu(x @ w + b, approximate=False)],
    "conv2d": [lambda x, w, b: jax.nn.relu(conv(x, w) + b)],
    "depthwise_conv": [
        lambda x, w, b: jnp.clip(conv(x, w[:, :, None], len(b)) + b, 0, 6),
        depthwise_taps,
    ],
    "softmax": [jax.nn.softmax],
    "layernorm": [layernorm],
    "attention": [lambda q, k, v: jax.nn.softmax(q @ k.mT * q.shape[-1] ** -0.5) @ v],
    "blur": [blur],
    "contraction": [lambda x, y: jnp.einsum("aebf,fdec->abcd", x, y)],
}


def jit(fn: Any, args: list[A]) -> Variant:
    compiled = jax.jit(fn).lower(*args).compile()

    def call() -> Any:
        return compiled(*args).block_until_ready()

    return Variant(fn.__name__.replace("<lambda>", "jit"), call, lambda: [np.asarray(call())])


def variants(job: Job, inputs: list[Array]) -> Variants:
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    args = [jax.device_put(a) for a in inputs]
    for fn in formulation(FAMILIES, job.family):
        yield jit(fn, args)
