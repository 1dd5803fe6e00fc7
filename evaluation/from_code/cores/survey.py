"""Which toggles of a core follow from the input and some key bits. No trace is looked at here.

A *tap* is one net in one clock. A *target* is all the taps that depend on just the same key bits.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ....capture.netlist.simulator import MOST_LANES
from ....common import interrupts
from ....common.arrays import Array, Batch, from_bits, hamming_weights, to_bits
from .runs import CoreRuns

_MOST_TAPS = 1 << 23
"""Nets times clocks. It bounds the time and the memory of a survey."""
_TAPS_AT_A_TIME = 1 << 17
_SLICE_ROWS = 64
"""A slice is one word with a tap's toggle in so many runs."""
_SLICES = MOST_LANES // _SLICE_ROWS
_PASSES_TO_SEE_VARIATION = 2
"""Each has a key for each slice. Under some keys a tap stands still, as behind an AND."""


@dataclass(frozen=True)
class Taps:
    """The taps that vary with the input, depend on the key, and do not depend on masks.

    Attributes:
        clocks: Each one's clock.
        nets: Each one's net.
        variances: That of its toggle under one key, which is at most 1/4.
        targets: The number of its target.
        key_bits: (targets, key bits): whether flipping that bit ever changes the target.
    """

    clocks: Array
    nets: Array
    variances: Array
    targets: Array
    key_bits: Array


class _Found(NamedTuple):
    """The taps of some clocks. Each has the key bits that it needs as a row of bytes."""

    clocks: Array
    nets: Array
    variances: Array
    needed: Array


def find_taps(runs: CoreRuns, within: range) -> Taps:
    """The taps in these clocks, as far as they are of use.

    That is until every key bit has met the input, and no tap depends on only half of them or fewer.
    """
    nets = np.flatnonzero(runs.simulator.weights)
    stretch = max(1, _TAPS_AT_A_TIME // len(nets))
    stop = min(within.stop, within.start + _MOST_TAPS // len(nets))
    stretches = []
    met = np.zeros(runs.plan.cipher.key_bytes, np.uint8)
    for first in range(within.start, stop, stretch):
        found = _taps_in(runs, nets, range(first, min(first + stretch, stop)))
        needed_counts = hamming_weights(found.needed).sum(axis=1)
        is_narrow = needed_counts <= runs.key_bits // 2
        is_first_to_meet = (found.needed & ~met).any(axis=1)
        met |= np.bitwise_or.reduce(found.needed, axis=0)
        last_of_use = found.clocks[is_narrow | is_first_to_meet].max(initial=-1)
        stretches.append(_Found(*(each[found.clocks <= last_of_use] for each in found)))
        ends_narrow = is_narrow[found.clocks == first + stretch - 1].any()
        if to_bits(met).all() and not ends_narrow:
            break
    if not met.any():
        nothing = np.zeros(0, np.int64)
        return Taps(nothing, nothing, nothing, nothing, np.zeros((0, runs.key_bits), bool))
    clocks, nets, variances, needed = map(np.concatenate, zip(*stretches, strict=True))
    as_one_value = needed.view(f"V{needed.shape[1]}").ravel()
    _, firsts, targets = np.unique(as_one_value, return_index=True, return_inverse=True)
    return Taps(clocks, nets, variances, targets, to_bits(needed[firsts]).astype(bool))


def _taps_in(runs: CoreRuns, nets: Array, clocks: range) -> _Found:
    random = np.random.default_rng(1)
    variances = np.zeros(len(clocks) * len(nets), np.float32)
    for _ in range(_PASSES_TO_SEE_VARIATION):
        inputs = runs.draw(random, MOST_LANES)
        inputs["key"] = inputs["key"][:_SLICES].repeat(_SLICE_ROWS, axis=0)
        slices = _slices(runs, inputs, nets, clocks)
        ones = hamming_weights(slices).astype(np.float32) / _SLICE_ROWS
        variances += (ones * (1 - ones)).mean(axis=1) / _PASSES_TO_SEE_VARIATION
        if runs.plan.masks:
            remasked = _slices(runs, runs.with_masks(inputs, random), nets, clocks)
            variances[(remasked != slices).any(axis=1)] = -np.inf
    varying = np.flatnonzero(variances > 0)
    needed = _key_bits_needed(runs, nets, clocks, varying)
    is_keyed = needed.any(axis=1)
    kept = varying[is_keyed]
    clock_places, net_places = np.divmod(kept, len(nets))
    return _Found(clocks.start + clock_places, nets[net_places], variances[kept], needed[is_keyed])


def _key_bits_needed(runs: CoreRuns, nets: Array, clocks: range, chosen: Array) -> Array:
    """(chosen, key bytes). All slices of a pass have the same rows, and each flips another bit."""
    needed = np.zeros((len(chosen), runs.plan.cipher.key_bytes), np.uint8)
    if len(chosen) == 0:
        return needed
    drawn = runs.draw(np.random.default_rng(2), _SLICE_ROWS)
    inputs = {name: np.tile(rows, (_SLICES, 1)) for name, rows in drawn.items()}
    unchanged = _slices(runs, inputs, nets, clocks)[chosen]
    flips = (1 << np.arange(_SLICES, dtype=np.uint8)).repeat(_SLICE_ROWS)
    for byte in range(needed.shape[1]):
        interrupts.stop_if_asked()
        keys = inputs["key"].copy()
        keys[:, byte] ^= flips
        changed = _slices(runs, inputs | {"key": keys}, nets, clocks)[chosen]
        needed[:, byte] = from_bits((changed != unchanged).ravel())
    return needed


def _slices(runs: CoreRuns, inputs: Batch, nets: Array, clocks: range) -> Array:
    """(clocks * nets, slices): the toggles in `MOST_LANES` runs, whose keys are scrambled."""
    simulator = runs.simulator
    inputs = inputs | {"key": runs.scrambling.keys_behind(inputs["key"])}
    levels = np.empty((len(clocks) + 1, len(nets), MOST_LANES // 8), np.uint8)
    simulator.watch(simulator.stimulus(inputs), nets, clocks.start - 1, levels)
    words = levels.view(np.uint64)
    return (words[1:] ^ words[:-1]).reshape(-1, _SLICES)
