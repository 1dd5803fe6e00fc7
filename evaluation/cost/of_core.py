"""What a hardware core costs, from its synthesised netlist."""

from typing import NamedTuple

import numpy as np

from ...capture.netlist.simulator import Simulator
from ...ciphers import Cipher
from ...common.arrays import Batch
from ...firmware import Variant
from ...firmware.tools.synthesis import synthesise
from .record import Cost, Request, at_usual_length, lengths_for

_RUNS = 64
"""The encryptions that are averaged. The simulator runs one in each bit of a word, all at once."""
_PUBLISHED_AREA_GE = {
    "grain128aead-rtl-x1": 2689,
    "grain128aead-rtl-x2": 2776,
    "grain128aead-rtl-x4": 3333,
    "grain128aead-rtl-x8": 4324,
    "grain128aead-rtl-x16": 6265,
    "grain128aead-rtl-x32": 10226,
    "grain128aead-rtl-x64": 16618,
}
"""From Sönnerup et al., in a 65 nm library."""


class _Encryption(NamedTuple):
    """The means over the runs at one message length."""

    clocks: int
    toggles: float


def core_cost(variant: Variant, cipher: Cipher, only: Request | None = None) -> Cost:
    """Synthesise a core, and simulate it on random inputs of each length."""
    netlist = synthesise(variant, cipher.name)
    simulator = Simulator(netlist, cipher)
    random = np.random.default_rng(0)
    encryptions = {
        length: _encrypt(simulator, _random_inputs(cipher, length, random))
        for length in lengths_for(cipher, only)
    }
    longest = max(encryptions)
    bits = 8 * longest
    return Cost(
        name=variant.name,
        cipher=cipher.name,
        cycles=at_usual_length(encryptions).clocks,
        toolchain=netlist.tool,
        cycles_from="the netlist",
        by_length={length: (run.clocks, None) for length, run in encryptions.items()},
        area_ge=netlist.area,
        published_area_ge=_PUBLISHED_AREA_GE.get(variant.name),
        toggles_per_bit=encryptions[longest].toggles / bits if bits else None,
        bits_per_clock_per_kge=1000 * bits / encryptions[longest].clocks / netlist.area,
    )


def _random_inputs(cipher: Cipher, length: int, random: np.random.Generator) -> Batch:
    widths = {
        "key": cipher.key_bytes,
        "plaintext": length,
        "nonce": cipher.nonce_bytes,
        "associated_data": 0,
    }
    return {
        name: random.integers(0, 256, (_RUNS, width), np.uint8) for name, width in widths.items()
    }


def _encrypt(simulator: Simulator, inputs: Batch) -> _Encryption:
    # A first run, which records no power, finds how many clocks the second must record.
    window = int(simulator.run(inputs, 0).clocks.max())
    run = simulator.run(inputs, window)
    return _Encryption(clocks=round(run.clocks.mean()), toggles=float(run.power.sum(axis=1).mean()))
