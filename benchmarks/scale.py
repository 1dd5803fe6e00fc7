"""Time and memory as sets grow. Needs about 22 GB of free disk."""

import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np
from timing import at_most, command

from leakbench.traces import StoreWriter

SAMPLES, BATCH = 5000, 10_000


def store_growth(path: Path) -> None:
    batch = {"traces": np.ones((1000, 500), "i2"), "plaintext": np.ones((1000, 16), "u1")}
    times, peaks = np.zeros((2, 1000))  # lists would grow, and be counted
    with StoreWriter(path, 1_001_000, {}) as store:
        store.append(batch)  # this one also creates the file and imports h5py
        tracemalloc.start()
        for index in range(1000):
            tracemalloc.reset_peak()
            started = time.perf_counter()
            store.append(batch)
            times[index] = time.perf_counter() - started
            peaks[index] = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    path.unlink()
    for name, values in (("time", times), ("memory", peaks)):
        ratio = np.median(values[-100:]) / np.median(values[:100])
        at_most(f"Millionth trace's {name} / first's", ratio, 1.25, "x")


def run() -> None:
    random, count = np.random.default_rng(0), 1_000_000
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        store_growth(folder / "growth.h5")
        noise = random.integers(0, 1024, (BATCH, SAMPLES), np.int16)
        with (folder / "raw.bin").open("wb") as file:
            for _ in range(count // BATCH):
                file.write(noise.data)
        np.save(folder / "plaintext.npy", random.integers(0, 256, (count, 16), "u1"))
        np.save(folder / "group.npy", random.integers(0, 2, count, "u1"))
        attached = [
            word
            for field in ("plaintext", "group")
            for word in (f"--{field}", folder / f"{field}.npy")
        ]
        store = folder / "set.h5"
        _, memory = command(
            "convert",
            folder / "raw.bin",
            "--dtype",
            "int16",
            "--shape",
            SAMPLES,
            *attached,
            "-o",
            store,
        )
        at_most("Converting 10 GB, peak resident", memory, 1024, "MiB")
        (folder / "raw.bin").unlink()
        for job in ("cpa", "tvla", "snr"):
            small, large = command(job, store, "--first", count // 10), command(job, store)
            at_most(f"{job} of 10 GB, peak resident", large[1], 1024, "MiB")
            at_most("  time at ten times the traces", large[0] / small[0], 10, "x")
            at_most("  memory at ten times the traces", large[1] / small[1], 1.1, "x")
