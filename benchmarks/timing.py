"""Timing a job, and printing it beside its target."""

import os
import subprocess
import sys
import time
from collections.abc import Callable

MISSED: list[str] = []


def seconds(job: Callable[[], object], repeats: int = 3) -> float:
    """The best of some runs."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        job()
        times.append(time.perf_counter() - started)
    return min(times)


def race(ours: Callable[[], object], theirs: Callable[[], object], rounds: int) -> list[float]:
    """Each side's best time. They take turns, so that a busy spell of the machine hits both."""
    times = [(seconds(ours, 1), seconds(theirs, 1)) for _ in range(rounds)]
    return [min(own) for own in zip(*times, strict=True)]


def command(*arguments: object) -> tuple[float, float]:
    """The seconds and the peak resident MiB of one leakbench command."""
    # Through a small process of its own, since a child starts out with its parent's peak.
    script = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, "
        "stdout=subprocess.DEVNULL); print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    words = [
        sys.executable,
        "-S",
        "-c",
        script,
        sys.executable,
        "-m",
        "leakbench",
        *map(str, arguments),
    ]
    started = time.perf_counter()
    done = subprocess.run(words, capture_output=True, text=True, check=False, env=os.environ)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return time.perf_counter() - started, int(done.stdout) / 1024


def report(name: str, detail: str, met: bool) -> None:
    print(f"{name:<34} {detail}{'' if met else '   MISSED'}", flush=True)
    MISSED.extend([] if met else [name])


def versus(name: str, peer: str, ours: float, theirs: float, target: float) -> None:
    detail = (
        f"{ours:9.4g} s   {peer:<8}{theirs:9.4g} s   {theirs / ours:8.1f}x   target {target:g}x"
    )
    report(name, detail, theirs / ours >= target)


def at_most(name: str, value: float, limit: float, unit: str) -> None:
    report(name, f"{value:9.4g} {unit}   limit {limit:g}", value <= limit)
