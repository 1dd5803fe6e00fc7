"""The table `[module]` of a description: what each port of a core is for.

docs/masked-hardware.md explains the keys.
"""

from dataclasses import dataclass, field, replace
from typing import Any

from ....common.errors import InputError
from ....common.settings import Texts, as_list, parse

MOST_CLOCKS = 100_000
"""Clocks that a core may spend on one operation before it counts as hung."""
SHARED_ROLES = ("secret", "public", "output", "stream_out")
WORD_MARKS = ("stream_bytes", "stream_end", "stream_is_message")
"""The ports that describe each word of the stream."""
STREAM_LENGTHS = ("associated_bytes", "message_bytes")
ROLES = (
    *SHARED_ROLES,
    "random",
    "constant",
    "key_bytes",
    "stream_in",
    *WORD_MARKS,
    *STREAM_LENGTHS,
)
_MOST_SHARES = 16


@dataclass(frozen=True)
class Signal:
    """One value that goes into a core or comes out of it.

    Attributes:
        role: One of `ROLES`.
        ports: Names such as `x` or `x[7:4]`: one for each share, or one that holds them all.
        shares: In how many Boolean shares it comes.
        interleave: If given, the shares in one port take turns in pieces of so many bits.
        value: The number that a constant has.
    """

    role: str
    ports: tuple[str, ...]
    shares: int = 1
    interleave: int | None = None
    value: int = 0


@dataclass(frozen=True)
class _Controls:
    clock: str | None = None
    reset: str | None = None
    reset_low: str | None = None
    start: str | None = None
    done: str | None = None
    clocks: int | None = None
    stream_last: str | None = None
    stream_take: str | None = None


@dataclass(frozen=True)
class Module(_Controls):
    """A core's ports. Any that it does not name keep their meaning in the core interface."""

    signals: tuple[Signal, ...] = ()

    @property
    def is_masked(self) -> bool:
        """Whether it takes shares or fresh randomness."""
        return any(signal.shares > 1 or signal.role == "random" for signal in self.signals)


@dataclass(frozen=True)
class _ModuleKeys(_Controls):
    ports: list[dict[str, Any]] = field(default_factory=list)


@dataclass(frozen=True)
class _SignalKeys:
    secret: Texts | None = None
    public: Texts | None = None
    output: Texts | None = None
    stream_out: Texts | None = None
    random: Texts | None = None
    constant: Texts | None = None
    key_bytes: Texts | None = None
    stream_in: Texts | None = None
    stream_bytes: Texts | None = None
    stream_end: Texts | None = None
    stream_is_message: Texts | None = None
    associated_bytes: Texts | None = None
    message_bytes: Texts | None = None
    shares: int | None = None
    interleave: int | None = None
    value: int | None = None


def read_module(table: dict[str, Any], where: str) -> Module:
    """The module that a description's table gives, checked as far as can be without its Verilog."""
    keys = parse(table, _ModuleKeys, where)
    for first, second in (("reset", "reset_low"), ("done", "clocks")):
        if first in table and second in table:
            raise InputError(f"{where} has both {first} and {second}. Drop one.")
    if keys.clocks is not None and not 1 <= keys.clocks <= MOST_CLOCKS:
        raise InputError(f"In {where}, clocks must be 1 to {MOST_CLOCKS:,}.")
    signals = []
    for number, entry in enumerate(keys.ports, 1):
        signals += _read_signals(entry, f"entry {number} of the ports in {where}")
    controls = {name: value for name, value in vars(keys).items() if name != "ports"}
    return Module(**controls, signals=tuple(signals))


def _read_signals(table: dict[str, Any], where: str) -> list[Signal]:
    """A list of ports is one value's shares, unless the role has none."""
    keys = parse(table, _SignalKeys, where)
    roles = [role for role in ROLES if role in table]
    if len(roles) != 1:
        raise InputError(
            f'Give {where} exactly one of {", ".join(ROLES)}, as in {{secret = ["x0", "x1"]}} for '
            "a value in two shares."
        )
    [role] = roles
    ports = as_list(getattr(keys, role))
    if fault := _fault_of(keys, role, ports):
        raise InputError(f"In {where}, {fault}.")
    signal = Signal(role, tuple(ports), interleave=keys.interleave, value=keys.value or 0)
    if role in SHARED_ROLES:
        return [replace(signal, shares=keys.shares or len(ports))]
    return [replace(signal, ports=(port,)) for port in ports]


def _fault_of(keys: _SignalKeys, role: str, ports: list[str]) -> str | None:
    if (role == "constant") != (keys.value is not None):
        return 'constant and value go together, as in {constant = "enable", value = 1}'
    if role not in SHARED_ROLES:
        has_layout = keys.shares is not None or keys.interleave is not None
        return f"{role} has no shares. Give its port alone" if has_layout else None
    shares = len(ports) if keys.shares is None else keys.shares
    if not 1 <= shares <= _MOST_SHARES:
        return f"shares must be 1 to {_MOST_SHARES}"
    if len(ports) not in (1, shares):
        return (
            f"there are {len(ports)} ports for {shares} shares. Give one for each, or one for all"
        )
    if keys.interleave is not None and (len(ports) == shares or keys.interleave < 1):
        return "interleave is a number of bits, for several shares in one port"
    return None
