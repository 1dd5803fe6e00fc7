"""Rezvani and Diehl's round-based SpoC, Spook and GIFT-COFB on an Artix-7, beside ours."""

from ...cost.record import Cost
from ..papers.beside import Figures
from ..result import Experiment, Settings
from .comparison import compared, rounded

_LABELS = ("clocks a block", "LUTs", "MHz", "pJ a bit")
PUBLISHED = {  # the energy is that of the whole FPGA at 50 MHz
    "spoc64-rtl": (111, 1344, 265, 1200),
    "spook128-rtl": (145, 7082, 141, 1430),
    "gift-cofb-rtl": (53, 2695, 172, 300),
}
_BLOCK_BYTES = {"spoc64": 8, "spook128": 32, "gift-cofb": 16}
_SHORT_MESSAGE = 128
_LONG_MESSAGE = 1024


def run(settings: Settings) -> Experiment:
    """Measure, test and attack each core."""
    title = "Three round-based cores"
    source = "Rezvani and Diehl, Artix-7"
    return compared(settings, PUBLISHED, _figures_of, title=title, source=source, labels=_LABELS)


def clocks_for_a_block(measured: Cost) -> int:
    """What each further block of the message adds."""
    further_clocks = measured.by_length[_LONG_MESSAGE][0] - measured.by_length[_SHORT_MESSAGE][0]
    return further_clocks * _BLOCK_BYTES[measured.cipher] // (_LONG_MESSAGE - _SHORT_MESSAGE)


def _figures_of(measured: Cost) -> Figures:
    period = measured.critical_path_ns
    return (
        clocks_for_a_block(measured),
        measured.luts,
        round(1000 / period) if period else None,
        rounded(measured.picojoules_per_bit, 1),
    )
