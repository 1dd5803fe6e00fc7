"""Deciding a stage's unknowns from its correlations at the columns where it leaks.

1. `cancel_interference`: a column shows the sum of many bits, so to one bit the others are noise.
   Their best predictions are fitted to the column and subtracted, and the bit is decided again.
2. `read_grouping`: the z-scores that result become log-likelihood ratios for the unknowns. Columns
   may disagree, as partial results of compiled code leak too, so each leads a reading of its own.
3. `in_order_of_trial`: repeats are dropped, and suspect readings are moved back.

The thresholds are heuristics, so each says what it trades off.
"""

import math

import numpy as np

from ....common.arrays import Array
from .grouping import Group, Grouping
from .stages import Stage, assignments, hard_decision

_SHORTLIST_PLACES = 3
"""Candidates of each bit that may be subtracted. Each costs a correlation with every prediction."""
_CANCELLATION_ROUNDS = 4
"""Better decisions cancel better, so they are made a few times over. Each round costs one fit."""
_LEAST_RIDGE = 1e-3
"""Added to the diagonal of the fit, which then has a solution even if two predictions are equal."""
_RIDGE_TRACES = 4
"""The ridge grows by this over the number of traces, to damp a fit that has few to go on."""
_LEAST_RESIDUAL = 1e-3
"""The share of a column's variance that always counts as noise, so that z stays finite."""
_LEAST_FREEDOM = 0.25
"""Degrees of freedom, as a share of the traces, for when those are hardly more than the bits."""

_AGREEING_SHARE = 0.85
"""A column is added to the leading one if it agrees on this share of the bits. A lower value mixes
in columns that show another value. A higher one leaves out noisy columns that show the same."""
_AGREEING_Z = 0.5
"""A column agrees on a bit if the leader's candidate is within this of its own best, in z."""
_PROPAGATION_ROUNDS = 4
"""Each round carries evidence one bit further, through the unknowns that bits share."""
_LEAST_BELIEF = 1e-3
"""A smaller log-likelihood ratio is a tie but for rounding, and leaves its unknown undecided."""
_LOPSIDED = 0.36
"""A reading is suspect if its share of ones is further than this from a half: 28 or more of 32 bits
alike. A random word is like that about once in 50,000."""
_EVEN_SPREAD = 0.3
"""A reading of signs is even if its bits' confidences scatter by less than this share of their
mean. Noise alone allows that from z = 3.3 on. Partial results scatter by 0.4 or more."""


def shortlist_candidates(correlations: Array) -> Array:
    """From (bits, candidates, columns) to (bits, places): each bit's best candidates anywhere."""
    peaks = np.abs(correlations).max(axis=2)
    return np.argsort(-peaks, axis=1)[:, :_SHORTLIST_PLACES]


def cancel_interference(
    correlations: Array, shortlist: Array, between_predictions: Array, count: int
) -> Array:
    """The z-score of each candidate at one column, once the other bits' share is subtracted.

    Each round takes the best shortlisted candidate of every bit, and fits the column as a weighted
    sum of those by ridge regression. The fit needs only correlations, and not the traces again.

    Args:
        correlations: (bits, candidates), with this column.
        shortlist: (bits, places), from `shortlist_candidates`.
        between_predictions: (bits * candidates, bits, places): the correlation of each prediction
            with each shortlisted one.
        count: The number of traces.

    Returns:
        (bits, candidates). A candidate that has nothing to do with the column is about standard
        normal.
    """
    bits, candidates = correlations.shape
    each_bit = np.arange(bits)
    ridge = np.eye(bits) * (_LEAST_RIDGE + _RIDGE_TRACES / count)
    cleaned = correlations
    explained_variance = 0.0
    for _ in range(_CANCELLATION_ROUNDS):
        best_place = np.abs(np.take_along_axis(cleaned, shortlist, axis=1)).argmax(axis=1)
        best = shortlist[each_bit, best_place]
        # overlap[i, c, j] is the correlation of bit i's candidate c with bit j's best candidate.
        overlap = between_predictions[:, each_bit, best_place].reshape(bits, candidates, bits)
        of_the_best = correlations[each_bit, best]
        weights = np.linalg.solve(overlap[each_bit, best] + ridge, of_the_best)

        share_of_all_bits = overlap @ weights
        share_of_the_same_bit = overlap[each_bit, :, each_bit] * weights[:, None]
        cleaned = correlations - share_of_all_bits + share_of_the_same_bit
        explained_variance = float(of_the_best @ weights)

    residual_variance = max(1 - explained_variance, _LEAST_RESIDUAL)
    degrees_of_freedom = max(count - bits, count * _LEAST_FREEDOM)
    return cleaned * math.sqrt(degrees_of_freedom / residual_variance)


def read_grouping(stage: Stage, grouping: Grouping, z_at: dict[int, Array]) -> list[Array]:
    """The readings of one grouping: one led by each group's best column, one by its second, etc.

    `z_at` holds the (bits, candidates) z-scores at each of the groups' columns. Bits that are in
    no group give no evidence.
    """
    bits, candidates = z_at[grouping[0].columns[0]].shape
    readings = []
    for rank in range(max(len(group.columns) for group in grouping)):
        if stage.unknowns is None:  # a sign stage
            reading = np.zeros(bits)
            for group in grouping:
                reading[group.bits] = _beliefs_from_signs(_leader(group, rank, z_at)[:, 0])
        else:
            likelihoods = np.zeros((bits, candidates))
            for group in grouping:
                leader = _leader(group, rank, z_at)
                likelihoods[group.bits] = _candidate_likelihoods(group, leader, z_at)
            reading = _propagate_beliefs(likelihoods, stage.unknowns)
        readings.append(reading)
    return readings


def _leader(group: Group, rank: int, z_at: dict[int, Array]) -> Array:
    """A group's z-scores at its column of this rank. After its last column comes its best again."""
    column = group.columns[rank % len(group.columns)]
    return z_at[column][group.bits]


def _beliefs_from_signs(z: Array) -> Array:
    """The log-likelihood ratio of each bit's added unknown, if power rises with weight.

    z is normal about +m if the unknown is 0, and about -m if it is 1, which gives -2 m z. The bits
    of a group leak about equally, so m is taken as the mean of |z|.
    """
    return -2 * z * np.abs(z).mean()


def _candidate_likelihoods(group: Group, leader: Array, z_at: dict[int, Array]) -> Array:
    """Each candidate's log-likelihood, z^2 / 2, summed over the columns that agree with the leader.

    The square drops the sign, so neither an added constant nor the polarity matters.
    """
    each_bit = np.arange(group.width)
    leaders_choice = np.abs(leader).argmax(axis=1)
    likelihoods = np.zeros(leader.shape)
    for column in group.columns:
        size = np.abs(z_at[column][group.bits])
        agrees = size[each_bit, leaders_choice] >= size.max(axis=1) - _AGREEING_Z
        if agrees.mean() >= _AGREEING_SHARE:
            likelihoods += size**2 / 2
    return likelihoods


def _propagate_beliefs(likelihoods: Array, unknowns: Array) -> Array:
    """From (bits, candidates) log-likelihoods to a log-likelihood ratio for each unknown.

    Bits share unknowns, so this is max-product belief propagation. Each bit tells each of its
    unknowns how much better its best candidate is with that unknown at 1 than at 0, given what the
    other bits have said of its other unknowns. An unknown's belief is the sum of what it is told.
    """
    values = assignments(unknowns.shape[1])  # (candidates, unknowns of a bit)
    messages = np.zeros(unknowns.shape)
    beliefs = np.zeros(unknowns.max() + 1)
    for _ in range(_PROPAGATION_ROUNDS):
        from_other_bits = beliefs[unknowns] - messages
        totals = (likelihoods + from_other_bits @ values.T)[:, :, None]
        best_with_one = np.where(values == 1, totals, -np.inf).max(axis=1)
        best_with_zero = np.where(values == 0, totals, -np.inf).max(axis=1)
        messages = best_with_one - best_with_zero - from_other_bits
        beliefs = np.bincount(unknowns.ravel(), weights=messages.ravel())
    return np.where(np.abs(beliefs) > _LEAST_BELIEF, beliefs, 0)


def in_order_of_trial(stage: Stage, readings: list[Array]) -> list[Array]:
    """The readings that differ in some bit, with the lopsided ones moved to the end.

    A value that the key has not yet touched reads as all zeros or all ones, and may leak more than
    the word itself. But so does a test key, so a lopsided reading that came first stays second.

    Where a word's own weight leaks, all its signs are about equally clear. Partial results may leak
    far more, but in some bits only. So even readings of signs go first.
    """
    by_decision: dict[bytes, Array] = {}
    for reading in readings:
        by_decision.setdefault(hard_decision(reading).tobytes(), reading)
    balanced = []
    lopsided = []
    for reading in by_decision.values():
        if _is_lopsided(reading):
            lopsided.append(reading)
        else:
            balanced.append(reading)
    if stage.reads_signs:
        balanced.sort(key=_is_even, reverse=True)
    if _is_lopsided(readings[0]):
        balanced.insert(1, lopsided.pop(0))
    return balanced + lopsided


def _is_even(reading: Array) -> bool:
    confidences = np.abs(reading)
    return bool(confidences.std() < _EVEN_SPREAD * confidences.mean())


def _is_lopsided(reading: Array) -> bool:
    share_of_ones = float(np.mean(reading > 0))
    return abs(share_of_ones - 0.5) > _LOPSIDED
