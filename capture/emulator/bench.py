"""The emulator bench: the board's own image, run in lockstep, with modelled power."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ...common import memory
from ...common.arrays import Array, Batch
from ...firmware import Variant, compile_image
from ..adc import check_noise
from ..bench import Bench
from ..link.target import requests
from ..plans import OPERATIONS, Plan
from ..windows import flags_for, window_and_samples
from .host import Host, boot, naming_the_line
from .machine import Machine
from .model_files import ModelChoice, as_metadata, get_model
from .recordings import Keep, Recording, Sampling

_BATCH_STEP = 128
"""A batch fills the lanes of two threads evenly, if it is large enough."""
_BATCH_TRACES_LIMIT = 4096
"""However short the traces are, the sinks get a batch after this many."""
_BYTES_PER_SAMPLE = 2


@dataclass(frozen=True)
class EmulatorSettings:
    """The fields of `Setup` that apply to the emulator. `Setup` describes each."""

    board: str | None
    cc: str
    opt: str
    protocol: str
    noise: float
    samples: int | None
    samples_per_cycle: int | None
    power_model: ModelChoice


class EmulatorBench(Bench):
    """Runs firmware in the emulator, and turns its modelled power into samples.

    Attributes:
        image: The firmware, built for the board.
        window: The cycles that a trace covers.
        power_model: What turns the core's activity into power.
    """

    name = "emulator"
    Settings = EmulatorSettings
    simulated = True
    parallel = True
    works_ahead = True
    locates_leaks = True
    measures_key_loading = True
    operations = OPERATIONS
    sets_code_aside = True
    found_by_trial = ("power_model",)  # so that a resumed capture keeps the one that it began with

    def __init__(self, variant: Variant, plan: Plan, settings: EmulatorSettings) -> None:
        super().__init__(variant, plan, settings)
        self.image = compile_image(
            variant,
            board=settings.board,
            cc=settings.cc,
            opt=settings.opt,
            protocol=settings.protocol,
            cipher=plan.cipher,
        )
        self.known_image = self.image
        samples_per_cycle = settings.samples_per_cycle or 1
        self.power_model = get_model(settings.power_model, self.image.board)
        self._adc = self.power_model.adc_for(check_noise(settings.noise), samples_per_cycle)

        self._host = Host(self.image, plan, self.power_model)
        # Workers leave out each other's traces, which only firmware without a memory allows.
        self.parallel = not self._host.machine.turns.has_shown_memory

        self.cycles = float(self._host.trial_cycles.mean())
        self.window, self.samples = window_and_samples(
            self._host.trial_cycles, settings.samples, samples_per_cycle
        )
        # The larger a batch, the longer each lane's run, beside the unrecorded request before it.
        traces_that_fit = memory.batch_limit() // (_BYTES_PER_SAMPLE * self.samples)
        whole_steps = traces_that_fit - traces_that_fit % _BATCH_STEP
        self.batch_size = int(np.clip(whole_steps or traces_that_fit, 1, _BATCH_TRACES_LIMIT))

    def describe(self) -> dict[str, Any]:
        """How the image was built, and the power model."""
        return {
            **self.image.describe(),
            "noise": self.settings.noise,
            "samples_per_cycle": self._adc.samples_per_cycle,
            "adc_bits": self._adc.bits,
            "power_model": as_metadata(self.power_model, self.image.board, self._adc.sigma),
        }

    def measure(self, first: int, inputs: Batch) -> Batch:
        """Run the rows, and add noise to their power."""
        keep = Keep(self.window, sampling=Sampling(self._adc, self.samples, self.plan.seed, first))
        recording, outputs = self._host.serve(first, inputs, keep)
        lengths = (recording.cycles * self._adc.samples_per_cycle).astype(np.uint32)
        flags = flags_for(is_clipped=recording.is_clipped, is_cut=lengths > self.samples)
        return {"traces": recording.samples, "length": lengths, "flags": flags} | outputs

    def record(self, first: int, count: int, keep: Keep) -> Recording:
        """Run some traces of the plan, and keep what is asked for."""
        recording, _ = self._host.serve(first, self.plan.inputs(first, count), keep)
        return recording

    def read(self, address: int, size: int) -> bytes:
        """The contents of flash, or of RAM as it is between two traces."""
        return self._host.machine.read(address, size)

    def measure_key_loading(self, first: int, inputs: Batch) -> Array:
        """Traces of the whole request that sets each row's key, during which the trigger is low."""
        machine, cycles = self._key_loader
        [frames] = requests(self.image.protocol, inputs, ["key"])
        samples = cycles * self._adc.samples_per_cycle
        sampling = Sampling(self._adc, samples, self.plan.seed, first)
        keep = Keep(cycles, sampling=sampling, ignores_trigger=True)
        with naming_the_line(self.image):
            return machine.record(frames, keep, first).samples

    @cached_property
    def _key_loader(self) -> tuple[Machine, int]:
        """A machine of its own, and the cycles that it takes to load a key."""
        [frame] = requests(self.image.protocol, self.plan.fixed_values, ["key"])
        with naming_the_line(self.image):
            machine = boot(self.image, self.power_model)
            return machine, int(machine.record(frame, Keep(ignores_trigger=True)).cycles[0])

    def close(self) -> None:
        """Let go of the engines' memory."""
        self._host.machine.turns.close()
