"""A microcontroller that speaks SimpleSerial, with leakbench's firmware or anyone else's."""

import zlib
from typing import Any

import numpy as np

from ....common import progress
from ....common.arrays import Batch, as_row
from ....common.errors import BenchError
from ....common.spelling import option
from ....firmware import Image, Variant, compile_image
from ...benches import settings_for
from ...link.operations import Conversation
from ...link.simpleserial import FRAMINGS, LinkError, Refused
from ...link.target import Target, batch_request
from ...plans import ENCRYPT, PILOT, Plan
from ...setup import Setup
from ..scopes.scope import Scope
from ..settings import LabSettings, setup_option
from .flashing import flash
from .interface import BatchCommands, LabTarget
from .serial_line import SerialLine, other_protocol

# Commands of firmware/harness/main.c. Of these, stock firmware knows only the first.
_VERSION = "v"
_IDENTIFY = "i"
_SET_SETTLING = "l"
_RUN_BATCH = "g"
_RUN_KEY_SET_UP = "t"

_HANDSHAKE_ATTEMPTS = 3
"""More would allow for a worse line, and be slower to report a wrong protocol or a blank chip."""
_ESTIMATE_MARGIN = 1.05
"""Room for a real chip to take more clocks than the emulator counts."""


class Microcontroller(LabTarget):
    """A `LabTarget` that runs firmware."""

    def __init__(self, variant: Variant, plan: Plan, settings: LabSettings, scope: Scope) -> None:
        self.makes_clock = False
        self._plan = plan
        self._settings = settings
        self._scope = scope
        self._image = compile_image(
            variant,
            board=settings.board or scope.usual_board,
            cc=settings.cc,
            opt=settings.opt,
            protocol=settings.protocol,
            cipher=plan.cipher,
        )
        self._line = SerialLine(settings, scope, self._image.board)
        self._commands = Target(self._line.exchange, settings.protocol, plan.cipher)
        # Firmware that leakbench did not build is sent only SimpleSerial's stock commands.
        self._stock_commands_only = variant.prebuilt
        self._conversation = Conversation(settings.protocol, plan, variant.name)
        # The message is in neither set: sending it starts the cipher, so that is left to `fire`.
        message = {plan.message_field}
        self._changing_fields = (plan.varied | {"masks"}) - message
        if not plan.cipher.has_reference:
            # There may be no wrong output to show that the target was reset, and lost its key.
            self._changing_fields |= plan.widths.keys() - message
        self._fixed_fields = plan.fixed_values.keys() - self._changing_fields - message
        self._starting_request = b""
        self._first_answer: bytes | None = None

    def start(self) -> None:
        """Connect, flash the target unless it has this build, and check that it answers."""
        if not self._line.is_open:
            self.connect()
        self.reset()
        if self._settings.program and not self._runs_this_build():
            flash(self._scope, self._image)
            self.reset()
        self._shake_hands()
        if not self._stock_commands_only:
            self._check_identity()
        if self._plan.operation != ENCRYPT:
            self._check_operation()

    def known_image(self) -> Image | None:
        """The image, if the target gave its identity or we flashed it."""
        flashed_prebuilt = self._image.variant.prebuilt and self._settings.program
        if self._stock_commands_only and not flashed_prebuilt:
            return None
        return self._image

    def describe(self) -> dict[str, Any]:
        """The image's facts, if the target is known to run that image."""
        if self.known_image() is None:
            return {"variant": "firmware already on the target", "board": self._image.board.name}
        return self._image.describe()

    def prepare(self, inputs: Batch) -> None:
        """Send the inputs that change with each trace, except for the message."""
        self._send(inputs, self._changing_fields)
        [frame] = self._conversation.frames(inputs, [self._plan.message_field])
        self._starting_request = frame.tobytes()

    def fire(self) -> None:
        """Send the message."""
        self._line.write(self._starting_request)

    def collect(self, expected: Batch) -> Batch:
        """Read the answer, and compare it with the expected outputs, if there are any."""
        answer = self._line.read_reply()
        for frame in self._conversation.further_reads:
            self._line.write(frame.tobytes())
            answer += self._line.read_reply()
        if not expected:
            self._check_length(answer)
            return self._conversation.split(as_row(answer))
        wanted = _as_sent(expected)
        if answer != wanted:
            advice = f"Check that it computes {self._plan.cipher.name}."
            if not self._plan.cipher.has_reference:
                advice = (
                    "That is the emulator's answer for the same image. Check for memory that is "
                    "read before it is written, and for a bad supply or clock."
                )
            raise LinkError(
                f"The target answered {answer.hex()} instead of {wanted.hex()}. {advice}"
            )
        return expected

    def restore(self) -> None:
        """Drain what is still on its way, and send the fixed inputs and the settling delay."""
        self._line.end_frame()
        while self._line.discard_some():
            pass
        self._send(self._plan.fixed_values, self._fixed_fields)
        if self._settings.settle:
            self._commands.command(_SET_SETTLING, self._settings.settle.to_bytes(4, "little"))

    def reset(self) -> None:
        """Pulse the reset pin."""
        for level in ("low", "high_z"):
            self._scope.device.io.nrst = level
            self._scope.wait(self._image.board.reset_seconds)
        self._line.flush()

    def connect(self) -> None:
        """Open the serial line."""
        self._line.open()

    def estimate_cycles(self) -> float | None:
        """The window that the emulator finds for the same image, and a margin."""
        from ...emulator.bench import EmulatorBench

        if self._stock_commands_only:
            return None
        same_build = Setup(
            board=self._image.board.name,
            cc=self._settings.cc,
            opt=self._settings.opt,
            protocol=self._settings.protocol,
        )
        settings = settings_for(EmulatorBench, same_build)
        emulator = EmulatorBench(self._image.variant, self._plan, settings)
        return _ESTIMATE_MARGIN * emulator.window

    def batch_commands(self) -> BatchCommands | None:
        """Only leakbench's own firmware has them."""
        if self._stock_commands_only:
            return None
        return _FirmwareBatches(self._line, self._commands, self._plan, self._settings.protocol)

    def close(self) -> None:
        """Close the serial line."""
        self._line.close()

    def _check_operation(self) -> None:
        """Try the operation once. Under the scope, its absence would pass for a missed trigger."""
        try:
            self.restore()
            self.prepare(self._plan.inputs(PILOT, 1))
            self.fire()
            self._line.read_reply()
        except LinkError as error:  # any other fault is left to the capture, which retries
            if message := self._conversation.lacking_operation(error):
                raise BenchError(message) from None

    def _check_length(self, answer: bytes) -> None:
        """Without a reference cipher, the first answer tells the length of all."""
        if self._first_answer is None:
            self._first_answer = answer
        if len(answer) != len(self._first_answer):
            raise LinkError(
                f"The target answered with {len(answer)} bytes instead of "
                f"{len(self._first_answer)}. Every answer must have the same length."
            )

    def _send(self, inputs: Batch, fields: set[str]) -> None:
        for frame in self._conversation.frames(inputs, fields):
            self._line.write(frame.tobytes())
            self._line.read_reply()

    def _runs_this_build(self) -> bool:
        if self._stock_commands_only:  # such firmware cannot be asked
            return False
        return self._ask_identity() == self._image.identity

    def _ask_identity(self) -> str | None:
        try:
            return self._commands.command(_IDENTIFY).decode(errors="replace")
        except LinkError:
            return None

    def _shake_hands(self) -> None:
        """Raise unless the target answers in our version of SimpleSerial, at our baud rate."""
        self._line.end_frame()
        self._line.discard_some()
        for attempt in range(1, _HANDSHAKE_ATTEMPTS + 1):
            try:
                self._commands.command(_VERSION)
                return
            except Refused:  # version 1.1 gives its version as a status, which reads as a refusal
                return
            except LinkError as error:
                if attempt == _HANDSHAKE_ATTEMPTS:
                    raise self._no_handshake(error) from None
                self.reset()

    def _no_handshake(self, error: LinkError) -> BenchError:
        protocol = self._settings.protocol
        other_version = setup_option("protocol", other_protocol(protocol))
        return BenchError(
            f"{error} It does not speak SimpleSerial {protocol} at {self._line.baud:,} baud. "
            f"Its firmware may use the other version ({other_version}) or another clock, or be "
            f"missing (leave out {option('program', False)}); check {setup_option('board')}."
        )

    def _check_identity(self) -> None:
        """Raise if the target runs another build. Fall back to stock commands if it cannot say."""
        identity = self._ask_identity()
        if not identity:  # one lost reply must not pass for firmware that lacks the command
            identity = self._ask_identity()
        if identity is None and not self._settings.program:
            progress.say(
                "The target runs firmware that is not leakbench's; using the stock commands."
            )
            self._stock_commands_only = True
        elif identity != self._image.identity:
            raise BenchError(
                f"The target runs {identity!r}, not {self._image.identity!r}. "
                f"Leave out {option('program', False)}."
            )


class _FirmwareBatches(BatchCommands):
    """Batches as firmware/harness/batch.c runs them. It answers with one CRC-32 of all outputs."""

    def __init__(self, line: SerialLine, commands: Target, plan: Plan, protocol: str) -> None:
        self._line = line
        self._commands = commands
        self._plan = plan
        self._framing = FRAMINGS[protocol]
        self._request = b""

    def prepare(self, first: int, count: int) -> None:
        payload = as_row(batch_request(self._plan, first, count))
        self._request = self._framing.request(_RUN_BATCH, payload).tobytes()

    def fire(self) -> None:
        self._line.write(self._request)

    def collect(self, expected: Batch) -> None:
        checksum = zlib.crc32(_as_sent(expected))
        if self._line.read_reply() != checksum.to_bytes(4, "little"):
            raise LinkError("The target's outputs for a batch are not the reference cipher's.")

    def fire_filler(self) -> None:
        self._commands.command(_RUN_KEY_SET_UP)


def _as_sent(outputs: Batch) -> bytes:
    """Outputs in the firmware's order: for each trace its ciphertext, and then any tag."""
    return np.hstack(list(outputs.values())).tobytes()
