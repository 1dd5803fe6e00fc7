"""The netlist bench: a core's gates, with their toggles, weighted by load, as its power."""

from typing import Any

import numpy as np

from ...common.arrays import Batch
from ...firmware import Variant
from ...firmware.synthesis import synthesise
from ..adc import Adc, check_noise
from ..bench import Setup, flag_traces, window_for
from ..plans import PILOT, Plan
from .simulator import Simulator, loads

NOISE = 215.0
"""In weighted toggles, for every core. Set once, so that aes-round-rtl falls at about 4,000
traces."""
_TOP = (1 << 15) - 1


class NetlistBench:
    def __init__(self, variant: Variant, plan: Plan, setup: Setup) -> None:
        setup._allow("netlist", "noise", "nets", "samples", "samples_per_cycle")
        self.netlist, self._seed = synthesise(variant, plan.cipher.name), plan.seed
        self.simulator = Simulator(self.netlist, plan.cipher, setup.nets)
        rate, sigma = setup.samples_per_cycle or 1, NOISE * check_noise(setup.noise)
        # One code for each toggle, unless the design is so large that the ADC would overflow.
        gain = 2.0 ** -max(
            0,
            int(np.ceil(np.log2((loads(self.netlist, setup.nets).sum() + 14 * sigma + 4) / _TOP))),
        )
        self._adc = Adc(15, gain, round(7 * sigma * gain) + 1, sigma, rate)
        clocks = self.simulator.run(plan.inputs(PILOT, 64), 0).clocks
        self.cycles = float(clocks.mean())
        self._window = -(-setup.samples // rate) if setup.samples else window_for(clocks)
        self.samples = setup.samples or self._window * rate
        self.batch_size = int(
            np.clip((1 << 22) // (self._window * rate) // 1024 * 1024, 1024, 16384)
        )
        self.settings: dict[str, Any] = {
            "bench": "netlist",
            "simulated": True,
            **self.netlist.describe(),
            "noise": setup.noise,
            "nets": setup.nets,
            "samples_per_cycle": rate,
            "adc_bits": 15,
            "power_model": {"sigma": sigma, "codes_per_toggle": gain, "zero": self._adc.zero},
        }

    def measure(self, first: int, inputs: Batch) -> Batch:
        run = self.simulator.run(inputs, self._window)
        traces = self._adc.digitise(run.power, self._seed, first)[:, : self.samples]
        lengths = run.clocks * np.uint32(self._adc.samples_per_cycle)
        return {
            "traces": traces,
            "length": lengths,
            "flags": flag_traces(traces, lengths, _TOP),
            **run.outputs,
        }

    def close(self) -> None:
        """Holds nothing open."""
