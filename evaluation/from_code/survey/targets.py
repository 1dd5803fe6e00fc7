"""The *targets*: bits that follow from the key and the input alone, and what each depends on.

A target is a signal that is not random or, at order 2, the XOR of two random signals.
"""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from ....capture.emulator.native import terms
from ....common import interrupts
from ....common.arrays import Array, Batch, ranks_among_equals
from ..runs import SLICE_ROWS, WORD_BITS, Runs, sliced
from .signals import NOT_RANDOM, Signals
from .window import flipped

ALONE = -1
"""In place of the second signal of a target that has only one."""

_MOST_SIGNALS_OF_ONE_MASK = 24
"""The strongest are paired. The number of pairs grows with the square of this."""
_MOST_PAIRS = 40_000
_KEYS_TO_SEE_VARIATION = 16
_MOST_INPUT_BITS = 256
"""So many are followed one by one. A target that depends on a later one counts as needing all."""


@dataclass(frozen=True)
class Targets:
    """All the targets of a window.

    Attributes:
        runs: The firmware.
        signals: Its signals.
        first: Each target's signal.
        second: Its other signal, or `ALONE`.
        strengths: About the log-likelihood ratio that one trace gives for a target's sign.
    """

    runs: Runs
    signals: Signals
    first: Array
    second: Array
    strengths: Array

    considered: ClassVar[int] = 4000
    most_in_a_group: ClassVar[int] = 48  # scoring takes a time that grows with the square of this

    def __len__(self) -> int:
        return len(self.first)

    @cached_property
    def last_cycle(self) -> int:
        """How far a run must go to show all the signals."""
        return int(self.signals.word_numbers[-1]) // len(terms())

    @property
    def key_bits(self) -> Array:
        """(targets, key bits): whether flipping that bit of the key ever changes the target."""
        return self._key_bits

    @cached_property
    def _key_bits(self) -> Array:
        inputs = self.runs.draw(np.random.default_rng(2), SLICE_ROWS)
        changed = (flipped(inputs, "key", bit) for bit in range(self.runs.key_bits))
        return self._changes(inputs, changed)

    @cached_property
    def input_bits(self) -> Array:
        """As `key_bits`, for the bits of the public inputs, as `joined_inputs` lays them out."""
        random = np.random.default_rng(3)
        inputs = self.runs.draw(random, SLICE_ROWS)
        example = self.runs.example
        places = [(name, bit) for name in example for bit in range(8 * example[name].shape[1])]
        changed = (flipped(inputs, name, bit) for name, bit in places[:_MOST_INPUT_BITS])
        depends = self._changes(inputs, changed)
        if len(places) > _MOST_INPUT_BITS:
            mixed = joined_inputs(self.runs, self.runs.draw(random, SLICE_ROWS))
            followed = slice(_MOST_INPUT_BITS // 8)
            mixed[:, followed] = joined_inputs(self.runs, inputs)[:, followed]
            depends |= self._changes(inputs, [inputs | split_inputs(self.runs, mixed)])
        return depends

    def values(self, chosen: Array, inputs: Batch) -> Array:
        """(rows, chosen): some targets' values, as bytes that are 0 or 1."""
        second = self.second[chosen]
        pairs = np.flatnonzero(second != ALONE)
        needed = np.concatenate([self.first[chosen], second[pairs]])
        inputs = self.runs.with_masks(inputs, np.random.default_rng(4))
        bits = self.runs.bits(inputs, self.signals.positions[needed])
        values = bits[:, : len(chosen)]
        if len(pairs) == len(chosen):
            values ^= bits[:, len(chosen) :]
        else:
            values[:, pairs] ^= bits[:, len(chosen) :]
        return values

    def only(self, kept: Array) -> "Targets":
        """Some of the targets."""
        return Targets(
            self.runs, self.signals, self.first[kept], self.second[kept], self.strengths[kept]
        )

    def slices(self, all_inputs: Iterable[Batch]) -> Iterator[Array]:
        """For each `SLICE_ROWS` rows, every target's slice. All get the same randomness."""
        is_pair = self.second != ALONE
        positions = self.signals.positions[np.concatenate([self.first, self.second[is_pair]])]
        numbers, word_places = np.unique(positions // WORD_BITS, return_inverse=True)
        places = word_places * WORD_BITS + positions % WORD_BITS
        for inputs in all_inputs:
            interrupts.stop_if_asked()
            slices = sliced(self.runs.words(inputs, numbers))[places]
            values = slices[: len(self)]
            values[is_pair] ^= slices[len(self) :]
            yield values

    def _changes(self, inputs: Batch, changed_inputs: Iterable[Batch]) -> Array:
        slices = self.slices(itertools.chain([inputs], changed_inputs))
        unchanged = next(slices)
        return np.array([each != unchanged for each in slices]).T.copy()


def joined_inputs(runs: Runs, inputs: Batch) -> Array:
    """(rows, bytes): the public fields side by side."""
    return np.hstack([inputs[name] for name in runs.example])


def split_inputs(runs: Runs, joined: Array) -> Batch:
    """The inverse of `joined_inputs`."""
    ends = np.cumsum([rows.shape[1] for rows in runs.example.values()])
    return dict(zip(runs.example, np.hsplit(joined, ends[:-1]), strict=True))


def find_targets(runs: Runs, signals: Signals, visibility: Array, order: int) -> Targets:
    """The targets up to this order.

    Args:
        runs: The firmware.
        signals: Its signals.
        visibility: For each signal, the squares of what it adds to each sample, over that sample's
            variance, summed. It is 0 for one that lies outside the traces.
        order: 1 or 2.
    """
    alone = np.flatnonzero((signals.randomness == NOT_RANDOM) & (visibility > 0))
    first = alone
    second = np.full(len(alone), ALONE)
    strengths = 2 * signals.variances[alone] * visibility[alone]
    if order == 2 and len(pairs := _pairs(runs, signals, visibility)):
        first = np.concatenate([first, pairs.first])
        second = np.concatenate([second, pairs.second])
        strengths = np.concatenate([strengths, pairs.strengths])
    return Targets(runs, signals, first, second, strengths)


def _pairs(runs: Runs, signals: Signals, visibility: Array) -> Targets:
    """The strongest pairs of signals under one mask, whose XOR varies with the input."""
    masked = np.flatnonzero((signals.randomness != NOT_RANDOM) & (visibility > 0))
    masked = masked[np.lexsort((-visibility[masked], signals.randomness[masked]))]
    rank_within_mask = ranks_among_equals(signals.randomness[masked])
    masked = masked[rank_within_mask < _MOST_SIGNALS_OF_ONE_MASK]
    masks = signals.randomness[masked]

    firsts = []
    seconds = []
    for distance in range(1, _MOST_SIGNALS_OF_ONE_MASK):
        share_a_mask = masks[:-distance] == masks[distance:]
        firsts.append(masked[:-distance][share_a_mask])
        seconds.append(masked[distance:][share_a_mask])
    first = np.concatenate(firsts)
    second = np.concatenate(seconds)
    pairs = Targets(runs, signals, first, second, visibility[first] * visibility[second] / 8)
    if len(pairs) == 0:
        return pairs

    random = np.random.default_rng(5)
    all_inputs = [runs.draw(random, SLICE_ROWS) for _ in range(_KEYS_TO_SEE_VARIATION)]
    for inputs in all_inputs:
        inputs["key"][:] = inputs["key"][0]
    varies = np.zeros(len(pairs), bool)
    for slices in pairs.slices(all_inputs):
        varies |= (slices != 0) & (~slices != 0)
    pairs = pairs.only(varies)
    return pairs.only(np.argsort(-pairs.strengths, kind="stable")[:_MOST_PAIRS])
