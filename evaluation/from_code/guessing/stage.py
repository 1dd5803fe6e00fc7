"""One stage of the attack: the log-likelihood of every guess of some groups.

The signals that are known by now are subtracted from the columns. All others count as Gaussian
noise, with the covariance C that their footprints give. For a group whose signals have the
footprints A, a trace's columns y then matter only through the *observations* z = A' C^-1 y. A guess
that predicts the values b, less their means, has the log-likelihood

    sum over the traces of  z . b - b' M b / 2,     where M = A' C^-1 A.

Two signals under one mask agree or differ as their XOR says, so their target is observed in the
product of their observations: z = -z1 z2 / 2, with M = M1 M2 / 4.
"""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from ....common import cluster, native
from ....common.arrays import Array, Batch, from_bits, to_bits
from ....traces import TraceSet
from ..reading import Reading
from ..survey.targets import ALONE, Targets, joined_inputs
from .groups import Group, choose_groups
from .predictions import Tables, classes_of, predict

_CYCLES_FOR_A_STAGE = 100_000_000
"""What a stage may spend on running the firmware for every guess and trace: about a second."""
_CYCLES_FOR_A_REQUEST = 500
"""Stands for what the firmware does before the trigger."""
_COLUMNS_BEFORE = 2
"""Those before a footprint tell how much of it is the tail of earlier pulses."""
_MOST_ROWS = 2048
_FEWEST_ROWS = 64
_PREDICTIONS_AT_A_TIME = 1 << 26
"""Of a byte each."""


@dataclass(frozen=True)
class View:
    """What the attack knows before it has seen any guess.

    Attributes:
        targets: What it can predict.
        reading: How those show in the traces.
        covariance: Sparse, (columns, columns): that of all the signals together.
    """

    targets: Targets
    reading: Reading
    covariance: sparse.csr_matrix

    is_cautious = False

    @property
    def has_pairs(self) -> bool:
        """Whether it has found two signals under one mask."""
        return bool((self.targets.second != ALONE).any())

    def groups(self, unknown: Array, usable: Array, traces: int) -> list[Group]:
        """What to guess next."""
        targets = self.targets
        run_cycles = targets.last_cycle + _CYCLES_FOR_A_REQUEST
        affordable_guesses = max(_CYCLES_FOR_A_STAGE // (run_cycles * traces), 1)
        affordable_bits = affordable_guesses.bit_length() - 1
        return choose_groups(targets, unknown, usable, affordable_bits, lambda: targets.input_bits)

    def scores(
        self, groups: list[Group], key: Array, unknown: Array, traces: TraceSet
    ) -> list[Array]:
        """For each group, the log-likelihood of each guess."""
        return _score_guesses(self, self._tables, groups, key, unknown, traces)

    @functools.cached_property
    def _tables(self) -> Tables:
        return Tables(self.targets)


class _Observer(NamedTuple):
    """How one group's observations follow from those of the stage's signals.

    Attributes:
        alone: The places of its signals that are targets by themselves. Their targets come first.
        correction: Turns their observations into those that C would give without these signals.
        pairs: (2, pairs): the places of the signals of its other targets.
        precision: M.
    """

    alone: Array
    correction: Array
    pairs: Array
    precision: Array

    def observe(self, of_signals: Array) -> Array:
        first, second = self.pairs
        of_pairs = of_signals[:, first] * of_signals[:, second] / -2
        return np.hstack([of_signals[:, self.alone] @ self.correction, of_pairs])


@dataclass(frozen=True)
class _Stage:
    """All that it takes to score a batch of traces, here or on a worker.

    Attributes:
        targets: Those of the view.
        reading: That of the view.
        groups: What is guessed.
        key: The key's bits, of which the known ones count.
        columns: The numbers of the columns that the groups' signals reach.
        known: The targets that are known and reach those columns too.
        known_footprints: (known, columns).
        filters: (columns, the groups' signals), which is C^-1 A.
        observers: One for each group.
    """

    targets: Targets
    reading: Reading
    groups: list[Group]
    key: Array
    columns: Array
    known: Array
    known_footprints: Array
    filters: Array
    observers: list[_Observer]


def _score_guesses(
    view: View, tables: Tables, groups: list[Group], key: Array, unknown: Array, traces: TraceSet
) -> list[Array]:
    stage = _prepare(view, groups, key, unknown)
    wide = [group for group in groups if group.input_bits is None]
    guesses = 1 << max((len(group.key_bits) for group in wide), default=0)
    predictions_for_a_row = guesses * sum(len(group.targets) for group in groups)
    size = np.clip(_PREDICTIONS_AT_A_TIME // predictions_for_a_row, _FEWEST_ROWS, _MOST_ROWS)
    spans = native.shares(len(traces), parts=-(-len(traces) // int(size)))

    totals: list[Array] = [np.zeros(1)] * len(groups)
    for results in cluster.spread(functools.partial(_score_batch, stage, traces), spans):
        totals = [total + result for total, result in zip(totals, results, strict=True)]

    narrow = [place for place, group in enumerate(groups) if group.input_bits is not None]
    for place, table in zip(narrow, tables.of([groups[at] for at in narrow], key), strict=True):
        sizes = totals[place][:, 0]
        sums = totals[place][:, 1:]
        totals[place] = _log_likelihoods(table, sums, sizes, stage.observers[place].precision)
    return totals


def _prepare(view: View, groups: list[Group], key: Array, unknown: Array) -> _Stage:
    targets = view.targets
    all_footprints = view.reading.footprints
    variances = targets.signals.variances
    chosen = np.concatenate([group.targets for group in groups])
    signals = np.setdiff1d([targets.first[chosen], targets.second[chosen]], ALONE)
    reached = all_footprints[signals].indices
    columns = np.unique(np.maximum(np.unique(reached)[:, None] - np.arange(_COLUMNS_BEFORE + 1), 0))

    is_known = (targets.second == ALONE) & ~(targets.key_bits & unknown).any(axis=1)
    known = np.flatnonzero(is_known)
    known_footprints = all_footprints[targets.first[known]][:, columns]
    reaches = known_footprints.getnnz(axis=1) > 0
    known = known[reaches]
    known_footprints = known_footprints[reaches].toarray()

    deviations = known_footprints * np.sqrt(variances[targets.first[known], None])
    covariance = view.covariance[columns][:, columns].toarray() - deviations.T @ deviations
    covariance[np.diag_indices(len(columns))] += view.reading.noise[columns]
    footprints = all_footprints[signals][:, columns].toarray()
    filters = linalg.cho_solve(linalg.cho_factor(covariance), footprints.T)

    def observer_of(group: Group) -> _Observer:
        is_pair = targets.second[group.targets] != ALONE
        alone = np.searchsorted(signals, targets.first[group.targets[~is_pair]])
        in_pairs = group.targets[is_pair]
        pairs = np.searchsorted(signals, [targets.first[in_pairs], targets.second[in_pairs]])
        precision = (footprints[alone] @ filters[:, alone]).astype(float)
        # By Woodbury's identity, since a guess leaves nothing uncertain of the group's own signals.
        correction = linalg.inv(np.eye(len(alone)) - precision * variances[signals[alone]])
        first, second = np.einsum("spc,csp->sp", footprints[pairs], filters[:, pairs])
        of_pairs = np.diag(first * second / 4)
        precision = np.asarray(linalg.block_diag(correction @ precision, of_pairs))
        return _Observer(alone, correction.T.astype(np.float32), pairs, precision)

    return _Stage(
        targets=targets,
        reading=view.reading,
        groups=groups,
        key=key,
        columns=columns,
        known=known,
        known_footprints=known_footprints,
        filters=filters,
        observers=[observer_of(group) for group in groups],
    )


def _score_batch(stage: _Stage, traces: TraceSet, span: tuple[int, int]) -> list[Array]:
    """For a wide group, its log-likelihoods. For a narrow one, each class's size and sums."""
    runs = stage.targets.runs
    batch = traces.read(*span)
    inputs = runs.public_inputs(batch)
    of_signals = _unexplained(stage, batch["traces"], inputs) @ stage.filters
    input_bits = to_bits(joined_inputs(runs, inputs))
    wide = [group for group in stage.groups if group.input_bits is None]
    predictions = iter(predict(stage.targets, wide, stage.key, inputs) if wide else ())

    ones = np.ones(len(of_signals), np.float32)
    results = []
    for group, observer in zip(stage.groups, stage.observers, strict=True):
        observed = observer.observe(of_signals)
        if group.input_bits is None:
            results.append(_log_likelihoods(next(predictions), observed, ones, observer.precision))
        else:
            places = (classes_of(group, input_bits), np.arange(len(ones)))
            members = sparse.csr_matrix((ones, places), (1 << len(group.input_bits), len(ones)))
            results.append(members @ np.column_stack([ones, observed]))
    return results


def _unexplained(stage: _Stage, traces: Array, inputs: Batch) -> Array:
    """The stage's columns, less their means and the known signals."""
    columns = stage.reading.columns(traces)[:, stage.columns]
    if len(stage.known) == 0:
        return columns
    keys = np.tile(from_bits(stage.key), (len(traces), 1))
    values = stage.targets.values(stage.known, inputs | {"key": keys})
    explained = values.astype(np.float32) @ stage.known_footprints
    return columns - (explained - explained.mean(axis=0))


def _log_likelihoods(predicted: Array, sums: Array, sizes: Array, precision: Array) -> Array:
    """The formula at the top, for each guess.

    Args:
        predicted: (guesses, classes, targets). A class is some traces with the same predictions.
        sums: (classes, targets), of their observations.
        sizes: How many traces each class has.
        precision: M.
    """
    guesses, _, target_count = predicted.shape
    count = sizes.sum(dtype=float)
    values = predicted.astype(np.float32)
    centred_sums = sums - np.outer(sizes, sums.sum(axis=0) / count)
    gains = values.reshape(guesses, -1) @ centred_sums.astype(np.float32).ravel()
    weighed = values.reshape(-1, target_count) @ precision.astype(np.float32)
    squares = np.einsum("gct,gct->gc", values, weighed.reshape(values.shape)) @ sizes.astype(float)
    totals = (sizes.astype(np.float32) @ values).astype(float)
    squares_of_mean = ((totals @ precision) * totals).sum(axis=1) / count
    return gains - (squares - squares_of_mean) / 2
