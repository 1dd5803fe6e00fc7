"""The host's side of an emulated capture: what it sends, in which order, and what comes back."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from ...common import cluster, progress
from ...common.arrays import Array, Batch
from ...common.errors import BenchError
from ...common.spelling import either, option
from ...firmware import BAUD, Image
from ...firmware.tools.symbols import Symbols
from ..link.simpleserial import FRAMINGS, LinkError, parse_reply
from ..link.target import requests, split_output
from ..plans import PILOT, Plan
from .engine import FirmwareError
from .machine import Machine
from .model import PowerModel
from .recordings import Keep, Recording

_TRIAL_RUNS = 64
"""They time the operation. More would judge a varying length better, but delay the start."""
_CATCH_UP_TRACES = 4096
"""So many are served at once on the way to a later trace."""


def boot(image: Image, power_model: PowerModel | None = None) -> Machine:
    """A machine that runs this image, and is waiting for its first command."""
    return Machine(image.flash, image.board, BAUD[image.protocol], power_model=power_model)


@contextmanager
def naming_the_line(image: Image) -> Iterator[None]:
    """Within the block, report a failure of the firmware by its source line, not its address."""
    try:
        yield
    except FirmwareError as error:
        place = Symbols(image.elf).place(error.address)
        raise BenchError(f"{error.cause}, in {place} of {image.variant.name}.") from None


class Host:
    """Talks to one machine as a host talks to a board.

    The machine boots, gets the inputs that never change, serves the trial runs, and then serves
    trace 0, 1, 2 and so on. In whatever order traces are asked for, each is the one of that story.

    Attributes:
        machine: The emulated target.
        trial_cycles: The cycles of each trial run.
    """

    def __init__(self, image: Image, plan: Plan, power_model: PowerModel) -> None:
        self._image = image
        self._plan = plan
        self._framing = FRAMINGS[image.protocol]
        # The plaintext starts the cipher, so it is sent even when it never changes.
        self._sent_each_time = plan.varied | {"plaintext", "masks"}
        # Without a reference cipher, the first answer tells the length of all.
        self._output_bytes: int | None = None
        if plan.cipher.has_reference:
            self._output_bytes = plan.widths["plaintext"] + plan.cipher.tag_bytes
        with naming_the_line(image):
            self.machine = self._start(power_model)
        self.trial_cycles = self._run_trials()
        self._before_trace_0 = self.machine.state
        self._next_trace = 0

    def serve(self, first: int, inputs: Batch, keep: Keep) -> tuple[Recording, Batch]:
        """Run the plan's traces from `first` on. Returns what was kept, and the outputs."""
        if first < self._next_trace:
            self.machine.state = self._before_trace_0
            self._next_trace = 0
        if cluster.on_worker():
            self._next_trace = max(self._next_trace, first - 1)
        self._catch_up(first)

        served = self._advance(inputs, keep)
        if cluster.on_worker() and self.machine.turns.has_shown_memory:
            raise BenchError(
                f"{self._image.variant.name} carries state from one trace to the next, which its "
                "trial runs did not show, so workers cannot share its capture. Use no cluster."
            )
        return served

    def _start(self, power_model: PowerModel) -> Machine:
        """Boot a machine, and send it the inputs that are the same for every trace."""
        machine = boot(self._image, power_model)
        fixed = self._plan.fixed_values
        for frame in requests(self._image.protocol, fixed, fixed.keys() - self._sent_each_time):
            self._parse(machine.send(frame.tobytes()).output)
        return machine

    def _run_trials(self) -> Array:
        """The cycles of each trial run. The first goes alone, as it may set things up for good."""
        first, _ = self._exchange(self._plan.inputs(PILOT, 1), Keep())
        others, _ = self._exchange(self._plan.inputs(PILOT + 1, _TRIAL_RUNS - 1), Keep())
        return np.concatenate([first.cycles, others.cycles])

    def _catch_up(self, first: int) -> None:
        """Serve the traces before this one, since any of them may have left something behind."""
        if first - self._next_trace > _CATCH_UP_TRACES:
            progress.say(f"Taking the firmware through traces {self._next_trace:,} to {first:,}.")
        while self._next_trace < first:
            count = min(_CATCH_UP_TRACES, first - self._next_trace)
            self._advance(self._plan.inputs(self._next_trace, count), Keep())

    def _advance(self, inputs: Batch, keep: Keep) -> tuple[Recording, Batch]:
        """Serve the next traces. Whatever ends that early, the story stays where it was."""
        before = self.machine.state
        try:
            served = self._exchange(inputs, keep)
        except BaseException:
            self.machine.state = before
            raise
        self._next_trace += len(inputs["key"])
        return served

    def _exchange(self, inputs: Batch, keep: Keep) -> tuple[Recording, Batch]:
        """Send the inputs. Returns what was kept, and the outputs in the firmware's replies."""
        frames = requests(self._image.protocol, inputs, self._sent_each_time)
        with naming_the_line(self._image):
            recording = self.machine.record(np.hstack(frames), keep)
        return recording, self._outputs(recording, len(frames))

    def _outputs(self, recording: Recording, frames_sent: int) -> Batch:
        """The ciphertexts and tags in the firmware's replies.

        The firmware acknowledges each frame. Just before the last acknowledgement comes the
        answer, which is the frame with the cipher's output. Firmware with no output sends none.
        """
        if self._output_bytes is None:
            self._output_bytes = len(self._reply(recording, row=0))
        output_bytes = self._output_bytes
        answer_bytes = self._framing.frame_bytes(output_bytes) if output_bytes else 0
        ack_bytes = self._framing.frame_bytes(1)
        answer_start = (frames_sent - 1) * ack_bytes
        answer = slice(answer_start, answer_start + answer_bytes)
        expected_bytes = answer.stop + ack_bytes

        # Parsing is slow, so parse one row in full: the first that is unusual, or else row 0.
        acks = np.delete(recording.replies[:, :expected_bytes], answer, axis=1)
        is_unusual = (recording.reply_bytes != expected_bytes) | (acks != acks[0]).any(axis=1)
        output = self._reply(recording, row=int(is_unusual.argmax()))
        if is_unusual.any():
            raise BenchError(
                f"The firmware answered with {len(output)} bytes instead of {output_bytes}. Every "
                "answer must have the same length, and come in one frame."
            )
        if not recording.windows.all():
            fault = self.machine.chip.trigger_fault() or "it must raise it around the cipher"
            raise BenchError(f"The firmware answered but never triggered: {fault}.")
        if output_bytes == 0:
            return {"ciphertext": np.empty((len(recording.replies), 0), np.uint8)}
        _, outputs = self._framing.decode(recording.replies[:, answer])
        return split_output(self._plan.cipher, outputs)

    def _reply(self, recording: Recording, row: int) -> bytes:
        return self._parse(recording.replies[row, : recording.reply_bytes[row]].tobytes())

    def _parse(self, reply: bytes) -> bytes:
        """The payload of a reply, or an error that says what to check."""
        try:
            return parse_reply(self._framing, reply)
        except LinkError as error:
            setting = either(python="`Setup(protocol=...)`", command_line=option("protocol"))
            raise BenchError(
                f"{error} Check that {self._image.variant.name} {_task(self._plan)} "
                f"and speaks SimpleSerial {self._image.protocol} ({setting})."
            ) from None


def _task(plan: Plan) -> str:
    """What the plan asks of the firmware, to follow its name in a message."""
    if plan.cipher.has_reference:
        return f"computes {plan.cipher.name}"
    inputs = ", ".join(f"{size} bytes of {name}" for name, size in plan.widths.items())
    return f"takes {inputs},"
