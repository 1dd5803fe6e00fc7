"""A plan's operation on the serial line: the frames of many traces, and reading their replies."""

from collections.abc import Iterable

import numpy as np

from ...common.arrays import Array, Batch
from ...common.errors import BenchError
from ...common.spelling import either, option
from ..plans import ACCEPTED, DECRYPT, ENCRYPT, Plan
from .simpleserial import FRAMINGS, LinkError, Refused, Status, parse_reply
from .target import REPLY_LIMIT, further_reads, requests


class Conversation:
    """What is said to one firmware under one plan.

    Attributes:
        output_bytes: The length of each answer. If the plan does not know it, it is None until the
            first answer has told it.
    """

    def __init__(self, protocol: str, plan: Plan, variant_name: str) -> None:
        self._protocol = protocol
        self._framing = FRAMINGS[protocol]
        self._plan = plan
        self._variant_name = variant_name
        self.output_bytes = _known_output_bytes(plan)
        self.further_reads = further_reads(protocol, self.output_bytes or 0)

    def frames(self, inputs: Batch, fields: Iterable[str]) -> list[Array]:
        """The frames that send these fields. The plan's `message_field` starts the operation."""
        return requests(self._protocol, inputs, fields, self._plan.operation)

    def whole_requests(self, inputs: Batch, fields: Iterable[str]) -> list[Array]:
        """The same, with the message and with the frames that fetch the rest of a long answer."""
        frames = self.frames(inputs, {*fields, self._plan.message_field})
        return frames + [frame.repeat(len(frames[0]), axis=0) for frame in self.further_reads]

    def outputs(self, replies: Array, reply_bytes: Array, frames_sent: int) -> Batch:
        """The outputs in many replies to `whole_requests`. Each row begins with its reply.

        The firmware acknowledges each frame. Before each of the last acknowledgements comes a piece
        of the answer. Firmware with no output sends none.
        """
        if self.output_bytes is None:
            self.output_bytes = len(self.payload(replies[0, : reply_bytes[0]].tobytes()))
        pieces, expected_bytes = self._layout(self.output_bytes, frames_sent)
        is_ack = np.ones(expected_bytes, bool)
        for piece in pieces:
            is_ack[piece] = False

        # Parsing is slow, so parse one row in full: the first that is unusual, or else row 0.
        acks = replies[:, np.flatnonzero(is_ack)]
        is_unusual = (reply_bytes != expected_bytes) | (acks != acks[0]).any(axis=1)
        row = int(is_unusual.argmax())
        output = self.payload(replies[row, : reply_bytes[row]].tobytes())
        if is_unusual.any():
            raise BenchError(
                f"The firmware answered with {len(output)} bytes instead of {self.output_bytes}. "
                "Every answer must have the same length, and come in one frame."
            )
        payloads = [self._framing.decode(replies[:, piece]).payloads for piece in pieces]
        return self.split(np.hstack([replies[:, :0], *payloads]))

    def split(self, output: Array) -> Batch:
        """Rows of whole answers, as fields. It is the inverse of joining `Plan.outputs`."""
        cipher = self._plan.cipher
        if self._plan.operation == DECRYPT:
            if not cipher.authenticated:
                return {"plaintext": output}
            return {"plaintext": output[:, :-1], ACCEPTED: output[:, -1:]}
        if not cipher.authenticated:
            return {"ciphertext": output}
        return {"ciphertext": output[:, : -cipher.tag_bytes], "tag": output[:, -cipher.tag_bytes :]}

    def payload(self, reply: bytes) -> bytes:
        """The data in a reply, or an error that says what to check."""
        try:
            return parse_reply(self._framing, reply)
        except LinkError as error:
            setting = either(python="`Setup(protocol=...)`", command_line=option("protocol"))
            raise BenchError(
                self.lacking_operation(error)
                or f"{error} Check that {self._variant_name} {_task(self._plan)} and speaks "
                f"SimpleSerial {self._protocol} ({setting})."
            ) from None

    def lacking_operation(self, error: LinkError) -> str | None:
        """A message, if this error shows that the firmware does not have the plan's operation."""
        operation = self._plan.operation
        if operation == ENCRYPT or not isinstance(error, Refused):
            return None
        if error.status == Status.UNSUPPORTED:
            return f"{self._variant_name} does not decrypt. Define lb_decrypt, as in leakbench.h."
        if error.status == Status.COMMAND:
            return (
                f"{self._variant_name} does not know the commands of "
                f"{option('operation', operation)}. Build it from its sources, with our harness."
            )
        return None

    def _layout(self, output_bytes: int, frames_sent: int) -> tuple[list[slice], int]:
        """Where the pieces of the answer lie in a reply, and that reply's length."""
        sizes = [output_bytes]
        if self.further_reads:
            starts = range(0, output_bytes, REPLY_LIMIT)
            sizes = [min(REPLY_LIMIT, output_bytes - start) for start in starts]
        ack_bytes = self._framing.frame_bytes(1)
        place = (frames_sent - len(sizes)) * ack_bytes
        pieces = []
        for size in sizes:
            if size:
                pieces.append(slice(place, place + self._framing.frame_bytes(size)))
                place = pieces[-1].stop
            place += ack_bytes
        return pieces, place


def _known_output_bytes(plan: Plan) -> int | None:
    if not plan.cipher.has_known_lengths:
        return None
    message_bytes = plan.widths[plan.message_field]
    if plan.operation != DECRYPT:
        return plan.cipher.output_bytes(message_bytes)
    return message_bytes + 1 if plan.cipher.authenticated else message_bytes


def _task(plan: Plan) -> str:
    """What the plan asks of the firmware, to follow its name in a message."""
    if plan.cipher.has_reference:
        return f"computes {plan.cipher.name}"
    inputs = ", ".join(f"{size} bytes of {name}" for name, size in plan.widths.items())
    return f"takes {inputs},"
