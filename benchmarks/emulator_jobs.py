"""Times one emulated job, with whichever leakbench is on the path. Prints seconds for a trace.

Usage: emulator_jobs.py capture|assess VARIANT TRACES FOLDER [POWER_MODEL]
"""

import sys
from pathlib import Path

from timing import seconds

import leakbench as lb

WARM_UP_TRACES = 300
"""A first run builds the firmware and imports what the job needs."""

if __name__ == "__main__":
    kind, variant, count, folder, *model = sys.argv[1:]
    setup = lb.Setup(power_model=model[0]) if model else lb.Setup()  # the release has no choice
    store = Path(folder) / "set.h5"

    def job(traces: int) -> None:
        """Capture into a new store, or test one fixed key."""
        if kind == "capture":
            store.unlink(missing_ok=True)
            lb.record(variant, traces, store, setup=setup)
        else:
            result = lb.assess(variant, traces, setup=setup, fixed_values=1)
            assert result.verdict == "no-leak-detected"

    job(WARM_UP_TRACES)
    # A virtual machine can be slow to hand out the memory that caches a file, the first time.
    runs = 2 if kind == "capture" else 1
    print(seconds(lambda: job(int(count)), runs) / int(count))
    store.unlink(missing_ok=True)
