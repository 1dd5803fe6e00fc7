"""Laying a netlist out as the arrays that gates.c simulates, with a weight for each net.

Pins are named as in Yosys. A gate has the inputs A, B and S (select), and the output Y. A register
has the inputs D, E (enable) and C (clock), and the output Q.
"""

from collections.abc import Iterable, Sequence
from graphlib import TopologicalSorter

import numpy as np

from ...common.arrays import Array
from ...common.errors import unknown
from ...common.spelling import option
from ...firmware.tools.cores.module import MOST_CLOCKS, STREAM_LENGTHS, WORD_MARKS
from ...firmware.tools.cores.wiring import SERIAL_PORTS, Bus
from ...firmware.tools.synthesis import Netlist
from .native import NET_HIGH, NET_LOW, NETS_PER_GROUP, Cell, Feed, Gate, Job, as_table

NETS = ("all", "registers")
"""The choices of which nets draw power."""

HELD_INPUTS = ("key", "block", "key_bytes", *STREAM_LENGTHS)
"""The buses that keep one value for a whole operation."""
_LOADING_PINS = {"A", "B", "S", "D", "E"}
"""Every input of a cell but the clock."""


def net_weights(netlist: Netlist, nets: str) -> Array:
    """The power model: what a toggle of each net draws, indexed by the net's number.

    A net weighs 1, and 1 more for each pin that it drives. The clock and the constants weigh 0. If
    `nets` is "registers", so does every net that is not the output of a register.
    """
    if nets not in NETS:
        raise unknown(option("nets"), nets, NETS)
    connected = []
    loading = []  # a net is listed once for each pin that it drives
    register_outputs = []
    for _, pins in netlist.cells:
        for pin, net in pins.items():
            connected.append(net)
            if pin in _LOADING_PINS:
                loading.append(net)
            elif pin == "Q":
                register_outputs.append(net)
    port_nets = [net for nets in netlist.ports.values() for net in nets]
    net_count = max(connected + port_nets) + 1

    is_counted = np.zeros(net_count, bool)
    is_counted[register_outputs if nets == "registers" else connected] = True
    is_counted[[NET_LOW, NET_HIGH]] = False
    is_counted[netlist.wiring.controls.get("clock", NET_LOW)] = False
    pins_driven = np.bincount(np.array(loading, np.int32), minlength=net_count)
    return np.where(is_counted, 1 + pins_driven, 0)


class Circuit:
    """The arrays of one netlist. It must outlive its jobs, which point into them.

    Attributes:
        weights: What a toggle of each net draws.
        gates: Each comes after those that feed it.
        registers: In any order.
        result_nets: Shape (bits, shares). Where a bit has fewer shares, the others are 0.
        stream_out_nets: Likewise.
    """

    def __init__(self, netlist: Netlist, nets: str) -> None:
        self.weights = net_weights(netlist, nets)
        wiring = netlist.wiring
        self._wiring = wiring
        # One more net, connected to nothing, stands in for the inputs that this core lacks.
        self._spare_net = len(self.weights)
        held_high = [net for net, level in wiring.constants.items() if level]
        high = [NET_HIGH, *netlist.initially_high, *held_high]
        self._initial = np.isin(np.arange(self._spare_net + 1), high).astype(np.uint8)

        self.gates = _gates_in_order(netlist)
        self.registers = _registers(netlist)
        self._cells = as_table(self.gates + self.registers)

        held = [bit or (self._spare_net,) for name in HELD_INPUTS for bit in wiring.buses[name]]
        self._input_nets = _as_array(bit[0] for bit in held)
        self._mask_nets = _as_array(mask for bit in held for mask in bit[1:])
        self._masked_nets = _as_array(bit[0] for bit in held for _ in bit[1:])
        self._random_nets = _as_array(wiring.random)
        # A word of the stream has its marks behind it, and the mark of the last word at the end.
        marked_word = [net for name in ("stream_in", *WORD_MARKS) for (net,) in wiring.buses[name]]
        marked_word.append(wiring.controls.get("stream_last", self._spare_net))
        self._feeds = [
            (take, _as_array(net for (net,) in wiring.buses[word]))
            for word, take in SERIAL_PORTS.values()
        ]
        self._feeds.append(("stream_take", _as_array(marked_word)))
        self.result_nets = _with_equal_shares(wiring.buses["result"])
        self.stream_out_nets = _with_equal_shares(wiring.buses["stream_out"])

        nets_by_bit = _nets_by_weight_bit(self.weights)
        self._counted = np.concatenate([[], *nets_by_bit]).astype(np.int32)
        self._counted_ends = np.cumsum([len(listed) for listed in nets_by_bit]).astype(np.int32)

    def job(self, words: Sequence[int], capacity: int) -> Job:
        """The job of running one operation, with so many words in each feed."""
        controls = self._wiring.controls
        feeds = tuple(
            Feed(controls.get(take, NET_LOW), len(nets), count, nets.ctypes.data)
            for (take, nets), count in zip(self._feeds, words, strict=True)
        )
        return Job(
            nets=len(self._initial),
            gates=len(self.gates),
            registers=len(self.registers),
            cells=self._cells.ctypes.data,
            initial=self._initial.ctypes.data,
            rst=controls.get("reset", self._spare_net),
            start=controls.get("start", self._spare_net),
            done=controls.get("done", NET_LOW),
            reset_level=self._wiring.reset_level,
            input_bits=len(self._input_nets),
            result_bits=self.result_nets.size,
            stream_out_bits=self.stream_out_nets.size,
            input_nets=self._input_nets.ctypes.data,
            result_nets=self.result_nets.ctypes.data,
            feeds=feeds,
            stream_out=self.stream_out_nets.ctypes.data,
            mask_bits=len(self._mask_nets),
            random_bits=len(self._random_nets),
            mask_nets=self._mask_nets.ctypes.data,
            masked_nets=self._masked_nets.ctypes.data,
            random_nets=self._random_nets.ctypes.data,
            weight_bits=len(self._counted_ends),
            counted=self._counted.ctypes.data,
            counted_ends=self._counted_ends.ctypes.data,
            shows_arrival=self._wiring.shows_arrival,
            length=self._wiring.clocks or 0,
            capacity=capacity,
            clock_limit=MOST_CLOCKS,
        )

    def idle_job(self, words: Sequence[int]) -> Job:
        """The same, with a core that never gets its `start`."""
        job = self.job(words, capacity=0)
        job.start = self._spare_net
        for feed in job.feeds:
            feed.take = NET_LOW
        return job


def _as_array(nets: Iterable[int]) -> Array:
    return np.fromiter(nets, np.int32)


def _with_equal_shares(bus: Bus) -> Array:
    table = np.full((len(bus), max(map(len, bus), default=1)), NET_LOW, np.int32)
    for row, shares in zip(table, bus, strict=True):
        row[: len(shares)] = shares
    return table


def _gates_in_order(netlist: Netlist) -> list[Cell]:
    """The gates, each after those that feed it."""
    kind_numbers = {gate.name: gate.value for gate in Gate}
    gate_by_output = {}
    for kind, pins in netlist.cells:
        if kind in kind_numbers:
            output = pins["Y"]
            b = pins.get("B", NET_LOW)
            select = pins.get("S", NET_LOW)
            gate_by_output[output] = Cell(kind_numbers[kind], output, pins["A"], b, select)
    feeders = {
        output: [net for net in (gate.a, gate.b, gate.select) if net in gate_by_output]
        for output, gate in gate_by_output.items()
    }
    sorter = TopologicalSorter(feeders)
    sorter.prepare()
    ordered = []
    while sorter.is_active():
        level = sorter.get_ready()
        # Sorting a level puts gates of a kind together, so that the branches in C predict well.
        ordered += sorted(gate_by_output[output] for output in level)
        sorter.done(*level)
    return ordered


def _registers(netlist: Netlist) -> list[Cell]:
    return [
        Cell(kind=0, out=pins["Q"], a=NET_LOW, b=pins["D"], select=pins.get("E", NET_HIGH))
        for _, pins in netlist.cells
        if "Q" in pins
    ]


def _nets_by_weight_bit(weights: Array) -> list[Array]:
    """For each bit of a weight, the nets that have it set, padded to whole groups."""
    nets_by_bit = []
    for bit in range(int(weights.max()).bit_length()):
        nets = np.flatnonzero(weights & (1 << bit))
        padding = np.full(-len(nets) % NETS_PER_GROUP, NET_LOW)  # which never toggles
        nets_by_bit.append(np.concatenate([nets, padding]))
    return nets_by_bit
