"""One peer on one kernel, in a process of its own. Pickles come on stdin and go on stdout."""

import gc
import importlib
import math
import os
import pickle
import resource
import statistics
import sys
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from data import mismatch, random_inputs
from peers import PEERS, Unsupported, Variant, Wrong
from spec import Array, Job


def measure(call: Callable[[], object], seconds: float, least: int = 3) -> dict[str, float]:
    """Warms up for a quarter of `seconds`, then times single calls for `seconds`."""
    clock = time.perf_counter
    deadline = clock() + seconds / 4
    call()
    while clock() < deadline:
        call()
    samples: list[float] = []
    before, begin = resource.getrusage(resource.RUSAGE_SELF), clock()
    while len(samples) < least or clock() < begin + seconds:
        start = clock()
        call()
        samples.append(clock() - start)
    after, wall = resource.getrusage(resource.RUSAGE_SELF), clock() - begin
    return {
        "seconds": statistics.median(samples),
        "calls": len(samples),
        "faults_per_call": (after.ru_minflt - before.ru_minflt) / len(samples),
        "cpus_busy": (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime) / wall,
    }


class Bench:
    def __init__(self, peer: str, job: Job, references: dict[int, list[Array]]) -> None:
        """`references` holds the results for each input seed; the first seed is the timed one."""
        self.peer, self.job, self.references = peer, job, references
        self.seed = next(iter(references))
        self.inputs = random_inputs(job.payload.inputs, self.seed)

    def check(self, variant: Variant, seed: int) -> float:
        """New values go into the same buffers, so that a remembered answer fails."""
        fresh = random_inputs(self.job.payload.inputs, seed)
        for buffer, values in zip(self.inputs, fresh, strict=True):
            buffer[...] = values
        error = mismatch(variant.run(), self.references[seed], self.job.depth)
        self.check_inputs(fresh)
        if error > 1:
            raise Wrong(f"error is {error:.3g} times the tolerance on input set {seed}")
        return error

    def check_inputs(self, expected: list[Array]) -> None:
        if any(a.tobytes() != b.tobytes() for a, b in zip(self.inputs, expected, strict=True)):
            raise Wrong("modified its inputs")

    def choose(self) -> dict[str, Any]:
        """Keeps the fastest of the peer's variants that give the right answer."""
        module = importlib.import_module(PEERS[self.peer].module)
        right, wrong = [], {}
        for variant in module.variants(self.job, self.inputs):
            try:
                self.check(variant, self.seed)
                right.append(variant)
            except Wrong as error:
                wrong[variant.label] = str(error)
        if not right:
            raise Wrong(next(iter(wrong.values()))) if wrong else RuntimeError("nothing compiled")
        times = {v.label: math.inf for v in right}
        for _ in range(3):
            close = [v for v in right if times[v.label] <= 2 * min(times.values())]
            for v in close if len(close) > 1 else []:
                times[v.label] = min(times[v.label], measure(v.call, 0.06, least=1)["seconds"])
        self.variant = min(right, key=lambda v: times[v.label])
        tried = {label: t for label, t in times.items() if t < math.inf}
        return {"variant": self.variant.label, "variants": tried, "wrong_variants": wrong}

    def round(self, seconds: float) -> dict[str, float]:
        gc.collect()
        gc.disable()
        return measure(self.variant.call, seconds)

    def verify(self) -> dict[str, float]:
        """After the timing: the inputs, the CPUs used, and the answer on every input set."""
        self.check_inputs(random_inputs(self.job.payload.inputs, self.seed))
        for thread in Path("/proc/self/task").iterdir():
            if not os.sched_getaffinity(int(thread.name)) <= set(self.job.cpus):
                raise Wrong("a thread left its CPUs")
        return {"error": max(self.check(self.variant, seed) for seed in self.references)}


def main() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a peer prints goes to the log
    bench = Bench(*pickle.load(sys.stdin.buffer))
    while True:
        method, *args = pickle.load(sys.stdin.buffer)
        try:
            reply = "ok", getattr(bench, method)(*args)
        except (Unsupported, ModuleNotFoundError) as error:
            reply = "unsupported", str(error)
        except Wrong as error:
            reply = "wrong", str(error)
        except Exception as error:  # noqa: BLE001 (whatever a peer raises is its result)
            traceback.print_exc()
            reply = "failed", f"{type(error).__name__}: {error}".splitlines()[0][:200]
        pickle.dump(reply, replies)
        replies.flush()


if __name__ == "__main__":
    main()
