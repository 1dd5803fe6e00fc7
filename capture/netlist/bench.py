"""The netlist bench: a core's gates, with their transitions as its power."""

from typing import Any

import numpy as np

from ...common.arrays import Batch
from ...common.errors import choose
from ...common.spelling import option
from ...firmware import Variant
from ...firmware.tools.synthesis import synthesise
from ..bench import Bench
from ..link.cores import require_whole_result
from ..plans import PILOT, Plan
from ..windows import flag_traces, window_and_samples, window_for
from .power import PILOT_TRACES, TIMINGS, NetlistSettings

_BATCH_SAMPLES = 1 << 22
"""The samples in a batch. A larger batch costs memory, and a smaller one more calls."""
_BATCH_STEP = 1024
"""A batch's traces are a multiple of this, which fills the lanes of any instruction set."""
_BATCH_TRACES_LIMIT = 16 * _BATCH_STEP
"""However short the traces are, the sinks get a batch after this many."""


class NetlistBench(Bench):
    """Synthesises a core, and simulates its gates, with or without delays.

    Attributes:
        netlist: The core's gates.
        simulator: Runs them, and gives their power without noise.
        samples_per_cycle: In a trace.
        clocks: Enough for the whole operation, however few of its samples are kept.
    """

    name = "netlist"
    Settings = NetlistSettings
    simulated = True
    parallel = True
    runs_firmware = False
    runs_cores = True
    shows_nets = True

    def __init__(self, variant: Variant, plan: Plan, settings: NetlistSettings) -> None:
        super().__init__(variant, plan, settings)
        power_of = choose(option("timing"), settings.timing, TIMINGS)
        self.netlist = synthesise(variant, plan.cipher.name)
        self._power = power_of(self.netlist, plan, settings)
        self.simulator = self._power.simulator
        samples_per_cycle = self._power.samples_per_cycle
        self.samples_per_cycle = samples_per_cycle

        pilot = self.simulator.run(plan.inputs(PILOT, PILOT_TRACES), capacity=0)
        # After the pilot, so that a narrow key or block is named first.
        require_whole_result(self.netlist.wiring, plan.cipher)
        self.cycles = float(pilot.clocks.mean())
        self.clocks = window_for(pilot.clocks)
        self._window, self.samples = window_and_samples(
            pilot.clocks, settings.samples, samples_per_cycle
        )

        traces_that_fit = _BATCH_SAMPLES // (self._window * samples_per_cycle)
        rounded_down = traces_that_fit - traces_that_fit % _BATCH_STEP
        self.batch_size = int(np.clip(rounded_down, _BATCH_STEP, _BATCH_TRACES_LIMIT))

    def describe(self) -> dict[str, Any]:
        """How the netlist was made, and the power model."""
        return {
            **self.netlist.describe(),
            "noise": self.settings.noise,
            "nets": self.settings.nets,
            "samples_per_cycle": self.samples_per_cycle,
            "adc_bits": self._power.adc.bits,
            **self._power.facts,
        }

    def measure(self, first: int, inputs: Batch) -> Batch:
        """Run the rows through the gates, and add noise to their power."""
        adc = self._power.adc
        run = self.simulator.run(inputs, self._window)
        traces = adc.digitise(run.power, self.plan.seed, first)[:, : self.samples]
        lengths = run.clocks * np.uint32(self.samples_per_cycle)
        flags = flag_traces(traces, lengths, adc.top)
        return {"traces": traces, "length": lengths, "flags": flags, **run.outputs}
