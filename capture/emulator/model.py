"""The power model's numbers. docs/simulation.md explains each term."""

from .native import Kind

# Power for each bit, in the order in which machine.c emits the terms.
WEIGHTS = {
    "register": 0.5,
    "operand_a": 0.25,
    "operand_b": 0.25,
    "bus_distance": 0.5,
    "bus_weight": 1.0,
}
CONSTANTS = {
    Kind.ALU: 12.0,
    Kind.MULTIPLY: 18.0,
    Kind.DIVIDE: 16.0,
    Kind.LOAD: 20.0,
    Kind.STORE: 22.0,
    Kind.BRANCH: 14.0,
    Kind.STALL: 8.0,
}
# Set once, so that aes8 falls as the measured ChipWhisperer sets do.
NOISE = 1.0
CODES_PER_UNIT, ZERO_CODE, ADC_BITS = 6.0, 192.0, 10
_LARGEST_CYCLE = 118


def front_end(sigma: float) -> tuple[float, float]:
    """The ADC's codes for each unit, and its code for no power. Heavy noise turns the gain down."""
    if sigma <= 4 * NOISE:
        return CODES_PER_UNIT, ZERO_CODE
    gain = 1000 / (_LARGEST_CYCLE + 14 * sigma)
    return gain, 7 * sigma * gain
