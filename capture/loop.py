"""The one capture loop: any bench, any plan, any sinks."""

import functools
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np

from ..common import VERSION, cluster, progress
from ..common.arrays import Batch
from ..common.errors import BenchError, InputError, choose, parse_hex
from ..common.files import PathLike
from ..firmware import VARIANTS, Variant, get_variant
from ..traces import Quality
from .bench import Bench, Setup
from .plans import PILOT, Plan

# Imported on use, as each brings heavy or optional packages.
BENCHES = {
    "emulator": (".emulator.bench", "EmulatorBench"),
    "netlist": (".netlist.bench", "NetlistBench"),
    "chipwhisperer": (".lab.bench", "LabBench"),
}

Sink = Callable[[Batch], bool | str | None]
"""Takes each batch in turn. Returns True to end the capture, or text for the progress line."""


@dataclass(frozen=True)
class Campaign:
    """A bench that is set up for a plan."""

    variant: Variant
    plan: Plan
    setup: Setup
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
            for batch in self._batches(first, stop):
                answers = [sink(batch) for sink in sinks]
                quality += Quality.of(batch)
                notes = [quality.brief(), *(each for each in answers if isinstance(each, str))]
                task.note = ", ".join(filter(None, notes))
                task.advance(len(batch["traces"]))
                if any(answer is True for answer in answers):
                    break
        return quality

    def _batches(self, first: int, stop: int) -> Iterator[Batch]:
        size = self.bench.batch_size
        spans = ((start, min(size, stop - start)) for start in range(first, stop, size))
        if self.setup.bench != "chipwhisperer" and cluster.workers():
            return cluster.spread(
                functools.partial(_measure_on_worker, self.recipe, self.meta), spans
            )
        return (self.measure(*span) for span in spans)

    @property
    def recipe(self) -> "Recipe":
        """What sets the same campaign up in another process. Our variants go by name, as their
        sources lie elsewhere there."""
        ours = VARIANTS.get(self.variant.name) is self.variant
        return self.variant.name if ours else self.variant, self.plan, self.setup


Recipe = tuple[str | Variant, Plan, Setup]
_on_worker = threading.local()


def _open(variant: str | Variant, plan: Plan, setup: Setup) -> Campaign:
    variant = get_variant(variant)
    module, name = choose("bench", setup.bench or default_bench(variant), BENCHES)
    if setup.bench not in (None, "chipwhisperer", default_bench(variant)):
        raise InputError(
            f"{variant.name} runs on the {default_bench(variant)} bench, not {setup.bench}."
        )
    return Campaign(
        variant,
        plan,
        setup,
        getattr(import_module(module, __package__), name)(variant, plan, setup),
    )


def _measure_on_worker(recipe: Recipe, meta: dict[str, Any], span: tuple[int, int]) -> Batch:
    """A worker's thread keeps its bench from one batch to the next."""
    _, plan, setup = recipe
    name = repr((meta, plan.widths, plan.key, plan.fixed, setup))
    if getattr(_on_worker, "name", None) != name:
        running = _open(*recipe)
        if running.meta != meta:
            raise BenchError("A worker builds another image. Give all the same sources and tools.")
        _on_worker.campaign, _on_worker.name = running, name
    return _on_worker.campaign.measure(*span)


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
    running = _open(variant, inputs, setup)
    try:
        yield running
    finally:
        running.bench.close()
