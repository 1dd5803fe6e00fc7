"""The module `lb_core`: a described core behind the ports that masking.v and registers.v expect.

It is only wires. `inputs` has the first shares of the key and the block, and then each further
share likewise. A value with fewer shares than others has the masks that it lacks added back.
"""

from ....common.errors import InputError
from ..synthesis import Netlist
from .wiring import Bus, Wiring

_FEWEST_FRESH_BITS = 32
"""In a clock. A narrower generator would take long to start."""
MOST_FPGA_BITS = {"key": 256, "block": 128, "result": 128}
"""What the registers of an FPGA top hold."""
_KEY_BYTES_BITS = 6
_WIRE_OF_CONTROL = {"clock": "clk", "start": "start", "stream_last": "stream_last"}
_BITS_IN_MARKS = {
    "stream_bytes": range(8),
    "stream_end": range(8, 9),
    "stream_is_message": range(9, 10),
    "associated_bytes": range(10, 18),
    "message_bytes": range(18, 26),
}
"""Where the wire `marks` of registers.v has the value for each of these ports."""
_MARKS_BITS = 26


def macros_of(netlist: Netlist) -> dict[str, int]:
    """The sizes that masking.v needs, if the core can go on an FPGA."""
    wiring = netlist.wiring
    lacking = [role for role in ("clock", "reset", "start", "done") if role not in wiring.controls]
    if not wiring.buses["block"]:
        lacking.append("a public port")
    if lacking:
        raise InputError(f"To go on an FPGA, {netlist.top} also needs: {', '.join(lacking)}.")
    for name, most in MOST_FPGA_BITS.items():
        if len(wiring.buses[name]) > most:
            raise InputError(f"On an FPGA a core's {name} has at most {most} bits.")
    return {
        "LB_SHARES": _shares(wiring),
        "LB_FRESH_BITS": max(len(wiring.random), _FEWEST_FRESH_BITS),
    }


def adapter_text(netlist: Netlist) -> str:
    """The Verilog of `lb_core`."""
    wiring = netlist.wiring
    shares = _shares(wiring)
    held = wiring.buses["key"] + wiring.buses["block"]
    ports = [
        "input wire clk, rst, start",
        f"input wire [{shares * len(held) - 1}:0] inputs",
        f"input wire [{_KEY_BYTES_BITS - 1}:0] key_bytes",
        "input wire [`LB_FRESH_BITS-1:0] fresh",
        f"output wire [{shares * len(wiring.buses['result']) - 1}:0] result",
        "output wire done",
    ]
    unused = "inputs, key_bytes, fresh"
    if wiring.has_stream:
        word_bits = len(wiring.buses["stream_in"])
        ports += [
            f"input wire [{word_bits - 1}:0] stream_in",
            "input wire stream_last",
            "output wire stream_take",
            f"output wire [{shares * word_bits - 1}:0] stream_out",
        ]
        unused += ", stream_last"
    if not wiring.has_grains_stream:
        ports.append(f"input wire [{_MARKS_BITS - 1}:0] marks")
        unused += ", marks"

    wires = _input_wires(wiring, held, shares)
    lines = []
    connections = []
    for number, (name, nets) in enumerate(netlist.ports.items()):
        if netlist.written_by_yosys["ports"][name]["direction"] == "output":
            lines.append(f"wire [{len(nets) - 1}:0] out{number};")
            wires = {net: f"out{number}[{bit}]" for bit, net in enumerate(nets)} | wires
            connections.append(f".\\{name} (out{number})")
            unused += f", out{number}"
        else:
            connections.append(f".\\{name} ({_joined([wires[net] for net in nets])})")
    lines.append(f"{netlist.top} core (\n" + ",\n".join(connections) + "\n);")
    for role in ("done", "stream_take") if wiring.has_stream else ("done",):
        lines.append(f"assign {role} = {wires[wiring.controls[role]]};")
    for name in ("result", "stream_out") if wiring.has_stream else ("result",):
        bits = [
            wires[bit[share]] if share < len(bit) else "1'b0"
            for share in range(shares)
            for bit in wiring.buses[name]
        ]
        lines.append(f"assign {name} = {_joined(bits)};")
    lines.append(f"wire unused = &{{{unused}}};")
    return "module lb_core (\n" + ",\n".join(ports) + "\n);\n" + "\n".join(lines) + "\nendmodule\n"


def mark_connections(wiring: Wiring) -> str:
    """The connections of the ports that describe the stream, for a core with no description."""
    wires = _mark_wires(wiring)
    connections = []
    for name in _BITS_IN_MARKS:
        if bus := wiring.buses[name]:
            highest_first = ", ".join(wires[net] for (net,) in reversed(bus))
            connections.append(f".{name}({{{highest_first}}})")
    return ", ".join(connections)


def _mark_wires(wiring: Wiring) -> dict[int, str]:
    wires = {}
    for name, places in _BITS_IN_MARKS.items():
        for bit, (net,) in enumerate(wiring.buses[name]):
            wires[net] = f"marks[{places[bit]}]" if bit < len(places) else "1'b0"
    return wires


def _shares(wiring: Wiring) -> int:
    """The most that any value has, and at least the two that masking.v needs."""
    return max(2, *(len(bit) for bus in wiring.buses.values() for bit in bus))


def _input_wires(wiring: Wiring, held: Bus, shares: int) -> dict[int, str]:
    """What drives each input net."""
    controls = wiring.controls
    wires = {controls[role]: wire for role, wire in _WIRE_OF_CONTROL.items() if role in controls}
    wires[controls["reset"]] = "rst" if wiring.reset_level else "!rst"
    wires |= {net: f"1'b{level}" for net, level in wiring.constants.items()}
    wires |= {net: f"fresh[{bit}]" for bit, net in enumerate(wiring.random)}
    wires |= {net: f"stream_in[{bit}]" for bit, (net,) in enumerate(wiring.buses["stream_in"])}
    wires |= _mark_wires(wiring)
    for bit, (net,) in enumerate(wiring.buses["key_bytes"]):
        wires[net] = f"key_bytes[{bit}]" if bit < _KEY_BYTES_BITS else "1'b0"
    for place, nets in enumerate(held):
        parts = [f"inputs[{share * len(held) + place}]" for share in range(shares)]
        wires |= dict(zip(nets, parts, strict=False))
        if nets:
            wires[nets[0]] = " ^ ".join([parts[0], *parts[len(nets) :]])
    return wires


def _joined(lowest_first: list[str]) -> str:
    return "{" + ",\n".join(reversed(lowest_first)) + "}"
