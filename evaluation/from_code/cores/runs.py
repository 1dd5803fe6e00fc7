"""The core behind a set, made ready to run without the set's key."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ....capture import Setup
from ....capture.benches import bench_for, settings_for
from ....capture.netlist.bench import NetlistBench
from ....capture.netlist.cells.library import CellLibrary
from ....capture.netlist.guesses import GuessSimulator
from ....capture.netlist.power import digest_of, library_of
from ....capture.plans import ENCRYPT
from ....common.arrays import Array, Batch
from ....common.errors import InputError
from ....common.spelling import option
from ....firmware import Variant
from ....firmware.tools.synthesis import Netlist, synthesise
from ....traces import TraceSet
from ..asking import Asking, plan_and_example
from ..guessing.scrambling import Scrambling


@dataclass(frozen=True)
class CoreRuns(Asking):
    """A core, under the power model to assume.

    Attributes:
        netlist: Its gates.
        nets: Whether `all` nets draw power, or only the `registers`.
        library: The cells that give them delays, or None.
        scrambling: From its key to the bits that are attacked.
    """

    netlist: Netlist
    nets: str
    library: CellLibrary | None
    scrambling: Scrambling = field(default_factory=Scrambling)

    def __getstate__(self) -> dict[str, Any]:
        """A worker of a cluster makes a simulator of its own."""
        return {name: value for name, value in vars(self).items() if name != "simulator"}

    @property
    def name(self) -> str:
        """That of the variant."""
        return self.netlist.variant.name

    @property
    def model_label(self) -> str:
        """Which nets count, and with what delays."""
        nets = "every net" if self.nets == "all" else "the flip-flops alone"
        delays = f"the gate delays of {self.library.name}" if self.library else "no delays"
        return f"of {nets}, with {delays}"

    @cached_property
    def simulator(self) -> GuessSimulator:
        """It gives one sample for each clock."""
        return GuessSimulator(self.netlist, self.plan.cipher, self.nets, self.library)

    @cached_property
    def clocks(self) -> int:
        """How long the shortest of some runs takes."""
        inputs = self.draw(np.random.default_rng(0), self.simulator.lanes)
        return int(self.simulator.run(inputs, capacity=0).clocks.min())

    @cached_property
    def key_places(self) -> Array:
        """For each bit of the key, its vector in a pass through the gates."""
        return self.simulator.key_places(self.draw(np.random.default_rng(0), 1))

    def outputs(self, inputs: Batch) -> Batch:
        """What the gates answer to these rows."""
        return self.simulator.run(inputs, capacity=0).outputs

    def with_no_key(self, batch: Batch) -> Batch:
        """A set's rows with a key of zeros, and with masks of the attack's own."""
        public = self.public_inputs(batch)
        zeros = np.zeros((len(batch["traces"]), self.plan.cipher.key_bytes), np.uint8)
        return self.with_masks(public | {"key": zeros}, np.random.default_rng(4))


def core_runs_for(
    traces: TraceSet, variant: Variant, setup: Setup | None, cipher: str | None
) -> CoreRuns:
    """The core, asked as the set records. The arguments are those of `runs_for`."""
    meta = traces.meta
    if meta.get("operation", ENCRYPT) != ENCRYPT:
        raise InputError(f"{variant.name} is a core, and a core's ports have only encryption.")
    plan, example = plan_and_example(traces, variant, cipher)
    netlist = synthesise(variant, plan.cipher.name)
    if meta.get("image_sha256") not in (None, netlist.build_id):
        raise InputError(
            f"{variant.name} does not match the traces: {traces.name} records another design. Give "
            "the very sources that made it."
        )
    setup = setup or Setup()
    if bench_for(variant, setup) is NetlistBench:
        settings_for(NetlistBench, setup)  # which refuses those that are for firmware
    recorded = meta if meta.get("bench") == NetlistBench.name else {}
    nets = recorded.get("nets", setup.nets)
    library = None
    if recorded.get("timing", setup.timing) == "gates":
        library = library_of(setup.liberty)
        figures = recorded.get("power_model", {}).get("figures_sha256")
        if figures not in (None, digest_of(library)):
            raise InputError(
                f"{traces.name} was made with other cells than {library.name}. Give their file "
                f"with {option('liberty')}."
            )
    return CoreRuns(plan, example, netlist, nets, library)
