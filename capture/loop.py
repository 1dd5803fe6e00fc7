"""The one capture loop: any bench, any plan, any sinks."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np

from ..common import VERSION, progress
from ..common.arrays import Batch
from ..common.errors import BenchError, InputError, choose, parse_hex
from ..common.files import PathLike
from ..firmware import Variant, get_variant
from ..traces import Quality
from .bench import Bench, Setup
from .plans import PILOT, Plan

# Imported on use, as each brings heavy or optional packages.
BENCHES = {"emulator": (".emulator.bench", "EmulatorBench")}

Sink = Callable[[Batch], bool | str | None]
"""Takes each batch in turn. Returns True to end the capture, or text for the progress line."""


@dataclass(frozen=True)
class Campaign:
    """A bench that is set up for a plan."""

    variant: Variant
    plan: Plan
    bench: Bench

    @property
    def meta(self) -> dict[str, Any]:
        return self.plan.describe() | self.bench.settings | {"leakbench": VERSION}

    def measure(self, first: int, count: int) -> Batch:
        """These traces with their inputs and outputs, checked against the reference cipher."""
        inputs = self.plan.inputs(first, count)
        batch = inputs | self.bench.measure(first, inputs)
        for name, expected in self.plan.cipher.outputs(inputs).items():
            wrong = np.flatnonzero((batch[name] != expected).any(axis=1))
            if len(wrong):
                row = wrong[0]
                raise BenchError(
                    f"{self.variant.name} does not compute {self.plan.cipher.name}: trace "
                    f"{first + row} gave the {name} {batch[name][row].tobytes().hex()} instead of "
                    f"{expected[row].tobytes().hex()}. Fix the implementation or name its --cipher."
                )
        return {name: rows for name, rows in batch.items() if rows.size}

    def run(self, first: int, stop: int, *sinks: Sink) -> Quality:
        """Feed traces `first` to `stop` to the sinks, until one asks to end."""
        quality = Quality()
        with progress.task(f"Capturing {self.variant.name}", stop - first) as task:
            while first < stop:
                count = min(self.bench.batch_size, stop - first)
                batch = self.measure(first, count)
                answers = [sink(batch) for sink in sinks]
                quality += Quality.of(batch)
                notes = [quality.brief(), *(each for each in answers if isinstance(each, str))]
                task.note = ", ".join(filter(None, notes))
                task.advance(count)
                first += count
                if any(answer is True for answer in answers):
                    break
        return quality


def default_bench(variant: Variant) -> str:
    return "netlist" if variant.hardware else "emulator"


def check_count(count: int) -> None:
    if not 1 <= count <= PILOT:
        raise InputError(f"The number of traces is {count:,}. Ask for 1 to {PILOT:,}.")


@contextmanager
def campaign(
    variant: PathLike | Variant,
    setup: Setup | None = None,
    *,
    plan: str = "random",
    cipher: str | None = None,
    key: str | bytes | None = None,
    fixed: str | bytes | None = None,
    seed: int = 0,
    rng: bool = True,
    message_bytes: int | None = None,
    associated_bytes: int = 0,
) -> Iterator[Campaign]:
    variant, setup = get_variant(variant, cipher), setup or Setup()
    key = None if key is None else parse_hex("key", key)
    inputs = Plan(
        plan,
        variant.cipher(cipher, key),
        seed,
        key,
        None if fixed is None else parse_hex("fixed input", fixed),
        rng if variant.randomised else None,
        message_bytes,
        associated_bytes,
    )
    module, name = choose("bench", setup.bench or default_bench(variant), BENCHES)
    bench: Bench = getattr(import_module(module, __package__), name)(variant, inputs, setup)
    try:
        yield Campaign(variant, inputs, bench)
    finally:
        bench.close()
