"""Running the firmware under keys and masks of the attack's own choosing.

A *position* names one bit of one leakage term's word in one cycle:

    position = (cycle * number of terms + term) * 64 + bit
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ...capture.emulator.engine import State
from ...capture.emulator.host import boot, naming_the_line
from ...capture.emulator.machine import Machine
from ...capture.emulator.model import PowerModel
from ...capture.emulator.model_files import label_of
from ...capture.emulator.native import terms
from ...capture.emulator.recordings import Keep, Recording
from ...capture.link.target import requests
from ...capture.references.emulated import EmulatedReference
from ...common.arrays import Array, Batch
from ...firmware import Image
from .asking import Asking

WORD_BITS = 64
SLICE_ROWS = 64
"""The runs of one slice: a word that holds the same position of each of them."""

_WORDS_AT_A_TIME = 1 << 20
"""Of 8 bytes each. More would only be fetched from further away."""
_ROW_STEP = 128
"""Fills the lanes of two threads."""


@dataclass(frozen=True)
class Runs(Asking):
    """Firmware, under the power model to assume.

    Attributes:
        image: The firmware.
        model: The power model, whose terms have words and whose timing numbers the cycles.
    """

    image: Image
    model: PowerModel

    def __getstate__(self) -> dict[str, Any]:
        """A worker of a cluster boots a machine of its own."""
        booted = ("_machine", "_reference")
        return {name: value for name, value in vars(self).items() if name not in booted}

    @property
    def name(self) -> str:
        """That of the variant."""
        return self.image.variant.name

    @property
    def model_label(self) -> str:
        """The power model's name."""
        return label_of(self.model)

    @cached_property
    def cycles(self) -> int:
        """How long one run of the operation takes."""
        inputs = self.draw(np.random.default_rng(0), 1)
        machine = self._machine
        with naming_the_line(self.image):
            recording, _ = machine.turns.serve(machine.state, self._requests(inputs), Keep())
        return int(recording.cycles[0])

    def outputs(self, inputs: Batch) -> Batch:
        """What the firmware answers to these rows."""
        return self._reference(inputs)

    def power(self, inputs: Batch, cycles: int) -> Array:
        """(rows, cycles): the power of the operation's first cycles, without noise or pulse."""
        return self._record(self._requests(inputs), Keep(cycles, power=True)).power

    def words(
        self, inputs: Batch, numbers: Array, state: State | None = None, first_request: int = 0
    ) -> Array:
        """(rows, words): the words with these numbers, which must rise.

        Args:
            inputs: What to send. Without a `key`, the one that `state` holds is used.
            numbers: Each is a position divided by `WORD_BITS`.
            state: Where every row starts. By default the device has served one request.
            first_request: The chip's own generator gives other words for other numbers.
        """
        keep = _keeping(numbers)
        return self._record(self._requests(inputs), keep, state, first_request).words

    def bits(self, inputs: Batch, positions: Array) -> Array:
        """(rows, positions): the bits at these positions, as bytes that are 0 or 1."""
        numbers, places = np.unique(positions // WORD_BITS, return_inverse=True)
        bit_in_word = positions % WORD_BITS
        byte_places = places * 8 + bit_in_word // 8
        shifts = (bit_in_word % 8).astype(np.uint8)
        keep = _keeping(numbers)
        frames = self._requests(inputs)
        bits = np.empty((len(frames), len(positions)), np.uint8)
        size = _ROW_STEP * max(1, _WORDS_AT_A_TIME // len(numbers) // _ROW_STEP)
        for first in range(0, len(frames), size):
            words = self._record(frames[first : first + size], keep).words
            piece = bits[first : first + size]
            np.take(words.view(np.uint8), byte_places, axis=1, out=piece, mode="clip")
            piece >>= shifts
            piece &= 1
        return bits

    def state_after(self, inputs: Batch, state: State | None, first_request: int) -> State:
        """What the device remembers once it has served all of these rows, in turn."""
        machine = self._machine
        frames = self._requests(inputs)
        with naming_the_line(self.image):
            _, after = machine.turns.serve(state or machine.state, frames, Keep(), first_request)
        return after

    @cached_property
    def _machine(self) -> Machine:
        """It has served one request, since the first may set things up for good."""
        with naming_the_line(self.image):
            machine = boot(self.image, self.model, self.plan)
            machine.record(self._requests(self.draw(np.random.default_rng(0), 1)), Keep())
        return machine

    @cached_property
    def _reference(self) -> EmulatedReference:
        return EmulatedReference(self.image, self.plan)

    def _requests(self, inputs: Batch) -> Array:
        return np.hstack(requests(self.image.protocol, inputs, inputs, self.plan.operation))

    def _record(
        self, frames: Array, keep: Keep, state: State | None = None, first_request: int = 0
    ) -> Recording:
        machine = self._machine
        with naming_the_line(self.image):
            return machine.turns.serve_each_from(
                state or machine.state, frames, keep, first_request
            )


def _keeping(numbers: Array) -> Keep:
    # A run is cut off once this many cycles have begun, so the last wanted one needs a successor.
    return Keep(int(numbers[-1]) // len(terms()) + 2, words_numbered=numbers)


def sliced(words: Array) -> Array:
    """From (`SLICE_ROWS`, words) to a slice for each of their positions, (words * 64,).

    Each column is a square of bits. It is transposed by exchanging ever smaller corners.
    """
    squares = words.copy()
    width = SLICE_ROWS // 2
    while width:
        low_bits = np.uint64((2**WORD_BITS - 1) // (2**width + 1))
        pairs = squares.reshape(-1, 2, width, words.shape[1])
        exchanged = pairs[:, 0] >> np.uint64(width)
        exchanged ^= pairs[:, 1]
        exchanged &= low_bits
        pairs[:, 1] ^= exchanged
        exchanged <<= np.uint64(width)
        pairs[:, 0] ^= exchanged
        width //= 2
    return squares.T.ravel()
