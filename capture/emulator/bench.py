"""The emulator bench: the board's own image, run in lockstep, with modelled power."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ...common import cluster, progress
from ...common.arrays import Array, Batch
from ...common.errors import BenchError
from ...common.spelling import either, option
from ...firmware import BAUD, Image, Variant, compile_image
from ...firmware.tools.symbols import Symbols
from ..adc import check_noise
from ..bench import Bench
from ..link.simpleserial import FRAMINGS, LinkError, parse_reply
from ..link.target import requests, split_output
from ..plans import PILOT, Plan
from ..windows import flag_traces, window_and_samples
from . import model
from .engine import FirmwareError
from .machine import Machine
from .recordings import Keep, Recording, Sampling

_PILOT_TRACES = 64
"""Trial runs that time the operation. More judge a varying length better, but delay the start."""
_BATCH_BYTES = 64 << 20
"""The size of a batch's samples. A larger batch costs memory. A smaller one gives each lane a
shorter run, and the unrecorded request before that run then weighs more."""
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


def boot(image: Image) -> Machine:
    """A machine that runs this image, and is waiting for its first command."""
    return Machine(image.flash, image.board, BAUD[image.protocol])


@contextmanager
def naming_the_line(image: Image) -> Iterator[None]:
    """Within the block, report a failure of the firmware by its source line, not its address."""
    try:
        yield
    except FirmwareError as error:
        place = Symbols(image.elf).place(error.address)
        raise BenchError(f"{error.cause}, in {place} of {image.variant.name}.") from None


class EmulatorBench(Bench):
    """Runs firmware on one machine, and talks to it as a host talks to a board.

    The machine boots, gets the inputs that never change, serves the trial runs, and then serves
    trace 0, 1, 2 and so on. Whatever order traces are asked for in, each is the one of that story.

    Attributes:
        image: The firmware, built for the board.
        window: The cycles that a trace covers.
    """

    name = "emulator"
    Settings = EmulatorSettings
    simulated = True
    parallel = True
    locates_leaks = True
    measures_key_loading = True

    def __init__(self, variant: Variant, plan: Plan, settings: EmulatorSettings) -> None:
        super().__init__(variant, plan, settings)
        self.image = compile_image(
            variant,
            board=settings.board,
            cc=settings.cc,
            opt=settings.opt,
            protocol=settings.protocol,
        )
        self.known_image = self.image
        self._framing = FRAMINGS[self.image.protocol]
        # The plaintext starts the cipher, so it is sent even when it never changes.
        self._sent_each_time = plan.varied | {"plaintext", "masks"}
        samples_per_cycle = settings.samples_per_cycle or 1
        self._adc = model.adc_for(model.NOISE * check_noise(settings.noise), samples_per_cycle)
        self.power_model = model.BASIC

        with naming_the_line(self.image):
            self._machine = self._start()
        trial_cycles = self._run_trials()
        self._before_trace_0 = self._machine.state
        self._next_trace = 0
        # Workers leave out each other's traces, which only firmware without a memory allows.
        self.parallel = not self._machine.turns.has_shown_memory

        self.cycles = float(trial_cycles.mean())
        self.window, self.samples = window_and_samples(
            trial_cycles, settings.samples, samples_per_cycle
        )
        traces_that_fit = _BATCH_BYTES // (_BYTES_PER_SAMPLE * self.window * samples_per_cycle)
        whole_steps = traces_that_fit - traces_that_fit % _BATCH_STEP
        self.batch_size = int(np.clip(whole_steps or traces_that_fit, 1, _BATCH_TRACES_LIMIT))

    def describe(self) -> dict[str, Any]:
        """How the image was built, and the power model."""
        return {
            **self.image.describe(),
            "noise": self.settings.noise,
            "samples_per_cycle": self._adc.samples_per_cycle,
            "adc_bits": self._adc.bits,
            "power_model": dict(self.power_model.weights) | {"sigma": self._adc.sigma},
        }

    def measure(self, first: int, inputs: Batch) -> Batch:
        """Run the rows, and add noise to their power."""
        keep = Keep(self.window, sampling=Sampling(self._adc, self.plan.seed, first))
        recording, outputs = self._serve_traces(first, inputs, keep)
        traces = recording.samples[:, : self.samples]
        lengths = (recording.cycles * self._adc.samples_per_cycle).astype(np.uint32)
        flags = flag_traces(traces, lengths, self._adc.top)
        return {"traces": traces, "length": lengths, "flags": flags} | outputs

    def record(self, first: int, count: int, keep: Keep) -> Recording:
        """Run some traces of the plan, and keep what is asked for."""
        recording, _ = self._serve_traces(first, self.plan.inputs(first, count), keep)
        return recording

    def read(self, address: int, size: int) -> bytes:
        """The contents of flash, or of RAM as it is between two traces."""
        return self._machine.read(address, size)

    def measure_key_loading(self, first: int, inputs: Batch) -> Array:
        """Traces of the whole request that sets each row's key, during which the trigger is low."""
        machine, cycles = self._key_loader
        [frames] = requests(self.image.protocol, inputs, ["key"])
        sampling = Sampling(self._adc, self.plan.seed, first)
        with naming_the_line(self.image):
            return machine.record(
                frames, Keep(cycles, sampling=sampling, ignores_trigger=True)
            ).samples

    @cached_property
    def _key_loader(self) -> tuple[Machine, int]:
        """A machine of its own, and the cycles that it takes to load a key."""
        [frame] = requests(self.image.protocol, self.plan.fixed_values, ["key"])
        with naming_the_line(self.image):
            machine = boot(self.image)
            return machine, int(machine.record(frame, Keep(ignores_trigger=True)).cycles[0])

    def close(self) -> None:
        """Let go of the engines' memory."""
        self._machine.turns.close()

    def _start(self) -> Machine:
        """Boot a machine, and send it the inputs that are the same for every trace."""
        machine = boot(self.image)
        fixed = self.plan.fixed_values
        for frame in requests(self.image.protocol, fixed, fixed.keys() - self._sent_each_time):
            self._parse(machine.send(frame.tobytes()).output)
        return machine

    def _run_trials(self) -> Array:
        """The cycles of each trial run. The first goes alone, as it may set things up for good."""
        first, _ = self._serve(self.plan.inputs(PILOT, 1), Keep())
        others, _ = self._serve(self.plan.inputs(PILOT + 1, _PILOT_TRACES - 1), Keep())
        return np.concatenate([first.cycles, others.cycles])

    def _serve_traces(self, first: int, inputs: Batch, keep: Keep) -> tuple[Recording, Batch]:
        if first < self._next_trace:
            self._machine.state = self._before_trace_0
            self._next_trace = 0
        if cluster.on_worker():
            self._next_trace = max(self._next_trace, first - 1)
        self._catch_up(first)

        served = self._advance(inputs, keep)
        if cluster.on_worker() and self._machine.turns.has_shown_memory:
            raise BenchError(
                f"{self.variant.name} carries state from one trace to the next, which its trial "
                "runs did not show, so workers cannot share its capture. Run it without a cluster."
            )
        return served

    def _catch_up(self, first: int) -> None:
        """Serve the traces before this one, since any of them may have left something behind."""
        if first - self._next_trace > _BATCH_TRACES_LIMIT:
            progress.say(f"Taking the firmware through traces {self._next_trace:,} to {first:,}.")
        while self._next_trace < first:
            count = min(_BATCH_TRACES_LIMIT, first - self._next_trace)
            self._advance(self.plan.inputs(self._next_trace, count), Keep())

    def _advance(self, inputs: Batch, keep: Keep) -> tuple[Recording, Batch]:
        """Serve the next traces. Whatever ends that early, the story stays where it was."""
        before = self._machine.state
        try:
            served = self._serve(inputs, keep)
        except BaseException:
            self._machine.state = before
            raise
        self._next_trace += len(inputs["key"])
        return served

    def _serve(self, inputs: Batch, keep: Keep) -> tuple[Recording, Batch]:
        """Send the inputs. Returns what was kept, and the outputs in the firmware's replies."""
        frames = requests(self.image.protocol, inputs, self._sent_each_time)
        with naming_the_line(self.image):
            recording = self._machine.record(np.hstack(frames), keep)
        return recording, self._outputs(recording, len(frames))

    def _outputs(self, recording: Recording, frames_sent: int) -> Batch:
        """The ciphertexts and tags in the firmware's replies.

        The firmware acknowledges each frame. Just before the last acknowledgement comes the
        answer, which is the frame with the cipher's output.
        """
        ack_bytes = self._framing.frame_bytes(1)
        output_bytes = self.plan.widths["plaintext"] + self.plan.cipher.tag_bytes
        answer_start = (frames_sent - 1) * ack_bytes
        answer = slice(answer_start, answer_start + self._framing.frame_bytes(output_bytes))
        expected_bytes = answer.stop + ack_bytes

        # Parsing is slow, so parse one row in full: the first that is unusual, or else row 0.
        acks = np.delete(recording.replies[:, :expected_bytes], answer, axis=1)
        is_unusual = (recording.reply_bytes != expected_bytes) | (acks != acks[0]).any(axis=1)
        row = int(is_unusual.argmax())
        output = self._parse(recording.replies[row, : recording.reply_bytes[row]].tobytes())
        if is_unusual.any():
            raise BenchError(
                f"The firmware answered with {len(output)} bytes instead of {output_bytes}."
            )
        if not recording.windows.all():
            fault = self._machine.chip.trigger_fault() or "it must raise it around the cipher"
            raise BenchError(f"The firmware answered but never triggered: {fault}.")
        _, outputs = self._framing.decode(recording.replies[:, answer])
        return split_output(self.plan.cipher, outputs)

    def _parse(self, reply: bytes) -> bytes:
        """The payload of a reply, or an error that says what to check."""
        try:
            return parse_reply(self._framing, reply)
        except LinkError as error:
            setting = either(python="`Setup(protocol=...)`", command_line=option("protocol"))
            raise BenchError(
                f"{error} Check that {self.image.variant.name} computes {self.plan.cipher.name} "
                f"and speaks SimpleSerial {self.image.protocol} ({setting})."
            ) from None
