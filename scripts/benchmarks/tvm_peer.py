"""Tunes kernels with TVM MetaSchedule for a wall-clock budget, for compare.py's `tvm` peer.

The search space, evolutionary search, XGBoost model, builder and runner are TVM's own. The
last two are local and talk through pipes: there is no RPC.
"""

import argparse
import json
import math
import os
import shutil
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import tvm
import tvm.s_tir.tensor_intrin  # slow to load: keep it out of the first kernel's budget
from data import mismatch, random_inputs
from machine import environment, pick_cpus
from peers import Unsupported
from peers.tvm_tuned import folder
from peers.tvm_workloads import Stage, stages
from reference import reference
from spec import CACHE, DEFAULT_TABLE, Array, Kernel, load_table
from tvm.s_tir import meta_schedule as ms
from tvm.target import Target, codegen

FAILED = 1e10  # what MetaSchedule records for a candidate that did not run
CORES = len(os.sched_getaffinity(0))  # all of them search and build


def build(mod: Any, target: Any, params: Any = None) -> Any:
    """Unlike the stock one, does not load the GPU intrinsics again for every batch."""
    return tvm.tirx.build(mod, target=target)


def evaluate(module: Any, stage: Stage, inputs: list[Array]) -> Any:
    out = tvm.runtime.empty(stage.shape, stage.dtype)
    module["main"](*map(tvm.runtime.tensor, inputs), out)
    return out.numpy()


class Task:
    """The search for one stage's schedule."""

    def __init__(self, stage: Stage, target: Any, batch: int, seed: int) -> None:
        self.stage, self.best, self.module = stage, FAILED, None
        self.context = ms.TuneContext(
            stage.func,
            target=target,
            space_generator="post-order-apply",
            search_strategy="evolutionary",
            rand_state=seed + 1,
            num_threads=CORES,
        )
        self.database = ms.database.MemoryDatabase()
        self.model = ms.cost_model.XGBModel(num_tuning_cores=1)
        self.workload = self.database.commit_workload(self.context.mod)
        self.context.pre_tuning(1 << 30, batch, database=self.database, cost_model=self.model)
        self.inputs: list[Array] = []
        self.expected: list[Array] = []

    def measure(self, runner: Any, candidate: Any, built: Any, depth: int) -> float:
        if built.error_msg:
            return FAILED
        request = ms.runner.RunnerInput(built.artifact_path, "cpu", candidate.args_info)
        result = runner.run([request])[0].result()
        seconds = FAILED if result.error_msg else float(result.run_secs[0])
        if seconds < self.best:  # MetaSchedule checks no answers, and some schedules are wrong
            got = evaluate(tvm.runtime.load_module(built.artifact_path), self.stage, self.inputs)
            if mismatch([got], self.expected, depth) > 1:
                return FAILED
            self.best, self.module = seconds, candidate.sch.mod
        return seconds

    def trials(self, builder: Any, runner: Any, depth: int) -> Iterator[float | None]:
        """Yields 0 after each search, then each trial's time, then None at the batch's end."""
        target = self.context.target
        while candidates := self.context.generate_measure_candidates():
            yield 0.0
            builds = builder.build([ms.builder.BuilderInput(c.sch.mod, target) for c in candidates])
            results = []
            try:
                for c, built in zip(candidates, builds, strict=True):
                    seconds = self.measure(runner, c, built, depth)
                    results.append(ms.runner.RunnerResult([seconds], None))
                    record = c.sch.trace, self.workload, [seconds], target, c.args_info
                    self.database.commit_tuning_record(ms.database.TuningRecord(*record))
                    yield seconds
            finally:
                for built in builds:
                    if built.artifact_path:
                        shutil.rmtree(Path(built.artifact_path).parent)
            self.context.notify_runner_results(candidates, results)
            self.model.update(self.context, candidates, results)
            yield None


def make_tasks(kernel: Kernel, target: Any, batch: int, seed: int) -> list[Task]:
    """An inner stage is checked against its unscheduled self, the last against the reference."""
    plan, values = stages(kernel.family, kernel.payload), random_inputs(kernel.payload.inputs, seed)
    tasks = [Task(stage, target, max(1, batch // len(plan)), seed) for stage in plan]
    for task in tasks:
        task.inputs = [values[i] for i in task.stage.operands]
        if task is tasks[-1]:
            task.expected = reference(kernel, seed)
        else:
            task.expected = [evaluate(build(task.context.mod, target), task.stage, task.inputs)]
        values += task.expected
    return tasks


def tune(kernel: Kernel, cpus: tuple[int, ...], budget: float, batch: int, seed: int) -> Any:
    """Gives the stages a batch each in turn, measures on `cpus`, and caches the best modules."""
    host = {"mcpu": codegen.llvm_get_system_cpu(), "mtriple": codegen.llvm_get_system_triple()}
    target = Target({"kind": "llvm", "num-cores": len(cpus), **host})
    tasks = make_tasks(kernel, target, batch, seed)
    builder = ms.builder.LocalBuilder(max_workers=CORES, f_build=build)
    runner = ms.runner.LocalRunner(
        timeout_sec=3 + kernel.flops / 2e9,
        evaluator_config=ms.runner.EvaluatorConfig(number=1, repeat=1, min_repeat_ms=50),
        initializer=partial(os.sched_setaffinity, 0, cpus),
    )
    start, trials, failures, best, curve = time.monotonic(), 0, 0, FAILED, []
    queue = [(task, task.trials(builder, runner, kernel.depth)) for task in tasks]

    def overdue(task: Task) -> bool:
        """A stage that has no schedule yet may run on, to three times the budget."""
        return time.monotonic() - start > (3 * budget if task.module is None else budget)

    while queue:
        task, search = queue.pop(0)
        for seconds in () if overdue(task) else search:
            if seconds is None:
                queue.append((task, search))
                break
            trials, failures = trials + (seconds > 0), failures + (seconds == FAILED)
            if (total := sum(t.best for t in tasks)) < best:
                best = total
                curve.append({"wall": time.monotonic() - start, "trial": trials, "seconds": best})
            if overdue(task):
                break
    wall = time.monotonic() - start
    runner.pool.shutdown()
    if curve:
        tuned = folder(kernel.payload, len(cpus))
        shutil.rmtree(tuned, ignore_errors=True)
        tuned.mkdir(parents=True)
        for n, task in enumerate(tasks):
            build(task.module, target).export_library(str(tuned / f"{n}.so"))
        (tuned / "effort.txt").write_text(f"tuned by {trials} trials in {wall:.0f} s")
    return {
        "name": kernel.name,
        "threads": len(cpus),
        "budget": budget,
        "wall": wall,
        "trials": trials,
        "failed_trials": failures,
        "trials_per_second": trials / wall,
        "seconds": best if curve else None,
        "best_so_far": curve,
    }


def without_torch() -> str:
    """A folder for PYTHONPATH. TVM imports PyTorch if it can, at seconds for each new builder."""
    path = CACHE / "tvm" / "without-torch"
    path.mkdir(parents=True, exist_ok=True)
    (path / "torch.py").write_text("raise ImportError\n")
    return str(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--kernels", type=Path, default=DEFAULT_TABLE, help="a Python file that defines KERNELS")
    add("--only", type=lambda text: text.split(","), help="kernel names, separated by commas")
    add("--threads", type=int, default=1)
    add("--budget", type=float, default=120, help="seconds per kernel; a build may overrun it")
    add("--batch", type=int, default=64, help="candidates built between updates of the model")
    add("--seed", type=int, default=0)
    add("--json", type=Path, help="write the tuning curves to this file")
    args = parser.parse_args()
    cpus, env = pick_cpus(args.threads), environment(args.threads, openmp=False)
    os.environ.clear()
    os.environ.update(env, PYTHONPATH=without_torch())  # for the builders and the runner
    records = []
    for kernel in load_table(args.kernels, args.only).values():
        try:
            records.append(r := tune(kernel, cpus, args.budget, args.batch, args.seed))
        except Unsupported as error:
            print(f"{kernel.name}: {error}")
            continue
        print(
            f"{r['name']}: {(r['seconds'] or math.nan) * 1e6:.1f} us after {r['trials']} trials"
            f" ({r['failed_trials']} failed) in {r['wall']:.0f} s, {r['trials_per_second']:.2f}/s",
            flush=True,
        )
        if args.json:
            args.json.write_text(json.dumps(records, indent=1) + "\n")


if __name__ == "__main__":
    main()
