"""Timing, here and in child processes. Peers' interpreters import this too, so it needs only the standard library."""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

CLOCK = os.environ.get("BENCHMARK_CLOCK", "perf_counter")
clock = getattr(time, CLOCK)


@dataclass
class Result:
    """Times are in seconds. Without `work`, the contestant is missing or has failed, and `note` says which."""

    name: str
    work: float | None = None
    answer: object = None
    start_up: float | None = None
    megabytes: float | None = None
    note: str = ""


def timed(name, function, repeats=1):
    """The best of several runs."""
    best = float("inf")
    for _ in range(repeats):
        start = clock()
        answer = function()
        best = min(best, clock() - start)
    return Result(name, best, answer)


def process(name, command, feed=""):
    """A whole process, with its output as the answer. It may keep bytecode, as an installed package does."""
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"}
    with tempfile.TemporaryFile("w+") as given, tempfile.TemporaryFile("w+") as out:
        given.write(feed)
        given.seek(0)
        start = time.perf_counter()
        try:
            child = subprocess.Popen(command, stdin=given, stdout=out, stderr=out, env=environment, cwd=_BENCHMARKS)
        except OSError:
            return Result(name, note="missing")
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start if CLOCK == "perf_counter" else usage.ru_utime + usage.ru_stime
        child.returncode = os.waitstatus_to_exitcode(status)
        out.seek(0)
        output = out.read()
    if child.returncode:
        last = (output.strip().splitlines() or [f"status {child.returncode}"])[-1]
        return Result(name, note="missing" if last.startswith("ModuleNotFoundError") else f"failed: {last[:100]}")
    return Result(name, seconds, output)


def in_child(name, python, module, **job):
    """Have a module that ends in `serve` do a job in a fresh process."""
    if python is None:
        return Result(name, note="missing")
    job["launched"] = time.time()
    child = process(name, [os.path.abspath(python) if os.sep in python else python, "-m", module], json.dumps(job))
    if child.work is None:
        return child
    reply = next(line for line in child.answer.splitlines() if line.startswith(_REPLY))
    return Result(name, **json.loads(reply.removeprefix(_REPLY)))


def serve(prepare):
    """The child's side. `prepare(**job)` imports and warms up; it returns the work, and what reads its outcome."""
    job = json.load(sys.stdin)
    launched = job.pop("launched")
    work, describe = prepare(**job)
    start_up = time.time() - launched if CLOCK == "perf_counter" else clock()
    result = timed("", work)
    megabytes = _own_peak()
    reply = {"work": result.work, "answer": describe(result.answer), "start_up": start_up, "megabytes": megabytes}
    print(_REPLY + json.dumps(reply))


def _own_peak():
    """On Linux, `getrusage` would count the memory of the parent that this process was forked from."""
    status = Path("/proc/self/status")
    if not status.exists():
        return None
    return next(int(line.split()[1]) for line in status.read_text().splitlines() if line.startswith("VmHWM")) / 1000


_BENCHMARKS = Path(__file__).resolve().parents[1]
_REPLY = "reply: "
