"""Giving a netlist delays and energies from a cell library, with its buffers and its clock tree."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from ...firmware.tools.synthesis import Netlist
from .cells.library import BUFFER, REGISTER, Cell, CellLibrary, Pin
from .native import NET_HIGH, NET_LOW

SOURCE = "SOURCE"
"""The kind of a register's output or an input port. A port is taken to come from a register."""
UNITS_PER_TOGGLE = 8
"""Energies are whole numbers, with so many in what weighs as much as a toggle without delays."""

_MOST_PINS = 8
"""A net that drives more gets a tree of buffers, as it would in any layout."""
_WEIGHT_OF_A_NAND = 2
"""Without delays, that of a net that drives one pin."""


class Element(NamedTuple):
    """What drives one wire.

    Attributes:
        kind: That of a gate, `BUFFER` or `SOURCE`. One buffer stands for a whole level of a tree.
        net: The net that the wire is part of. The wire that reaches the pins has the net's number.
        inputs: The wires at the pins A, B and S, as far as it has them.
        delay: In ticks.
        energy: What each transition of the wire costs.
        nanoseconds: The delay before it is rounded to ticks.
    """

    kind: str
    net: int
    inputs: tuple[int, ...]
    delay: int
    energy: int
    nanoseconds: float


class _Stage(NamedTuple):
    """A driver or a level of buffers: its delay in ns, and the pJ of a transition."""

    delay: float
    energy: float


class TimedNetlist:
    """A core's gates with their delays and energies.

    Args:
        netlist: The core.
        library: The cells that it is made of.
        nets: Whether `all` nets draw power, or only the `registers` and their clock.

    Attributes:
        tick: In ns: the delay of an inverter that drives another.
        unit: In pJ: the unit of energies.
        elements: By the wire that each drives.
        clock_energies: By the net that enables a part of the clock tree, what one edge costs there.
    """

    def __init__(self, netlist: Netlist, library: CellLibrary, nets: str) -> None:
        self._library = library
        inverter = library.cells["NOT"]
        nand = library.cells["NAND"]
        self.tick = self._stage(inverter, [inverter.pins["A"]]).delay
        toggle = self._stage(nand, [nand.pins["A"]]).energy / _WEIGHT_OF_A_NAND
        self.unit = toggle / UNITS_PER_TOGGLE

        registers = [pins for _, pins in netlist.cells if "Q" in pins]
        register_outputs = {pins["Q"] for pins in registers}
        drivers = _drivers(netlist)
        loads = self._loads(netlist)
        new_wires = itertools.count(max(drivers) + 1)
        self.elements: dict[int, Element] = {}
        for net, (kind, inputs) in drivers.items():
            draws_power = nets == "all" or net in register_outputs
            cell = library.cells[REGISTER if kind == SOURCE else kind]
            stages = self._tree(cell, loads[net])
            wires = [*itertools.islice(new_wires, len(stages) - 1), net]
            for wire, stage in zip(wires, stages, strict=True):
                delay = max(1, round(stage.delay / self.tick))
                energy = self._in_units(stage.energy) if draws_power else 0
                self.elements[wire] = Element(kind, net, inputs, delay, energy, stage.delay)
                kind = BUFFER
                inputs = (wire,)
        enables = Counter(pins.get("E", NET_HIGH) for pins in registers)
        self.clock_energies = dict(self._clock_energies(enables))

    def _in_units(self, energy: float) -> int:
        """Never 0, which would hide a net."""
        return max(1, round(energy / self.unit))

    def _loads(self, netlist: Netlist) -> dict[int, list[Pin]]:
        """The pins that each net drives. An enable's clock gate and an output count as a D pin."""
        data_pin = self._library.cells[REGISTER].pins["D"]
        loads = defaultdict(list)
        enables = set()
        for kind, pins in netlist.cells:
            if "Q" in pins:
                loads[pins["D"]].append(data_pin)
                enables.add(pins.get("E", NET_HIGH))
            else:
                for name, pin in self._library.cells[kind].pins.items():
                    loads[pins[name]].append(pin)
        for net in [*enables, *netlist.wiring.outputs]:
            loads[net].append(data_pin)
        return loads

    def _stage(self, cell: Cell, pins: list[Pin], copies: int = 1) -> _Stage:
        """So many copies of a cell, which share these pins evenly."""
        capacitance = math.fsum(pin.capacitance for pin in pins)
        charging = capacitance * self._library.voltage**2 / 2
        inside = copies * cell.energy + math.fsum(pin.energy for pin in pins)
        return _Stage(cell.delay_with(capacitance / copies), charging + inside)

    def _tree(self, driver: Cell, pins: list[Pin]) -> list[_Stage]:
        """The driver, and then each level of buffers on the way to these pins."""
        if len(pins) <= _MOST_PINS:
            return [self._stage(driver, pins)]
        buffer = self._library.cells[BUFFER]
        copies = math.ceil(len(pins) / _MOST_PINS)
        return [*self._tree(driver, copies * [buffer.pins["A"]]), self._stage(buffer, pins, copies)]

    def _clock_energies(self, registers_by_enable: Counter[int]) -> Iterator[tuple[int, int]]:
        """Registers that share an enable hang on one gate, which loads the clock as one of them."""
        cells = self._library.cells
        gated = {net: count for net, count in registers_by_enable.items() if net != NET_HIGH}
        always_clocked = registers_by_enable[NET_HIGH] + len(gated)
        for enable, count in (gated | {NET_HIGH: always_clocked}).items():
            stages = self._tree(cells["AND"], count * [cells[REGISTER].pins["C"]])
            yield enable, self._in_units(math.fsum(stage.energy for stage in stages))


def _drivers(netlist: Netlist) -> dict[int, tuple[str, tuple[int, ...]]]:
    """The kind and the inputs of what drives each net that is in use, but for the clock."""
    gates = {}
    in_use = {NET_LOW, NET_HIGH, *netlist.wiring.outputs}
    for kind, pins in netlist.cells:
        in_use.update(net for name, net in pins.items() if name != "C")
        if "Y" in pins:
            gates[pins["Y"]] = (kind, tuple(pins[name] for name in "ABS" if name in pins))
    return {net: gates.get(net, (SOURCE, ())) for net in sorted(in_use)}
