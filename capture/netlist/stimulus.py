"""From rows of inputs to the bits that gates.c puts on a core's ports."""

import math
from typing import NamedTuple

import numpy as np

from ...ciphers import Cipher
from ...common.arrays import Array, Batch, to_bits, with_width
from ...common.errors import InputError
from ...common.spelling import option
from ...firmware.tools.cores.module import STREAM_LENGTHS, WORD_MARKS
from ...firmware.tools.cores.wiring import SERIAL_PORTS, Wiring
from ..link import cores
from .circuit import HELD_INPUTS
from .native import SEED_BITS


class Stimulus(NamedTuple):
    """Inputs as C takes them.

    Attributes:
        passes: For each pass through the gates, a vector for each bit.
        words: How many words each feed has.
    """

    passes: list[Array]
    words: tuple[int, ...]


def port_bits(wiring: Wiring, cipher: Cipher, inputs: Batch) -> tuple[Array, tuple[int, ...]]:
    """Each row's bits, in the order in which C reads them; and the words of each feed.

    Without `masks`, the randomness is off.
    """
    values = cores.port_values(cipher, inputs)
    pieces = [_held_bits(wiring, name, values[name]) for name in HELD_INPUTS]
    no_seeds = np.zeros((len(inputs["key"]), SEED_BITS // 8), np.uint8)
    pieces.append(to_bits(inputs.get("masks", no_seeds)))
    words = []
    for name, (word_port, _) in SERIAL_PORTS.items():
        word_bits = len(wiring.buses[word_port])
        bits = to_bits(values[name][:, ::-1])  # byte 0 comes first
        words.append(math.ceil(bits.shape[1] / word_bits) if word_bits else 0)
        pieces.append(with_width(bits, words[-1] * word_bits))
    stream = cores.stream_of(wiring, cipher, inputs)
    return np.hstack([*pieces, _marked_words(wiring, stream)]), (*words, stream.words)


def _held_bits(wiring: Wiring, name: str, values: Array) -> Array:
    """Rows of bytes as rows of bits, as many as the bus has."""
    width = len(wiring.buses[name])
    bits = to_bits(values)
    is_whole_port = name in SERIAL_PORTS and not wiring.buses[SERIAL_PORTS[name][0]]
    if is_whole_port and bits.shape[1] > width:
        raise InputError(
            f"The core's {name} has {width} bits, and needs {bits.shape[1]}. Widen it, or name "
            f"the right {option('cipher')}."
        )
    if name in STREAM_LENGTHS and width and bits[:, width:].any():
        raise InputError(
            f"The core's {name} has {width} bits, which count up to {2**width - 1:,}. Send fewer "
            "bytes, or widen the port."
        )
    return with_width(bits, width)


def _marked_words(wiring: Wiring, stream: cores.Stream) -> Array:
    """Each word of the stream, followed by its marks."""
    count = len(stream.data)
    word_bits = len(wiring.buses["stream_in"])
    data = with_width(to_bits(stream.data), stream.words * word_bits)
    pieces = [data.reshape(count, stream.words, word_bits)]
    widths = {name: len(wiring.buses[name]) for name in WORD_MARKS} | {"stream_last": 1}
    for name, width in widths.items():
        marks = stream.marks.get(name, np.zeros(stream.words)).astype("<u8")
        bits = with_width(to_bits(marks[:, None].view(np.uint8)), width)
        pieces.append(np.broadcast_to(bits, (count, *bits.shape)))
    return np.concatenate(pieces, axis=2).reshape(count, -1)
