"""From a core's ports and their description to the nets that a bench drives and reads."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from ....ciphers import Cipher, no_cipher
from ....common.errors import InputError, unknown
from ..glue.function import MOST_BYTES
from .module import STREAM_LENGTHS, WORD_MARKS, Module, Signal

Bus = list[tuple[int, ...]]
"""For each bit of a value, lowest first, the nets of its shares. A bit of padding has none."""

SERIAL_PORTS = {"key": ("key_word", "key_take"), "block": ("block_word", "block_take")}
"""What stands for each of these ports in a core that reads it a word at a time."""

_REQUIRED_PORTS = ("clk", "start", "key", "block", "result", "done")
"""Those of the core interface, for a core with no description."""
_STREAM_PORTS = ("stream_in", "stream_bytes", "stream_take", "stream_out")
"""Those that the stream of any authenticated cipher needs."""
_USUAL_PORTS = {
    "secret": "key",
    "public": "block",
    "output": "result",
    "key_bytes": "key_bytes",
    "stream_in": "stream_in",
    "stream_out": "stream_out",
}
_OPTIONAL_INPUTS = (*WORD_MARKS, *STREAM_LENGTHS, *(word for word, _ in SERIAL_PORTS.values()))
"""An output may have one of these names too, and is then not read."""
_USUAL_CONTROLS = {"clock": "clk", "reset": "rst"}
"""The others are named like their keys."""
_INPUT_CONTROLS = ("clock", "reset", "start", "stream_last")
_OUTPUT_CONTROLS = ("done", "stream_take")
_OUTPUT_ROLES = ("output", "stream_out", "key_take", "block_take", *_OUTPUT_CONTROLS)
_PORT_OR_PART = re.compile(r"\s*(\S+?)\s*(?:\[\s*(\d{1,9})\s*(?::\s*(\d{1,9})\s*)?\]\s*)?")
_USUAL_MESSAGE_BYTES = 16
_ADVICE = (
    "docs/hardware.md gives the core interface. For other ports, give a TOML file with a [module] "
    "that lists each of them, as docs/masked-hardware.md shows."
)


class Port(NamedTuple):
    """A port's direction, and its nets by their indices in the Verilog, lowest bit first."""

    direction: str
    nets: dict[int, int]


@dataclass(frozen=True)
class Wiring:
    """The nets of a core's ports, by what they are for.

    Attributes:
        controls: The net of each of `clock`, `reset`, `start`, `done`, `stream_last`,
            `stream_take`, `key_take` and `block_take` that the core has.
        buses: Every other port of the core interface. One that the core lacks is empty.
        random: The inputs that get fresh random bits in every clock.
        constants: The level of each input that never changes.
        outputs: Every output, whether or not it is read.
        reset_level: The level that resets the core.
        clocks: The length of an operation, for a core without `done`.
        shows_arrival: Whether a trace begins a clock sooner, as the inputs arrive.
    """

    controls: dict[str, int] = field(default_factory=dict)
    buses: dict[str, Bus] = field(default_factory=dict)
    random: list[int] = field(default_factory=list)
    constants: dict[int, int] = field(default_factory=dict)
    outputs: list[int] = field(default_factory=list)
    reset_level: int = 1
    clocks: int | None = None
    shows_arrival: bool = False

    @property
    def has_stream(self) -> bool:
        """Whether it has the ports that an authenticated cipher needs."""
        has_data = self.buses["stream_in"] and self.buses["stream_out"]
        return bool(has_data) and "stream_take" in self.controls

    @property
    def has_grains_stream(self) -> bool:
        """Whether its stream must mark its own lengths, as no port does."""
        return not self.buses["stream_bytes"]

    @property
    def is_serial(self) -> bool:
        """Whether it reads its key or its block a word at a time."""
        return any(self.buses[word] for word, _ in SERIAL_PORTS.values())

    def stand_in(self) -> Cipher:
        """The cipher `none`, with the lengths of these ports. Serial ones do not tell them."""
        key, block, result = (len(self.buses[name]) // 8 for name in ("key", "block", "result"))
        if self.has_stream:
            return no_cipher(key, _USUAL_MESSAGE_BYTES, nonce_bytes=block, tag_bytes=result)
        return no_cipher(key, block, ciphertext_bytes=result)


def result_bytes_of(cipher: Cipher) -> int:
    """The length of the value in the port `result`: the tag, or else the ciphertext."""
    return cipher.tag_bytes or cipher.output_bytes(cipher.data_bytes)


def wire_up(top: str, ports: dict[str, Port], module: Module | None) -> Wiring:
    """The wiring of the module `top`. Every one of its inputs must be accounted for, once."""
    if module is None:
        serial = [name for name, (word, _) in SERIAL_PORTS.items() if word in ports]
        for name in _REQUIRED_PORTS:
            if name not in ports and name not in serial:
                raise InputError(f"{top} lacks the port {name}. {_ADVICE}")
    described = module or Module()
    claims = _Claims(top, ports)
    values = [(signal, claims.shares_of(signal)) for signal in described.signals]
    controls = _controls(described, claims)
    port_of_role = _USUAL_PORTS | {name: name for name in _OPTIONAL_INPUTS}
    for role, name in port_of_role.items():
        if not claims.is_free(name) or any(signal.role == role for signal, _ in values):
            continue
        if role in _USUAL_PORTS or ports[name].direction == "input":
            signal = Signal(role, (name,))
            values.append((signal, claims.shares_of(signal)))
    claims.require_all_inputs()

    def of_role(role: str) -> list[Bus]:
        return [bus for signal, bus in values if signal.role == role]

    for word, take in SERIAL_PORTS.values():
        if of_role(word) and claims.is_free(take):
            controls[take] = claims.nets_of(take, take)[0]
    wiring = Wiring(
        controls=controls,
        buses={name: _joined(top, role, of_role(role)) for role, name in port_of_role.items()},
        random=[net for bus in of_role("random") for (net,) in bus],
        constants=_constants(values),
        outputs=[
            net
            for port in ports.values()
            if port.direction == "output"
            for net in port.nets.values()
        ],
        reset_level=int(described.reset_low is None),
        clocks=described.clocks,
        shows_arrival=module is not None,
    )
    _check_whole(top, wiring)
    return wiring


class _Claims:
    """Hands out each bit of a module's ports once."""

    def __init__(self, top: str, ports: dict[str, Port]) -> None:
        self._top = top
        self._ports = ports
        self._taken: dict[str, set[int]] = {name: set() for name in ports}

    def is_free(self, name: str) -> bool:
        return name in self._ports and not self._taken[name]

    def nets_of(self, text: str, role: str) -> list[int]:
        """The nets of a port, or of a part such as `x[7:4]`, lowest bit first."""
        match = _PORT_OR_PART.fullmatch(text)
        if match is None or match[1] not in self._ports:
            raise unknown(f"port of {self._top}:", text, self._ports)
        name, first, last = match.groups()
        port = self._ports[name]
        direction = "output" if role in _OUTPUT_ROLES else "input"
        if port.direction != direction:
            raise InputError(
                f"{name} is an {port.direction} of {self._top}, and {role} needs an {direction}."
            )
        indices = list(port.nets)
        if first is not None:
            low, high = sorted([int(first), int(last or first)])
            if low not in port.nets or high not in port.nets:
                raise InputError(f"{text} is not within {name}[{indices[-1]}:{indices[0]}].")
            indices = [index for index in indices if low <= index <= high]
        if self._taken[name].intersection(indices):
            raise InputError(f"The description of {self._top} has {text} twice. Drop one.")
        self._taken[name].update(indices)
        return [port.nets[index] for index in indices]

    def shares_of(self, signal: Signal) -> Bus:
        """A signal's bits, each with its shares."""
        parts = [self.nets_of(text, signal.role) for text in signal.ports]
        if len(parts) < signal.shares:
            parts = _split(parts[0], signal)
        if len({len(part) for part in parts}) > 1:
            raise InputError(
                f"The shares {', '.join(signal.ports)} differ in width. Give each value an entry "
                "of its own."
            )
        return list(zip(*parts, strict=True))

    def require_all_inputs(self) -> None:
        for name, port in self._ports.items():
            left = [index for index in port.nets if index not in self._taken[name]]
            if port.direction == "inout":
                raise InputError(f"{self._top} has the inout {name}. Split it in a wrapper.")
            if port.direction == "input" and left:
                which = name if self.is_free(name) else f"{name}[{left[0]}]"
                raise InputError(f"{self._top} has an unknown input {which}. {_ADVICE}")


def _split(nets: list[int], signal: Signal) -> list[list[int]]:
    """The shares in one port. The first is at the low end."""
    piece = signal.interleave or max(len(nets) // signal.shares, 1)
    if len(nets) % (piece * signal.shares):
        pieces = f" in pieces of {piece}" if signal.interleave else ""
        raise InputError(
            f"The {len(nets)} bits of {signal.ports[0]} do not make {signal.shares} shares{pieces}."
        )
    return [
        [net for bit, net in enumerate(nets) if bit // piece % signal.shares == share]
        for share in range(signal.shares)
    ]


def _controls(module: Module, claims: _Claims) -> dict[str, int]:
    named = {role: getattr(module, role) for role in (*_INPUT_CONTROLS, *_OUTPUT_CONTROLS)}
    named["reset"] = module.reset or module.reset_low
    controls = {}
    for role, text in sorted(named.items(), key=lambda entry: entry[1] is None):
        usual = _USUAL_CONTROLS.get(role, role)
        is_replaced = role == "done" and module.clocks is not None
        if text is None and (is_replaced or not claims.is_free(usual)):
            continue
        nets = claims.nets_of(text or usual, role)
        if text is not None and len(nets) > 1:
            raise InputError(f"{text} has {len(nets)} bits, and {role} needs one, as in {text}[0].")
        controls[role] = nets[0]
    return controls


def _joined(top: str, role: str, values: list[Bus]) -> Bus:
    """Values end to end, each in whole bytes. The first is the most significant."""
    if role in ("secret", "public", "output"):
        values = [bus + [()] * (-len(bus) % 8) for bus in values]
    elif len(values) > 1:
        raise InputError(f"The description of {top} has {role} twice. Drop one.")
    return [bit for bus in reversed(values) for bit in bus]


def _constants(values: list[tuple[Signal, Bus]]) -> dict[int, int]:
    levels = {}
    for signal, bus in values:
        if signal.role != "constant":
            continue
        if not 0 <= signal.value < 1 << len(bus):
            raise InputError(f"{signal.value} does not fit {signal.ports[0]}, of width {len(bus)}.")
        levels |= {net: signal.value >> bit & 1 for bit, (net,) in enumerate(bus)}
    return levels


def _check_whole(top: str, wiring: Wiring) -> None:
    _check_serial_ports(top, wiring)
    if not wiring.buses["key"] and not wiring.buses["key_word"]:
        raise InputError(f"{top} has no secret port, so nothing could leak. Mark one.")
    if not wiring.buses["result"]:
        raise InputError(
            f"{top} has no output port, which the controls of a test follow. Mark one."
        )
    if "done" not in wiring.controls and wiring.clocks is None:
        raise InputError(
            f"Nothing says when {top} has finished. In [module], name its done port, or give its "
            "clocks: 1 more than the registers on the way to its output."
        )
    _check_stream(top, wiring)
    for role in ("secret", "public", "output"):
        size = len(wiring.buses[_USUAL_PORTS[role]]) // 8
        if wiring.shows_arrival and size > MOST_BYTES:
            raise InputError(
                f"The {role} ports of {top} have {size:,} bytes, and the limit is {MOST_BYTES}. "
                "Test a part of the module."
            )


def _check_serial_ports(top: str, wiring: Wiring) -> None:
    for name, (word, take) in SERIAL_PORTS.items():
        if not wiring.buses[word]:
            continue
        if wiring.shows_arrival:
            raise InputError(
                f"{top} has the serial port {word}, and those do not go with a [module]. Give it "
                "the ports of docs/hardware.md, and drop the [module]."
            )
        if wiring.buses[name]:
            raise InputError(f"{top} has both {name} and {word}. Drop one.")
        if take not in wiring.controls:
            raise InputError(f"{top} has {word}, and lacks the output {take}. {_ADVICE}")


def _check_stream(top: str, wiring: Wiring) -> None:
    word_bits = len(wiring.buses["stream_in"])
    if wiring.has_stream and word_bits != len(wiring.buses["stream_out"]):
        raise InputError(
            f"The stream ports of {top} differ in width: stream_in has {word_bits} bits, and "
            f"stream_out {len(wiring.buses['stream_out'])}. {_ADVICE}"
        )
    marks = [name for name in (*WORD_MARKS, *STREAM_LENGTHS) if wiring.buses[name]]
    if not marks:
        return
    if not wiring.has_stream or wiring.has_grains_stream:
        present = {name for name, bus in wiring.buses.items() if bus} | wiring.controls.keys()
        missing = [name for name in _STREAM_PORTS if name not in present]
        raise InputError(
            f"{top} has {marks[0]}, so it needs {', '.join(_STREAM_PORTS)}. It lacks "
            f"{', '.join(missing)}. {_ADVICE}"
        )
    count_bits = (word_bits // 8).bit_length()
    if word_bits % 8 or len(wiring.buses["stream_bytes"]) < count_bits:
        raise InputError(
            f"The stream_in of {top} has {word_bits} bits. It needs whole bytes, and a "
            f"stream_bytes of {count_bits} bits or more to count them all."
        )
