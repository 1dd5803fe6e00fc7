"""Measuring one variant: in simulation and, where the bench is real, its cycles there too."""

from dataclasses import replace

from ...capture import Inputs, Setup, bench_for, campaign
from ...ciphers import Cipher
from ...firmware import Variant
from .of_core import core_cost
from .of_firmware import firmware_cost
from .record import USUAL_LENGTH, Cost


def measure_cost(variant: Variant, setup: Setup, cipher: Cipher) -> Cost:
    """A variant's size, cycles and energy, for one of its ciphers."""
    cost = core_cost(variant, cipher) if variant.hardware else firmware_cost(variant, cipher, setup)
    if bench_for(variant, setup).simulated:
        return cost
    return _with_measured_cycles(cost, variant, cipher, setup)


def _with_measured_cycles(cost: Cost, variant: Variant, cipher: Cipher, setup: Setup) -> Cost:
    """The cost, with the cycles that the bench counts in place of the simulated ones, if it can."""
    message_bytes = USUAL_LENGTH if cipher.authenticated else None
    inputs = Inputs(cipher=cipher.name, message_bytes=message_bytes)
    if not cipher.has_reference:  # its name does not tell its lengths
        inputs = replace(inputs, key_bytes=cipher.key_bytes, message_bytes=cipher.data_bytes)
    with campaign(variant, setup, inputs) as running:
        # Only an open bench knows whether its instruments are real or virtual.
        cost = replace(cost, simulated=running.meta["simulated"])
        if running.bench.cycles is None:
            return cost
        instrument = running.meta.get("scope", f"{running.bench.name} bench")
        return replace(
            cost,
            cycles=round(running.bench.cycles),
            cycles_from=f"the trigger count of the {instrument}",
        )
