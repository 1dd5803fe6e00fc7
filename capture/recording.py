"""Capturing a whole set, into the store or into memory."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..common.arrays import Batch
from ..common.errors import InputError
from ..common.files import PathLike, refuse_overwrite
from ..common.memory import require_memory
from ..firmware import Variant
from ..traces import StoreWriter, TraceSet, load
from ..traces.formats import Options, read_file
from .bench import Setup
from .loop import Campaign, Sink, campaign, check_count


def record(
    variant: PathLike | Variant,
    n: int,
    path: PathLike | None = None,
    *,
    setup: Setup | None = None,
    resume: bool = False,
    force: bool = False,
    sinks: Sequence[Sink] = (),
    **inputs: Any,
) -> TraceSet:
    """Capture `n` traces into the store at `path`, or into memory without one.

    `resume` carries a stored capture on to `n` traces in all. Each of `sinks` is called with every
    batch, and may return True to end early. `inputs` choose the plan:

    plan: random, tvla, tvla-key or profile.  seed: fixes every input and the simulated noise.
    key, fixed: the key and TVLA's fixed input, as hex or bytes; by default from the seed.
    cipher: which of the variant's ciphers.  rng: False zeroes the target's randomness.
    message_bytes, associated_bytes: lengths for an authenticated cipher.
    """
    check_count(n)
    if resume and (path is None or force):
        raise InputError("--resume needs the set's path, and cannot go with --force.")
    if path is not None and not resume:
        refuse_overwrite(Path(path), force, "--resume to add to it, or ")
    if resume and path is not None and Path(path).exists():
        setup = _as_before(setup or Setup(), read_file(Path(path), Options()))
    with campaign(variant, setup, **inputs) as running:
        if path is None:
            return _into_memory(running, n, sinks)
        with StoreWriter(Path(path), n, running.meta, resume=resume) as store:
            if store.committed:
                _check_same_capture(running, load(path))
            running.run(store.committed, n, store.append, *sinks)
    return load(path)


def _as_before(setup: Setup, stored: TraceSet) -> Setup:
    """A real bench measures its window and gain, and would find others the second time."""
    if setup.bench != "chipwhisperer" or stored.meta.get("bench") != setup.bench:
        return setup
    return replace(
        setup, **{n: stored.meta.get(n) for n in ("samples", "gain") if getattr(setup, n) is None}
    )


def _into_memory(running: Campaign, count: int, sinks: Sequence[Sink]) -> TraceSet:
    require_memory(2 * count * running.bench.samples, "Holding these traces", "Give a path.")
    arrays: Batch = {}
    used = 0

    def keep(batch: Batch) -> None:
        nonlocal used
        for name, rows in batch.items():
            if name not in arrays:
                arrays[name] = np.empty((count, *rows.shape[1:]), rows.dtype)
            arrays[name][used : used + len(rows)] = rows
        used += len(batch["traces"])

    running.run(0, count, keep, *sinks)
    return TraceSet(meta=running.meta, **{name: rows[:used] for name, rows in arrays.items()})


def _check_same_capture(running: Campaign, stored: TraceSet) -> None:
    """The key and fixed inputs are in the rows alone, never in the metadata."""
    head = stored.read(0, 64)
    for name, rows in running.plan.inputs(0, len(head["traces"])).items():
        if rows.size and not np.array_equal(head.get(name, rows[:0]), rows):
            raise InputError(
                f"{stored.name} was captured with another {name}. Resume with the same settings, "
                "or capture to a new file."
            )
