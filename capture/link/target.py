"""The firmware's commands, over any link that carries bytes. docs/firmware.md lists them."""

import ctypes
from collections.abc import Callable, Iterable, Mapping
from enum import StrEnum

import numpy as np

from ...ciphers import Cipher
from ...common.arrays import Array, as_row
from ..plans import DECRYPT, ENCRYPT, SEED_BYTES, SET_KEY, STREAMS, Plan
from .simpleserial import FRAMINGS, LinkError, parse_reply

_PIECE_BYTES = 128
"""Long data is sent in pieces of this size, each of which fits in a frame."""
REPLY_LIMIT = 56
"""The most output that the firmware puts in one reply."""


class _Command(StrEnum):
    SET_KEY = "k"
    STORE_KEY = "K"
    SEED = "m"
    SET_NONCE = "n"
    SET_ASSOCIATED_DATA = "h"
    ADD_ASSOCIATED_DATA = "j"
    QUEUE_DATA = "q"
    ENCRYPT = "p"
    DECRYPT = "u"
    DECRYPT_WITH_VERDICT = "U"
    SET_STORED_KEY_AND_ENCRYPT = "P"
    READ_OUTPUT = "o"


_BEFORE_THE_MESSAGE = {
    "key": _Command.SET_KEY,
    "masks": _Command.SEED,
    "nonce": _Command.SET_NONCE,
    "associated_data": _Command.SET_ASSOCIATED_DATA,
}
_COMMAND_FOR_FIELD = {
    ENCRYPT: _BEFORE_THE_MESSAGE | {"plaintext": _Command.ENCRYPT},
    DECRYPT: _BEFORE_THE_MESSAGE | {"ciphertext": _Command.DECRYPT},
    SET_KEY: _BEFORE_THE_MESSAGE
    | {"key": _Command.STORE_KEY, "plaintext": _Command.SET_STORED_KEY_AND_ENCRYPT},
}
"""For each operation, in the order of sending. The message is last, because it starts the work."""


class _BatchHeader(ctypes.LittleEndianStructure):
    """The `header` of firmware/harness/batch.c."""

    _pack_ = 1
    _fields_ = (
        ("seed", ctypes.c_uint64),
        ("first", ctypes.c_uint32),
        ("count", ctypes.c_uint32),
        ("varied", ctypes.c_uint8),
        ("grouped", ctypes.c_uint8),
        ("key_bytes", ctypes.c_uint8),
        ("data_bytes", ctypes.c_uint8),
    )


def requests(
    protocol: str, inputs: Mapping[str, Array], fields: Iterable[str], operation: str = ENCRYPT
) -> list[Array]:
    """The frames that send those of these fields that `inputs` has. A tag goes with its ciphertext.

    Returns:
        An array for each field, in the order of sending, with a row for each trace.
    """
    wanted = set(fields)
    frames = []
    for name, command in _COMMAND_FOR_FIELD[operation].items():
        if name not in wanted or name not in inputs:
            continue
        payload = inputs[name]
        if command == _Command.SEED:  # a seed goes with its length before it
            payload = np.insert(payload, 0, SEED_BYTES, axis=1)
        if command == _Command.DECRYPT and "tag" in inputs:
            command = _Command.DECRYPT_WITH_VERDICT
            payload = np.hstack([payload, inputs["tag"]])
        frames.append(FRAMINGS[protocol].request(command, payload))
    return frames


def further_reads(protocol: str, output_bytes: int) -> list[Array]:
    """The frames, each of one row, that fetch what the first reply had no room for."""
    offsets = range(REPLY_LIMIT, output_bytes, REPLY_LIMIT)
    payloads = [as_row(offset.to_bytes(2, "little")) for offset in offsets]
    return [FRAMINGS[protocol].request(_Command.READ_OUTPUT, payload) for payload in payloads]


def batch_request(plan: Plan, first: int, count: int) -> bytes:
    """The payload of the `g` command, which runs these traces on inputs that the target derives."""
    random_streams = set(plan.varied)
    if plan.masks:
        random_streams.add("masks")
    header = _BatchHeader(
        seed=plan.seed,
        first=first,
        count=count,
        varied=sum(1 << STREAMS.index(name) for name in random_streams),
        grouped=plan.grouped,
        key_bytes=plan.widths["key"],
        data_bytes=plan.widths["plaintext"],
    )
    request = bytes(header)
    for name in ("key", "nonce", "plaintext"):
        if name in plan.fixed_values:
            request += plan.fixed_values[name].tobytes()
    return request


class Target:
    """Firmware that is asked for one operation at a time, on data of any length that it can hold.

    Args:
        exchange: Sends one request, and returns all that comes back up to its acknowledgement.
        protocol: The version of SimpleSerial.
        cipher: What the firmware computes.
    """

    def __init__(self, exchange: Callable[[bytes], bytes], protocol: str, cipher: Cipher) -> None:
        self._exchange = exchange
        self._protocol = protocol
        self._framing = FRAMINGS[protocol]
        self._cipher = cipher

    def command(self, letter: str, payload: bytes = b"") -> bytes:
        """Send one command, and return the data that the firmware answers with."""
        frame = self._framing.request(letter, as_row(payload)).tobytes()
        return parse_reply(self._framing, self._exchange(frame))

    def set_key(self, key: bytes) -> None:
        """Set the key for the operations that follow."""
        self.command(_Command.SET_KEY, key)

    def seed(self, seed: bytes) -> None:
        """Seed the generator from which the firmware draws its masks and delays."""
        self.command(_Command.SEED, bytes([len(seed)]) + seed)

    def encrypt(self, plaintext: bytes, nonce: bytes = b"", associated: bytes = b"") -> bytes:
        """The ciphertext, followed by the tag if the cipher has one."""
        self._send_nonce_and_associated_data(nonce, associated)
        return self._run(_Command.ENCRYPT, plaintext, self._cipher.output_bytes(len(plaintext)))

    def decrypt(self, ciphertext: bytes, nonce: bytes = b"", associated: bytes = b"") -> bytes:
        """The plaintext of a ciphertext followed by its tag. A wrong tag raises Refused."""
        self._send_nonce_and_associated_data(nonce, associated)
        return self._run(_Command.DECRYPT, ciphertext, len(ciphertext) - self._cipher.tag_bytes)

    def _send_nonce_and_associated_data(self, nonce: bytes, associated: bytes) -> None:
        if not self._cipher.authenticated:
            return
        self.command(_Command.SET_NONCE, nonce)
        self.command(_Command.SET_ASSOCIATED_DATA, associated[:_PIECE_BYTES])
        for start in range(_PIECE_BYTES, len(associated), _PIECE_BYTES):
            self.command(_Command.ADD_ASSOCIATED_DATA, associated[start : start + _PIECE_BYTES])

    def _run(self, operation: _Command, data: bytes, output_bytes: int) -> bytes:
        """Queue all but the last piece of the data, run the operation, and fetch all its output."""
        while len(data) > _PIECE_BYTES:
            self.command(_Command.QUEUE_DATA, data[:_PIECE_BYTES])
            data = data[_PIECE_BYTES:]
        output = self.command(operation, data)
        for frame in further_reads(self._protocol, output_bytes):
            output += parse_reply(self._framing, self._exchange(frame.tobytes()))
        if self._cipher.has_known_lengths and len(output) != output_bytes:
            raise LinkError(
                f"The target answered with {len(output)} bytes instead of {output_bytes}."
            )
        return output
