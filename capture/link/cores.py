"""Between a trace's fields and the ports of a hardware core, which docs/hardware.md describes.

A port's value is given here with its lowest byte first. A core takes byte 0 of a key or block as
the most significant, so those are reversed on the way in, and the result on the way out.

An authenticated core reads the rest of its input as a stream of words, and gives back a stream of
the same layout, with the ciphertext in place of the message. The layout is

    associated data | zeros | message | zeros

in which each part has at least one word. A core without the port `stream_bytes` gets Grain's:

    length of the associated data (DER) | associated data | message | 0x01 | zeros
"""

import math
from typing import NamedTuple

import numpy as np

from ...ciphers import Cipher
from ...ciphers.grain import der_length
from ...common.arrays import Array, Batch, as_row, with_width
from ...common.errors import InputError
from ...common.spelling import option
from ...firmware.tools.cores.wiring import Wiring, result_bytes_of

_LENGTH_BYTES = 8


class Stream(NamedTuple):
    """What a core reads, a word at a time.

    Attributes:
        data: (n, bytes). Zeros fill the last word.
        message_start: The byte at which the message begins.
        marks: For each port that describes the words, its value beside each of them.
    """

    data: Array
    message_start: int
    marks: dict[str, Array]

    @property
    def words(self) -> int:
        """How many words it has."""
        return len(self.marks["stream_last"])


def port_values(cipher: Cipher, inputs: Batch) -> Batch:
    """The inputs that hold still during an operation, each (n, bytes)."""
    count = len(inputs["key"])
    lengths = {
        "key_bytes": cipher.key_bytes,
        "associated_bytes": inputs["associated_data"].shape[1] if cipher.authenticated else 0,
        "message_bytes": inputs["plaintext"].shape[1],
    }
    values = {"key": inputs["key"][:, ::-1], "block": inputs[cipher.public_input][:, ::-1]}
    for name, length in lengths.items():
        values[name] = as_row(length.to_bytes(_LENGTH_BYTES, "little")).repeat(count, axis=0)
    return values


def require_stream_ports(wiring: Wiring, cipher: Cipher) -> None:
    """Raise if the cipher is authenticated, and the core has no stream."""
    if cipher.authenticated and not wiring.has_stream:
        raise InputError(f"A core for {cipher.name} needs the stream ports. See docs/hardware.md.")


def require_whole_result(wiring: Wiring, cipher: Cipher) -> None:
    """Raise if the port `result` is too narrow for the cipher."""
    width = len(wiring.buses["result"])
    needed = 8 * result_bytes_of(cipher)
    if width < needed:
        raise InputError(
            f"The core's result has {width} bits, and {cipher.name} needs {needed}. Widen it, or "
            f"name the right {option('cipher')}."
        )


def stream_of(wiring: Wiring, cipher: Cipher, inputs: Batch) -> Stream:
    """The stream for a core with these ports. That of a block cipher has no words."""
    word_bits = len(wiring.buses["stream_in"])
    if not cipher.authenticated:
        return Stream(inputs["key"][:, :0], 0, _marks_of_the_last(words=0))
    if wiring.has_grains_stream:
        return _grains_stream(inputs["associated_data"], inputs["plaintext"], word_bits)
    return _stream_in_parts(inputs["associated_data"], inputs["plaintext"], word_bits // 8)


def outputs(wiring: Wiring, cipher: Cipher, inputs: Batch, result: Array, stream: Array) -> Batch:
    """The `ciphertext` and any `tag`, from the core's result port and the stream it gave back."""
    result_bytes = result_bytes_of(cipher)
    result = np.ascontiguousarray(result[:, :result_bytes][:, ::-1])  # the port may be wider
    if not cipher.authenticated:
        return {"ciphertext": result}
    message_start = stream_of(wiring, cipher, inputs).message_start
    message_stop = message_start + inputs["plaintext"].shape[1]
    return {"ciphertext": stream[:, message_start:message_stop].copy(), "tag": result}


def _marks_of_the_last(words: int) -> dict[str, Array]:
    return {"stream_last": np.arange(words) == words - 1}


def _grains_stream(associated: Array, message: Array, word_bits: int) -> Stream:
    count, associated_bytes = associated.shape
    length = as_row(der_length(associated_bytes)).repeat(count, axis=0)
    authenticated = np.hstack([length, associated, message])
    words = 8 * authenticated.shape[1] // word_bits + 1
    data = np.hstack([authenticated, np.ones((count, 1), np.uint8)])
    return Stream(
        data=with_width(data, math.ceil(words * word_bits / 8)),
        message_start=length.shape[1] + associated_bytes,
        marks=_marks_of_the_last(words),
    )


def _stream_in_parts(associated: Array, message: Array, word_bytes: int) -> Stream:
    parts = []
    bytes_left = []
    for part in (associated, message):
        starts = np.arange(0, max(part.shape[1], 1), word_bytes)
        parts.append(with_width(part, len(starts) * word_bytes))
        bytes_left.append(part.shape[1] - starts)
    left = np.concatenate(bytes_left)
    marks = {
        "stream_bytes": np.minimum(left, word_bytes),
        "stream_end": left <= word_bytes,
        "stream_is_message": np.arange(len(left)) >= len(bytes_left[0]),
    }
    return Stream(np.hstack(parts), parts[0].shape[1], marks | _marks_of_the_last(len(left)))
