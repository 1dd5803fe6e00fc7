"""Bringing the survey of the code and the set's traces together, into the attack's `View`."""

import numpy as np
from scipy import sparse

from ...common import memory, progress
from ...common.arrays import Batch
from ...common.errors import InputError
from ...common.spelling import option
from ...traces import TraceSet
from .asking import Asking
from .guessing.groups import MOST_KEY_BITS, count_out_of_reach
from .guessing.solving import Evidence
from .guessing.stage import View
from .placing import Placing, place
from .reading import Reading, first_reading, fitted
from .runs import Runs
from .survey.signals import Signals, find_signals
from .survey.targets import find_targets
from .survey.window import Window, find_window, longest

_MOST_ROWS_TO_FIT = 2048
_BYTES_PER_SAMPLE = 16
"""While the gain and the noise are fitted, the samples are held a few times over as floats."""


def view_of(runs: Runs, traces: TraceSet, order: int) -> tuple[View | None, list[str]]:
    """Find what the firmware leaks and where that lies in the traces. Also returns notes on it.

    There is no view if nothing that it leaks can be predicted.
    """
    with progress.task("Surveying the code", 3, "steps") as task:
        placing = place(runs, traces)
        runs = placing.runs
        task.advance()
        window = find_window(runs, order)
        if window is None:
            name = runs.image.variant.name
            return None, [f"The key of {name} never meets a varying input under the trigger."]
        task.advance()
        view = _view_in(window, placing, traces, order)
        # One share may come long after the other.
        if order == 2 and out_of_reach(view, runs) and longest(window, runs) != window:
            longer_view = _view_in(longest(window, runs), placing, traces, order)
            if out_of_reach(longer_view, runs) < out_of_reach(view, runs):  # or it is only slower
                view = longer_view
        task.advance()
    return view, [*placing.notes, *_notes_on_reach(view, runs, order)]


def out_of_reach(view: Evidence | None, runs: Asking) -> int:
    """How many key bits could not be found from any number of traces."""
    return runs.key_bits if view is None else count_out_of_reach(view.targets)


def _view_in(window: Window, placing: Placing, traces: TraceSet, order: int) -> View | None:
    runs = placing.runs
    signals = find_signals(runs, window)
    reading = first_reading(placing, signals, window, traces.samples)
    if not reading.footprints.nnz:
        raise InputError(
            f"The key of {runs.image.variant.name} comes in between cycles {window.start:,} and "
            f"{window.stop:,}, and {traces.name} holds none of those. Capture or crop so that it "
            "does."
        )
    row_count = min(_MOST_ROWS_TO_FIT, memory.budget() // _BYTES_PER_SAMPLE // traces.samples)
    reading = _fitted(runs, signals, reading, traces.read(0, max(row_count, 2)))
    targets = find_targets(runs, signals, reading.visibility(signals), order)
    if len(targets) == 0:
        return None
    deviations = sparse.diags(np.sqrt(signals.variances)) @ reading.footprints
    return View(targets, reading, sparse.csr_matrix(deviations.T @ deviations))


def _fitted(runs: Runs, signals: Signals, reading: Reading, batch: Batch) -> Reading:
    """The reading, with the gain and the noise of these rows."""
    of_input = None
    targets = find_targets(runs, signals, reading.visibility(signals), order=1)
    if len(targets) and len(keyless := np.flatnonzero(~targets.key_bits.any(axis=1))):
        any_keys = np.zeros((len(batch["traces"]), runs.plan.cipher.key_bytes), np.uint8)
        values = targets.values(keyless, runs.public_inputs(batch) | {"key": any_keys})
        of_input = values @ reading.footprints[targets.first[keyless]]
    return fitted(reading, signals, batch["traces"], of_input)


def _notes_on_reach(view: View | None, runs: Runs, order: int) -> list[str]:
    unreached = out_of_reach(view, runs)
    if not unreached:
        return []
    note = (
        f"{unreached} of the key's {runs.key_bits} bits are out of this attack's reach, with any "
        "number of traces. They are unused or masked; or they follow a random delay, which no "
        "alignment undoes for this attack; or they come too late for the traces or for the survey; "
        f"or over {MOST_KEY_BITS} of them meet the input at once, as in a decryption's first round "
        "key."
    )
    if order == 1:
        note += f" If they are masked, try {option('order', 2)}."
    return [f"{note} That is no evidence that the key does not leak: `assess` tests that."]
