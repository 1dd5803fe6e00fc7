"""A paper's cores beside ours: the table and the plot that both papers share."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from ....common import progress
from ...cost.costs import cost
from ...cost.record import Cost
from ...strategies import HARDWARE_LIMIT
from ..papers.beside import Figures, beside
from ..result import Experiment, Settings
from . import exposure


def compared(
    settings: Settings,
    published: Mapping[str, Figures],
    figures_of: Callable[[Cost], Figures],
    *,
    title: str,
    source: str,
    labels: Sequence[str],
) -> Experiment:
    """A row has each of our figures followed by the paper's, the critical path, and the attacks."""
    costs = cost(*published).variants
    exposures = []
    with progress.task("Testing and attacking", len(published), "cores") as task:
        for core in published:
            task.note = core
            count = settings.count or HARDWARE_LIMIT
            exposures.append(exposure.exposure_of(core, count, settings.seed))
            task.advance()
    paired = beside(
        [figures_of(each) for each in costs],
        published,
        title=title,
        source=source,
        columns=("core", *(text for label in labels for text in (label, f"published {label}"))),
        labels=labels,
        ours_alone={"traces to disclosure": [each.fewest_traces for each in exposures]},
    )
    rows = [
        (*row, measured.critical_path_from, measured.critical_path_to, *exposed.cells)
        for row, measured, exposed in zip(paired.rows, costs, exposures, strict=True)
    ]
    return replace(
        paired,
        columns=(*paired.columns, "path from", "path to", *exposure.COLUMNS),
        rows=rows,
        attacks={core: each.from_code for core, each in zip(published, exposures, strict=True)},
    )


def rounded(value: float | None, digits: int) -> float | None:
    """For a table."""
    return None if value is None else round(value, digits)
