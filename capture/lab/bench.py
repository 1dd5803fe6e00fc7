"""The chipwhisperer bench. A trace is kept only if the target's answer fits the trace's input."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import numpy as np

from ...common import progress
from ...common.arrays import Batch
from ...common.errors import InputError
from ...firmware import Variant
from ...traces import SHIFTED
from ..bench import Bench
from ..plans import ENCRYPT, OPERATIONS, SEMI_FIXED, Plan
from ..windows import flag_traces
from .batches import BatchCapture
from .retries import Retries
from .scopes.connection import talking
from .scopes.scope import Scope
from .settings import BENCH_NAME, LabSettings, setup_option
from .shifts import ShiftDetector
from .singles import SingleCapture
from .targets.fpga import Fpga
from .targets.interface import BatchCommands, LabTarget
from .targets.microcontroller import Microcontroller
from .trials import Trials

_PILOT_TRACES = 16
"""The traces of one trial run. More would judge better, and make the bench slower to start."""
_TRACES_PER_CALL = 50
"""About how many traces `measure` takes at once. Fewer would reach the store sooner, at the cost
of more writes."""


class LabBench(Bench):
    """A ChipWhisperer scope with a microcontroller or an FPGA as its target.

    Making one starts both, and takes some trial traces that are not stored.
    """

    name = BENCH_NAME
    Settings = LabSettings
    runs_cores = True
    operations = OPERATIONS
    found_by_trial = ("samples", "gain")
    settings: LabSettings

    def __init__(self, variant: Variant, plan: Plan, settings: LabSettings) -> None:
        super().__init__(variant, plan, settings)
        self._scope = Scope(settings)
        self.simulated = self._scope.virtual
        self._instruments = ExitStack()
        self._instruments.callback(self._scope.close)
        try:
            with talking("starting"):
                self._start()
        except BaseException:
            self.close()
            raise

    def describe(self) -> dict[str, Any]:
        """The scope, the target, and the settings as they were after the trial runs."""
        return self._description

    def measure(self, first: int, inputs: Batch) -> Batch:
        """Capture a trace for each row of the inputs.

        The outputs are the reference cipher's, or else the emulator's, since a trace is retried
        until the target agrees. Where neither can tell, they are what the target answered.
        """
        expected = self._singles.expected_outputs(inputs)
        count = len(inputs["key"])
        measured = {
            "traces": np.empty((count, self.samples), self._scope.kind.dtype),
            "drops": np.zeros(count, np.uint16),
            "length": np.full(count, self._usual_length, np.uint32),
        }
        answers = []
        for start in range(0, count, self._segments):
            rows = range(start, min(start + self._segments, count))
            if not self._measure_as_batch(first, rows, measured):
                for row in rows:
                    answers.append(self._measure_singly(row, inputs, expected, measured))

        traces = measured["traces"]
        flags = flag_traces(traces, measured["length"], top=(1 << self._scope.bits) - 1)
        flags[self._shifts.is_shifted(traces)] |= SHIFTED
        answer = {"traces": traces, "flags": flags, "drops": measured["drops"]}
        if self._scope.kind.times_trigger and self._batches is None:
            answer["length"] = measured["length"]
        if expected:
            return answer | expected
        return answer | {name: np.vstack([each[name] for each in answers]) for name in answers[0]}

    def close(self) -> None:
        """Release the target, and then the scope."""
        self._instruments.close()

    def _measure_as_batch(self, first: int, rows: range, measured: Batch) -> bool:
        """Fill these rows of `measured` from one batch. False if they must be taken singly."""
        if self._batches is None or self._segments == 1:
            return False
        traces = self._batches.capture(first + rows.start)
        if traces is None:
            return False
        # A batch always has its full size, so the last one may hold more traces than are wanted.
        measured["traces"][rows.start : rows.stop] = traces[: len(rows)]
        measured["drops"][rows.start] = self._retries.take_drops()
        return True

    def _measure_singly(self, row: int, inputs: Batch, expected: Batch, measured: Batch) -> Batch:
        """Fill one row of `measured`, and return the target's outputs."""
        trace, cycles, outputs = self._singles.capture(
            _one_row(inputs, row), _one_row(expected, row)
        )
        if cycles is not None:
            measured["length"][row] = self._scope.window_end(cycles)
        measured["traces"][row] = trace
        measured["drops"][row] = self._retries.take_drops()
        return outputs

    def _start(self) -> None:
        target = self._start_instruments()
        self.known_image = target.known_image()
        batch_commands = self._batch_commands(target)
        self._retries = Retries(self._scope, target)
        self._reference = self._choose_reference()
        expected_outputs = self._reference or (lambda inputs: {})
        self._singles = SingleCapture(self._scope, target, self._retries, expected_outputs)
        trials = Trials(self._scope, self._singles, self.plan, count=_PILOT_TRACES)

        self._set_window_and_gain(target, trials)
        self._shifts = ShiftDetector(trials.traces())
        self._batches = None
        self._segments = 1  # the traces for each request to the target
        if batch_commands is not None:
            self._batches = BatchCapture(
                self._scope, batch_commands, self._retries, self.plan, trials
            )
            self._segments = self._batches.segments
        self._retries.take_drops()  # those of the trial runs belong to no stored trace

        self.samples = self._scope.samples
        self.batch_size = self._segments * max(1, _TRACES_PER_CALL // self._segments)
        self._description = self._describe(target)

    def _start_instruments(self) -> LabTarget:
        """Start the scope and the target. The one that makes the clock must run first."""
        target_class = Fpga if self.variant.hardware else Microcontroller
        target = target_class(self.variant, self.plan, self.settings, self._scope)
        self._instruments.callback(target.close)
        if target.makes_clock:
            target.start()
            self._scope.set_up(clock_from_target=True)
        else:
            self._scope.set_up()
            target.start()
        return target

    def _choose_reference(self) -> Callable[[Batch], Batch] | None:
        """What tells the right outputs, if anything can."""
        if self.plan.cipher.has_reference:
            return self.plan.outputs
        if self.known_image is None:
            return None
        from ..references.emulated import reference_for_board

        return reference_for_board(self.known_image, self.plan)

    def _batch_commands(self, target: LabTarget) -> BatchCommands | None:
        """The target's commands for batches, if the user asked for batches and the plan allows."""
        if not self.settings.batch:
            return None
        if not self.plan.cipher.has_reference:
            progress.say("Capturing trace by trace, as a batch does not return its outputs.")
            return None
        if self.plan.operation != ENCRYPT:
            progress.say("Capturing trace by trace, as a batch only encrypts.")
            return None
        if self.plan.given or self.plan.name == SEMI_FIXED:
            progress.say("Capturing trace by trace, as a batch derives inputs of its own.")
            return None
        commands = target.batch_commands()
        if commands is None:
            raise InputError(
                f"{setup_option('batch', True)} needs leakbench's own firmware on a "
                "microcontroller."
            )
        return commands

    def _set_window_and_gain(self, target: LabTarget, trials: Trials) -> None:
        """Use the window and the gain that the user gave, and find by trial what is left open."""
        scope = self._scope
        given_samples = self.settings.samples or scope.attributes.get("adc.samples")
        given_gain = self.settings.gain
        if given_gain is None:
            given_gain = scope.attributes.get("gain.db")

        scope.set_samples(given_samples or trials.first_window())
        if given_gain is not None:
            scope.set_gain(given_gain)
        self._retries.restore_target()

        timing = trials.time_operation(target)
        self.cycles = timing.mean_cycles
        self._usual_length = timing.longest
        scope.set_samples(given_samples or trials.window(timing))
        if given_gain is None:
            trials.find_gain()

    def _describe(self, target: LabTarget) -> dict[str, Any]:
        scope = self._scope
        checking = {}
        if not self.plan.cipher.has_reference:
            checking["outputs_checked_by"] = "the emulator" if self._reference else "nothing"
        return {
            **checking,
            "scope": f"virtual {scope.kind.name}" if scope.virtual else scope.kind.name,
            "scope_serial": scope.serial,
            **target.describe(),
            "scope_settings": scope.attributes,
            "samples": scope.samples,
            "gain": scope.gain,
            "samples_per_cycle": scope.samples_per_cycle,
            "adc_bits": scope.bits,
            # The package's float traces are code * scale + zero.
            "scale": 2.0**-scope.bits,
            "zero": -0.5,
            "settle": self.settings.settle,
            "batch": self._batches is not None,
        }


def _one_row(batch: Batch, row: int) -> Batch:
    return {name: rows[row : row + 1] for name, rows in batch.items()}
