"""The comparison's handle on one worker."""

import contextlib
import os
import pickle
import select
import signal
import subprocess
import sys
from typing import Any

from machine import environment
from peers import PEERS
from spec import CACHE, HERE, Array, Job


class Worker:
    """Stopped between requests, so that its spinning threads cannot disturb another peer."""

    def __init__(self, peer: str, job: Job, references: dict[int, list[Array]]) -> None:
        self.result: dict[str, Any] = {"status": "ok"}
        self.unsent: list[object] = [(peer, job, references)]
        self.log = CACHE / "logs" / f"{job.payload.name}-{peer}.log"
        self.log.parent.mkdir(parents=True, exist_ok=True)
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                ["taskset", "-c", ",".join(map(str, job.cpus)), sys.executable, HERE / "worker.py"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env=environment(job.threads, PEERS[peer].openmp),
                process_group=0,
            )

    def ask(self, timeout: float, *request: object) -> dict[str, Any]:
        """Calls a method of `worker.Bench`. After any failure the answer is empty."""
        if self.result["status"] != "ok":
            return {}
        stdin, stdout = self.process.stdin, self.process.stdout
        assert stdin and stdout
        self.process.send_signal(signal.SIGCONT)
        try:
            for message in [*self.unsent, request]:
                pickle.dump(message, stdin)
            self.unsent.clear()
            stdin.flush()
            if select.select([stdout], [], [], timeout)[0]:
                status, reply = pickle.load(stdout)
            else:
                status, reply = "failed", f"no answer in {timeout:g} s"
        except (EOFError, BrokenPipeError):
            code = self.process.wait()
            status, reply = "failed", signal.strsignal(-code) if code < 0 else f"exit status {code}"
        if status == "ok":
            self.process.send_signal(signal.SIGSTOP)
            return dict(reply)
        self.close()
        self.result = {"status": status, "reason": reply}
        if status == "failed":
            self.result["reason"] += f" (see {self.log})"
        return {}

    def close(self) -> None:
        if self.process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)  # its own group: compilers too
            self.process.wait()
