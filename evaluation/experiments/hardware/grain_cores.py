"""Sönnerup et al.'s plain, fast and small Grain cores, beside ours."""

from ...cost.published import GRAIN_CORES
from ...cost.record import Cost
from ..papers.beside import Figures
from ..result import Experiment, Settings
from .comparison import compared, rounded

_LABELS = ("GE", "ns", "pJ a bit")


def run(settings: Settings) -> Experiment:
    """Measure, test and attack each core."""
    published = {
        core: (theirs.area, theirs.period, round(theirs.picojoules_per_bit, 3))
        for core, theirs in GRAIN_CORES.items()
    }
    title = "Grain-128AEAD in hardware"
    source = "Sönnerup et al., 65 nm"
    return compared(settings, published, _figures_of, title=title, source=source, labels=_LABELS)


def _figures_of(measured: Cost) -> Figures:
    return (
        round(measured.area_ge or 0),
        rounded(measured.critical_path_ns, 2),
        rounded(measured.picojoules_per_bit, 1),
    )
