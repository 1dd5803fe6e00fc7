"""Capturing one trace for each request to the target."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...common.arrays import Array, Batch
from .retries import Retries
from .scopes.scope import MissedError, Scope
from .targets.interface import LabTarget

# A flat or wholly clipped trace can repeat although the scope works. A trace counts as flat if its
# codes lie within _FLAT_SPAN of each other, or take at most _FLAT_LEVELS values. Higher limits
# would overlook more repeats, and lower ones would stop a capture whose signal is only weak.
_FLAT_SPAN = 8
_FLAT_LEVELS = 3


class TimedTrace(NamedTuple):
    """A trace, the target's clocks with the trigger high if that is known, and the outputs."""

    trace: Array
    cycles: float | None
    outputs: Batch


class SingleCapture:
    """Takes traces one at a time, and checks each against the target's answer.

    Attributes:
        expected_outputs: What the target must answer to rows of inputs. It gives an empty batch if
            there is no telling, and any answer will do.
    """

    def __init__(
        self,
        scope: Scope,
        target: LabTarget,
        retries: Retries,
        expected_outputs: Callable[[Batch], Batch],
    ) -> None:
        self.expected_outputs = expected_outputs
        self._scope = scope
        self._target = target
        self._retries = retries
        self._previous_trace = b""
        self._previous_output = b""

    def capture(self, inputs: Batch, expected: Batch) -> TimedTrace:
        """The trace for one row of inputs, tried until the target answers with `expected`."""
        return self._retries.run(lambda: self._attempt(inputs, expected))

    def _attempt(self, inputs: Batch, expected: Batch) -> TimedTrace:
        self._target.prepare(inputs)
        [trace] = self._scope.capture(self._target.fire)
        cycles = self._scope.trigger_cycles()
        outputs = self._target.collect(expected)
        self._refuse_stale_trace(trace, outputs)
        return TimedTrace(trace, cycles, outputs)

    def _refuse_stale_trace(self, trace: Array, outputs: Batch) -> None:
        """Raise if the scope handed out its previous trace again, though the data has changed."""
        trace_bytes = trace.tobytes()
        output_bytes = b"".join(rows.tobytes() for rows in outputs.values())
        same_trace = trace_bytes == self._previous_trace
        same_output = output_bytes == self._previous_output
        if same_trace and not same_output and not _is_flat(trace):
            raise MissedError("The scope gave the same trace twice. Check its trigger.")
        self._previous_trace = trace_bytes
        self._previous_output = output_bytes


def _is_flat(trace: Array) -> bool:
    return bool(np.ptp(trace) <= _FLAT_SPAN or np.unique(trace).size <= _FLAT_LEVELS)
