"""Whether the traces are misaligned: whether pairs of them match better when one is shifted.

Two traces that correlate by r leave a share 1 - r of their variance unmatched. A pair is misaligned
if some shift leaves clearly less unmatched than no shift does. Noise with a narrow spectrum also
matches at some shift, by chance. So the shift must beat what chance gives, which is found by giving
the pair's spectrum random phases; and the traces' slopes, in which slow noise has little part, must
match there too.

A bare clock matches itself at any phase, so it never beats chance. It has a test of its own: it is
a line in the spectrum, whose phase must be the same in every trace.

Traces that have no shape above their noise cannot be told from aligned ones.
"""

import numpy as np

from ....common.arrays import Array
from ....common.spelling import either, option
from ..judgement import Fault

_MOST_PAIRS = 32
_FEWEST_PAIRS = 8
_SAMPLES_IN_ALL_PAIRS = 1 << 16
_MOST_SAMPLES = 1 << 13
"""Long traces are compared in fewer pairs, and very long ones by their two ends, to save time."""
_FEWEST_SAMPLES = 8
_REACH_DIVISOR = 4
"""Shifts of up to a quarter of the trace are tried. Beyond that, too little overlaps."""

_DEVIATIONS_OVER_UNSHIFTED = 6
_DEVIATIONS_OVER_CHANCE = 3
_DEVIATIONS_OF_SLOPES = 2.5
"""The margins, in units of 1 / sqrt(samples): the scatter of a correlation of white noise."""
_LEAST_MARGIN = 0.05
"""In very long traces, a significant gain may still be too small to hide anything."""
_TOLERATED_JITTER = 1.5
"""A scope that is not locked to the target's clock is always off by part of a sample, which no
shift can undo. One sample counts only if it leaves this many times the variance unmatched."""
_FEWEST_IN_MATCH = 7
"""A match must rest on so many samples, or on that fraction of a short trace. Noise that has a rare
level always has a few events that line up at some shift."""
_BEYOND_DOUBT = 0.95
"""A match this good counts whatever chance gives, which is much for a very smooth shape."""
_ROUNDING = 1e-6
_NORMAL_KURTOSIS = 3
_TOLERATED_SHARE = 0.2
"""Of the pairs; so about a tenth of the traces may be strays."""
_TOLERATED_LENGTH_ERROR = 4
"""A scope may miscount an operation's length by a clock, which is usually so many samples."""

_LINE_RATIO = 8
_LINE_NEIGHBOURS = 6
"""A line has so many times the median power of so many frequencies on each side of it."""
_TOLERATED_CLOCK_SHARE = 0.25
"""A clock is out of phase if it differs between traces by this share of all that does."""


def misalignment_faults(rows: Array, lengths: Array | None, shows_clock: bool) -> list[Fault]:
    """A fault if many of these rows are misaligned, or the lengths of a bench's operations vary.

    With one sample a cycle the traces do not show the clock, and a line in them is the program's.
    """
    if lengths is not None:
        is_unusual = np.abs(lengths - np.median(lengths)) > _TOLERATED_LENGTH_ERROR
        if is_unusual.mean() > _TOLERATED_SHARE:
            sign = f"the operation takes {lengths.min():,} to {lengths.max():,} samples"
            other_remedy = ' To assess it as it is, list "delays" among its countermeasures.'
            return [_fault(sign, other_remedy)]
    samples = min(rows.shape[1], _MOST_SAMPLES)
    affordable = max(_FEWEST_PAIRS, _SAMPLES_IN_ALL_PAIRS // samples)
    pairs = min(_MOST_PAIRS, affordable, len(rows) // 2)
    if samples < _FEWEST_SAMPLES or pairs < 2:
        return []
    random = np.random.default_rng(0)
    chosen = random.permutation(len(rows))[: 2 * pairs]
    for start in sorted({0, rows.shape[1] - samples}):
        window = _centred(rows[chosen, start : start + samples])
        despiked = _centred(_despiked(window))
        share = _misaligned_share(despiked[:pairs], despiked[pairs:], random)
        if share > _TOLERATED_SHARE:
            return [
                _fault(f"{share:.0%} of the pairs that were compared match better with a shift")
            ]
        if shows_clock and _clock_is_out_of_phase(window):
            return [_fault("their clock is not in phase")]
    return []


def _fault(sign: str, other_remedy: str = "") -> Fault:
    remedy = either(python="align(traces)", command_line=option("align"))
    text = f"The traces look misaligned: {sign}. Try {remedy}.{other_remedy}"
    return Fault(text, can_hide_a_leak=True, of_timing=True)


def _centred(rows: Array) -> Array:
    """About each row's mean, and scaled so that squares cannot overflow."""
    centred = rows - rows.mean(axis=1, keepdims=True, dtype=float)
    return centred / (np.abs(centred).max() or 1)


def _clock_is_out_of_phase(rows: Array) -> bool:
    """Whether much of what differs between the rows is one line of their spectrum."""
    differences = (rows - rows.mean(axis=0)) * np.hanning(rows.shape[1])
    power = (np.abs(np.fft.rfft(differences)) ** 2).mean(axis=0)
    if len(power) <= 2 * _LINE_NEIGHBOURS:
        return False
    line = _LINE_NEIGHBOURS + int(power[_LINE_NEIGHBOURS:].argmax())
    below = power[line - _LINE_NEIGHBOURS : line]
    above = power[line : line + _LINE_NEIGHBOURS + 1]
    floor = np.median(below)
    if len(above) > _LINE_NEIGHBOURS:  # the line may be at the highest frequency
        floor = max(floor, np.median(above))
    in_line = power[line - 1 : line + 2].sum()  # the window spreads it over three frequencies
    return bool(
        power[line] > _LINE_RATIO * floor and in_line > _TOLERATED_CLOCK_SHARE * power.sum()
    )


def _despiked(rows: Array) -> Array:
    """The median of each three samples: lone spikes would match each other."""
    before = rows[:, :-2]
    here = rows[:, 1:-1]
    after = rows[:, 2:]
    lower = np.minimum(before, here)
    upper = np.maximum(before, here)
    return np.maximum(lower, np.minimum(upper, after))


def _misaligned_share(left: Array, right: Array, random: np.random.Generator) -> float:
    """The share of the pairs (left[i], right[i]) that are misaligned."""
    samples = left.shape[1]
    reach = samples // _REACH_DIVISOR
    shifts = np.arange(-reach, reach + 1)
    size = 1 << (samples + reach).bit_length()  # padded, so that a shifted trace does not wrap
    spectrum = np.fft.rfft(left, size) * np.fft.rfft(right, size).conj()
    random_phases = np.exp(2j * np.pi * random.random(spectrum.shape[1]))
    overlap = np.sqrt(_energy_in_overlap(left, shifts) * _energy_in_overlap(right, -shifts))
    overlap = np.maximum(overlap, _ROUNDING * overlap.max() or 1)

    correlations = np.fft.irfft(spectrum)[:, shifts] / overlap
    best = correlations.max(axis=1)
    unshifted = correlations[:, reach]
    # Random phases spread the products over the padding too, which thins them by this factor.
    thinning = np.sqrt(size / samples)
    by_chance = np.fft.irfft(spectrum * random_phases)[:, shifts] * thinning / overlap[:, [reach]]
    best_by_chance = np.maximum(by_chance.max(axis=1), np.median(by_chance.max(axis=1)))

    def beats(other: Array, deviations: int, counted: Array | int = samples) -> Array:
        margin = np.maximum(_LEAST_MARGIN, deviations / np.sqrt(counted))
        return 1 - other > (1 + margin) * (1 - best) + _ROUNDING

    is_no_accident = beats(best_by_chance, _DEVIATIONS_OVER_CHANCE) | (best > _BEYOND_DOUBT)
    best_shifts = shifts[correlations.argmax(axis=1)]
    is_slight = (np.abs(best_shifts) == 1) & (1 - unshifted < _TOLERATED_JITTER * (1 - best))
    gains = beats(unshifted, _DEVIATIONS_OVER_UNSHIFTED, _samples_that_differ(left, right))
    is_better = gains & is_no_accident & ~is_slight
    misaligned = [
        _is_one_shape(left[pair], right[pair], int(best_shifts[pair]))
        for pair in np.flatnonzero(is_better)
    ]
    return sum(misaligned) / len(left)


def _samples_that_differ(left: Array, right: Array) -> Array:
    """For each pair, how many samples of normal noise would scatter as much as their difference.

    If only a few peaks in each round depend on the data, chance decides how well those match, and
    a shift by a whole round often matches better than none.
    """
    squares = (left - right) ** 2
    fourth_powers = (squares**2).sum(axis=1)
    count = _NORMAL_KURTOSIS * squares.sum(axis=1) ** 2 / np.where(fourth_powers, fourth_powers, 1)
    return count.clip(1, left.shape[1])


def _is_one_shape(left: Array, right: Array, shift: int) -> bool:
    """Whether a match, with `left` moved back by `shift`, is neither slow noise nor rare events."""
    overlap = len(left) - abs(shift)
    left = left[max(shift, 0) :][:overlap]
    right = right[max(-shift, 0) :][:overlap]

    # If n samples add equally to the match, this is n.
    products = left * right
    samples_in_match = products.sum() ** 2 / (products @ products)
    if samples_in_match < min(_FEWEST_IN_MATCH, overlap / _FEWEST_IN_MATCH):
        return False

    left_slopes = np.diff(left)
    right_slopes = np.diff(right)
    sizes = np.linalg.norm(left_slopes) * np.linalg.norm(right_slopes)
    needed = min(_BEYOND_DOUBT, _DEVIATIONS_OF_SLOPES / np.sqrt(overlap))
    return bool(left_slopes @ right_slopes > needed * sizes)


def _energy_in_overlap(rows: Array, shifts: Array) -> Array:
    """For each shift s, the sum of the squares from sample s on; or up to -s before the end."""
    samples = rows.shape[1]
    running = np.zeros((len(rows), samples + 1))
    np.cumsum(rows**2, axis=1, out=running[:, 1:])
    return running[:, samples + np.minimum(shifts, 0)] - running[:, np.maximum(shifts, 0)]
