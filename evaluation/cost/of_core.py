"""What a hardware core costs, from its synthesised netlist."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...capture.netlist.paths import critical_path
from ...capture.netlist.power import library_of
from ...capture.netlist.schedule import Schedule
from ...capture.netlist.simulator import Simulator
from ...capture.netlist.timed import TimedNetlist
from ...capture.plans import SEED_BYTES
from ...ciphers import Cipher
from ...common.arrays import Batch
from ...common.errors import InputError
from ...common.files import PathLike
from ...firmware import Variant, is_bundled
from ...firmware.tools.cores.luts import count_luts
from ...firmware.tools.cores.places import NetPlaces
from ...firmware.tools.synthesis import synthesise
from ...firmware.tools.toolchain import ToolFailed
from .published import GRAIN_CORES
from .record import Cost, Request, at_usual_length, lengths_for

_RUNS = 64
"""The encryptions that are averaged. The simulator runs one in each bit of a word, all at once."""


class _Encryption(NamedTuple):
    """The means over the runs at one message length, of the clocks and of the summed power."""

    clocks: int
    power: float


def core_cost(variant: Variant, cipher: Cipher, only: Request | None = None) -> Cost:
    """Synthesise a core, and simulate it on random inputs of each length that its ports count."""
    netlist = synthesise(variant, cipher.name)
    if netlist.area == 0:
        raise InputError(f"{variant.name} is only wires, so it has no cost. Check its outputs.")
    simulator = Simulator(netlist, cipher)
    random = np.random.default_rng(0)
    lengths = lengths_for(cipher, only)
    if only is None and (length_bits := len(netlist.wiring.buses["message_bytes"])):
        lengths = [length for length in lengths if length.bit_length() <= length_bits] or lengths
    encryptions = {
        length: _encrypt(simulator, _random_inputs(variant, cipher, length, random))
        for length in lengths
    }
    longest = max(encryptions)
    bits = 8 * longest
    published = GRAIN_CORES.get(variant.name) if is_bundled(variant) else None
    return Cost(
        name=variant.name,
        cipher=cipher.name,
        cycles=at_usual_length(encryptions).clocks,
        toolchain=netlist.tool,
        cycles_from="the netlist",
        by_length={length: (run.clocks, None) for length, run in encryptions.items()},
        area_ge=netlist.area,
        published_area_ge=published.area if published else None,
        toggles_per_bit=encryptions[longest].power / bits if bits else None,
        bits_per_clock_per_kge=1000 * bits / encryptions[longest].clocks / netlist.area,
    )


def with_physical_figures(
    cost: Cost, variant: Variant, cipher: Cipher, liberty: PathLike | None
) -> tuple[Cost, list[str]]:
    """A core's cost with its speed and energy in a library's cells, and its LUTs. It is slow.

    Also returns a note on each figure that could not be had. The others stand without it.
    """
    netlist = synthesise(variant, cipher.name)
    library = library_of(liberty)
    timed = TimedNetlist(netlist, library, "all")
    path = critical_path(netlist, timed)
    places = NetPlaces(netlist)
    longest = max(cost.by_length)
    bits = 8 * longest
    clocks, _ = cost.by_length[longest]
    bits_per_second = bits / clocks / path.nanoseconds * 1e9

    notes = []
    if longest < max(lengths_for(cipher)):
        notes.append(
            f"The figures of {variant.name} for a bit or a second are for {longest:,} bytes, as "
            "its port message_bytes counts no longer message. Do not compare them with others'."
        )
    picojoules = None
    luts = None
    try:
        simulator = Simulator(netlist, cipher, "all", Schedule(timed, samples=1))
        inputs = _random_inputs(variant, cipher, longest, np.random.default_rng(0))
        picojoules = timed.unit * _encrypt(simulator, inputs).power
    except InputError as error:
        notes.append(f"The energy of {variant.name} is unknown. {error}")
    try:
        luts = count_luts(netlist)
    except ToolFailed as error:
        notes.append(f"The LUTs of {variant.name} are unknown. {error}")
    measured = replace(
        cost,
        cell_library=library.name,
        critical_path_ns=path.nanoseconds,
        critical_path_from=places.of(path.start).name,
        critical_path_to=places.of(path.end).name,
        bits_per_second=bits_per_second,
        bits_per_second_per_ge=bits_per_second / netlist.area,
        picojoules_per_bit=picojoules / bits if picojoules and bits else None,
        luts=luts,
    )
    return measured, notes


def _random_inputs(
    variant: Variant, cipher: Cipher, length: int, random: np.random.Generator
) -> Batch:
    widths = {
        "key": cipher.key_bytes,
        "plaintext": length,
        "nonce": cipher.nonce_bytes,
        "associated_data": 0,
    }
    if variant.randomised:  # without masks, every share but one would stand still
        widths["masks"] = SEED_BYTES
    return {
        name: random.integers(0, 256, (_RUNS, width), np.uint8) for name, width in widths.items()
    }


def _encrypt(simulator: Simulator, inputs: Batch) -> _Encryption:
    # A first run, which records no power, finds how many clocks the second must record.
    window = int(simulator.run(inputs, 0).clocks.max())
    run = simulator.run(inputs, window)
    return _Encryption(clocks=round(run.clocks.mean()), power=float(run.power.sum(axis=1).mean()))
