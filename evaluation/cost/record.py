"""One variant's figures, and the message lengths that they are measured at."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from ...ciphers import Cipher

T = TypeVar("T")

LENGTHS = (0, 16, 128, 1024)
"""In bytes. The empty message shows an authenticated cipher's overhead, the longest its rate."""
USUAL_LENGTH = 16
"""The length for a single figure: that of an AES block, so that the two kinds of cipher compare."""


@dataclass(frozen=True)
class Cost:
    """What one variant costs. A figure that does not apply to it is None.

    Throughput and energy are for one block, or for a 1,024-byte message of an authenticated cipher.
    Sizes leave out the harness, except those of a ready image.

    Attributes:
        name: The variant's name.
        cipher: The cipher that was measured.
        cycles: The cycles that encrypt one block, or a 16-byte message.
        toolchain: The compiler and its optimisation level, or the synthesis tool.
        cycles_from: What counted `cycles`: the emulator, the netlist, or an instrument.
        by_length: For each message length in bytes, the simulated cycles to encrypt and to decrypt.
            The second is None for a core, and for firmware that does not decrypt.
        key_cycles: Firmware: the cycles that set up a key.
        flash: Firmware: bytes of flash.
        ram: Firmware: `static_ram` plus `stack`, if both are known.
        static_ram: Firmware: bytes of static data. An Intel HEX file does not tell them.
        stack: Firmware: the peak of the stack under the trigger, in bytes.
        bits_per_second: The throughput at the board's clock, or at a core's fastest.
        energy_per_bit: Firmware: the sum of the modelled power, in the emulator's relative units.
        area_ge: A core: its area in gate equivalents (GE).
        published_area_ge: A core: the area that a paper gives for the same design.
        toggles_per_bit: A core: the transitions of its nets, each weighted by its load.
        bits_per_clock_per_kge: A core: its throughput for each 1,000 GE.
        traces_to_disclosure: If it was attacked and fell: the traces that `attack` needed.
        attack: If it was attacked: the name of the strongest attack.
        attack_traces: If it was attacked: the traces that were captured for that.
        simulated: False if a real instrument took the traces.
        from_code_traces_to_disclosure: The same as `traces_to_disclosure`, for `from_code_attack`.
        from_code_attack: If it was attacked: the name of the strongest attack that knows the code.
            `attack` is the strongest of the others.
        cell_library: A core: the cells whose delays and energies the next five figures have. Only
            `cost` gives those and `luts`.
        critical_path_ns: A core: its longest delay from a flip-flop or an input to a flip-flop or
            an output, which sets its fastest clock.
        critical_path_from: The name of the flip-flop or port at which that path starts.
        critical_path_to: The name of that at which it ends.
        bits_per_second_per_ge: A core: its throughput for its area.
        picojoules_per_bit: A core: its energy, with glitches and the clock, and no leakage current.
        luts: A core: its look-up tables in an Artix-7, as Yosys maps it.
    """

    name: str
    cipher: str
    cycles: int
    toolchain: str
    cycles_from: str
    by_length: dict[int, tuple[int, int | None]] = field(default_factory=dict)
    key_cycles: int | None = None
    flash: int | None = None
    ram: int | None = None
    static_ram: int | None = None
    stack: int | None = None
    bits_per_second: float | None = None
    energy_per_bit: float | None = None
    area_ge: float | None = None
    published_area_ge: float | None = None
    toggles_per_bit: float | None = None
    bits_per_clock_per_kge: float | None = None
    traces_to_disclosure: int | None = None
    attack: str | None = None
    attack_traces: int | None = None
    simulated: bool = True
    from_code_traces_to_disclosure: int | None = None
    from_code_attack: str | None = None
    cell_library: str | None = None
    critical_path_ns: float | None = None
    critical_path_from: str | None = None
    critical_path_to: str | None = None
    bits_per_second_per_ge: float | None = None
    picojoules_per_bit: float | None = None
    luts: int | None = None


class Request(NamedTuple):
    """The one thing to measure, for code that may be able to take no other.

    `Cost.cycles` is then that of this operation. A block cipher ignores `message_bytes`.
    """

    operation: str
    message_bytes: int


def lengths_for(cipher: Cipher, only: Request | None = None) -> tuple[int, ...]:
    """The message lengths to measure, the longest last. A block cipher has only its block's."""
    if not cipher.authenticated:
        return (cipher.data_bytes,)
    return LENGTHS if only is None else (only.message_bytes,)


def at_usual_length(by_length: Mapping[int, T]) -> T:
    """The entry for a 16-byte message, or else for the one length that was measured."""
    if USUAL_LENGTH in by_length:
        return by_length[USUAL_LENGTH]
    return next(iter(by_length.values()))
