"""The critical path of a timed netlist: the longest way from one clock's edge to the next."""

from graphlib import TopologicalSorter
from typing import NamedTuple

from ...firmware.tools.synthesis import Netlist
from .native import NET_HIGH, NET_LOW
from .timed import TimedNetlist


class CriticalPath(NamedTuple):
    """Its length, and its ends as nets.

    Attributes:
        nanoseconds: With the delay of the flip-flop that it starts from, and no set-up time.
        start: A flip-flop's output, or an input port.
        end: The output of the flip-flop whose data or enable it leads to, or an output port.
    """

    nanoseconds: float
    start: int
    end: int


def critical_path(netlist: Netlist, timed: TimedNetlist) -> CriticalPath:
    """Every way through the gates counts, even one along which no change can travel."""
    feeders = {wire: element.inputs for wire, element in timed.elements.items()}
    arrivals: dict[int, tuple[float, int]] = {}  # when each wire settles, and where that way starts
    for wire in TopologicalSorter(feeders).static_order():
        element = timed.elements[wire]
        if element.net in (NET_LOW, NET_HIGH):
            arrivals[wire] = (0.0, element.net)
            continue
        latest, start = max((arrivals[each] for each in element.inputs), default=(0.0, element.net))
        arrivals[wire] = (latest + element.nanoseconds, start)

    ends = [
        (pins[name], pins["Q"])
        for _, pins in netlist.cells
        for name in ("D", "E")
        if "Q" in pins and name in pins
    ]
    ends += [(net, net) for net in netlist.wiring.outputs]
    last_wire, end = max(ends, key=lambda pair: arrivals[pair[0]][0])
    return CriticalPath(*arrivals[last_wire], end)
