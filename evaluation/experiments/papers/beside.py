"""Our figures beside a paper's, as a table and as a plot with a panel for each figure."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

from ....analysis.display import figures
from ...report.wording import marked_title
from ..result import Experiment

_INCHES_ACROSS = 9
_MARGIN_INCHES = 1.6
_ROW_INCHES = 0.2
_NARROW_RANGE = 15
_GAP = 0.04
"""Between two panels, as a share of the width."""


Figures = Sequence[float | None]
"""None stands for one that was not measured."""


class _Panel(NamedTuple):
    """One figure for each algorithm."""

    label: str
    ours: Figures
    theirs: Figures


def beside(
    ours: Sequence[Figures],
    published: Mapping[str, Figures],
    *,
    title: str,
    source: str,
    columns: tuple[str, ...],
    labels: Sequence[str],
    ours_alone: Mapping[str, Figures] | None = None,
) -> Experiment:
    """A row has an algorithm's name, and then each of our figures followed by the paper's.

    `ours_alone` has further panels by their labels, for figures that the paper lacks.
    """
    rows = []
    for (name, there), here in zip(published.items(), ours, strict=True):
        pairs = zip(here, there, strict=True)
        rows.append((name, *chain.from_iterable(pairs)))
    panels = [
        _Panel(label, [each[place] for each in ours], [each[place] for each in published.values()])
        for place, label in enumerate(labels)
    ]
    for label, values in (ours_alone or {}).items():
        panels.append(_Panel(label, values, [None] * len(values)))
    marked = marked_title(title, simulated=True)
    draw = partial(_draw, title=marked, source=source, names=list(published), panels=panels)
    return Experiment(title, columns, rows, attacks={}, _draw=draw, _text_columns=1)


def _draw(
    ax: Any, *, title: str, source: str, names: Sequence[str], panels: Sequence[_Panel]
) -> Any:
    """Draw the panels side by side in the axis's place, and return the axis."""
    ax = figures.axis(ax, title, "", "")
    ax.figure.set_size_inches(_INCHES_ACROSS, _MARGIN_INCHES + _ROW_INCHES * len(names))
    ax.set_axis_off()
    width = (1 + _GAP) / len(panels)
    rows = range(len(names))
    for number, panel in enumerate(panels):
        small = figures.axis(
            ax.inset_axes((number * width, 0, width - _GAP, 1)), "", panel.label, ""
        )
        small.plot(panel.ours, rows, "o", color=figures.BLUE, label="here, simulated")
        small.plot(panel.theirs, rows, "s", color=figures.RED, fillstyle="none", label=source)
        small.set(xscale="log", yticks=rows, ylim=(len(names) - 0.5, -0.5))
        small.set_yticklabels(names if number == 0 else [])
        lowest, highest = small.get_xlim()
        if highest < _NARROW_RANGE * lowest:  # which may hold no power of ten
            small.xaxis.get_major_locator().set_params(subs=(1, 2, 5))
        small.xaxis.set_major_formatter(lambda value, _: f"{value:,.10g}")
        small.xaxis.set_minor_formatter("")
        small.tick_params(labelsize=8)
        if number == 0:
            figures.legend(ax, columns=2, of=small)
    return ax
