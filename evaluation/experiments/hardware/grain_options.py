"""Do the Galois form and the pipelined y make Grain easier or harder to break?

Each option is put into the same core, alone and with the other. All four forms meet the same keys,
nonces and noise, so each key gives a ratio to the form with neither.
"""

from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from ....analysis.display import figures
from ....analysis.recovery.cpa import cpa
from ....capture import Setup, record
from ....common import progress
from ....firmware import VARIANTS, Variant
from ....traces import TraceSet
from ...from_code import MODEL_NAME
from ...from_code.set_attack import code_attack
from ...report.wording import marked_title
from ...strategies import HARDWARE_LIMIT
from ..result import Experiment, Settings

KEYS = 8
_TITLE = "The Galois form and the pipelined y under attack"
_FORMS = {
    "neither": (),
    "Galois": ("GRAIN_GALOIS",),
    "pipelined y": ("GRAIN_PIPELINED_Y",),
    "both": ("GRAIN_GALOIS", "GRAIN_PIPELINED_Y"),
}
_WIDTHS = (4, 16)
"""The paper cuts y into three parts at the first, and into two at the second."""
_NAMED_ATTACK = "grain-feedback"
_ATTACKS_BY_TIMING = {"zero": (_NAMED_ATTACK, MODEL_NAME), "gates": (MODEL_NAME,)}
"""With delays, the named attack takes minutes for each key."""
_BITS_RECORDED = 384
"""Loading, and the 256 after it. No attack looks further."""
_SAMPLES_PER_CLOCK = {"zero": 1, "gates": 8}
_CHECKPOINT_RATIO = 1.25
_CHECKPOINTS = 28
_CONFIDENCE = 0.95
_COLUMNS = (
    "attack",
    "delays",
    "form",
    "bits a clock",
    "keys that fell",
    "traces to disclosure",
    "95% band",
    "ratio to neither",
    "its 95% band",
)


class _Case(NamedTuple):
    attack: str
    timing: str
    width: int


class Band(NamedTuple):
    """A geometric mean over the keys, with its confidence interval by Student's t."""

    mean: float
    low: float
    high: float


def band_of(values: list[float]) -> Band:
    """That of positive values."""
    from scipy import stats

    logarithms = np.log(values)
    error = logarithms.std(ddof=1) / np.sqrt(len(values))
    reach = stats.t.ppf((1 + _CONFIDENCE) / 2, len(values) - 1) * error
    return Band(*np.exp(logarithms.mean() + np.array([0, -reach, reach])).tolist())


def run(settings: Settings) -> Experiment:
    """Attack each form under each key."""
    most = settings.count or HARDWARE_LIMIT
    needed: dict[_Case, dict[str, list[int | None]]] = {}
    cores = list(product(_ATTACKS_BY_TIMING, _WIDTHS, _FORMS))
    with progress.task("Attacking", len(cores) * KEYS, "keys") as task:
        for (timing, width, form), key_number in product(cores, range(KEYS)):
            core = form_of(width, form)
            samples = _BITS_RECORDED // width * _SAMPLES_PER_CLOCK[timing]
            seed = (settings.seed * KEYS + key_number) % 2**63
            traces = record(core, most, setup=Setup(timing=timing, samples=samples), seed=seed)
            for attack in _ATTACKS_BY_TIMING[timing]:
                by_form = needed.setdefault(_Case(attack, timing, width), {})
                by_form.setdefault(form, []).append(_traces_to_key(traces, core, attack))
            task.advance()
    needed = dict(sorted(needed.items(), key=lambda entry: entry[0].attack != _NAMED_ATTACK))
    rows = [_row(case, form, by_form, most) for case, by_form in needed.items() for form in by_form]
    draw = partial(_draw, needed=needed, most=most)
    return Experiment(_TITLE, _COLUMNS, rows, attacks={}, _draw=draw, _text_columns=3)


def form_of(width: int, form: str) -> Variant:
    """The fast core, with only these of the two options."""
    fast = VARIANTS[f"grain128aead-rtl-fast-x{width}"]
    left_out = set(_FORMS["both"]) - set(_FORMS[form])
    defines = tuple(define for define in fast.defines if define not in left_out)
    return replace(fast, name=f"x{width} with {form}", defines=defines)


def _traces_to_key(traces: TraceSet, core: Variant, attack: str) -> int | None:
    """The first checkpoint at which the attack, blind, gives a key that is verified."""
    model = code_attack(traces, core, None, order=1) if attack == MODEL_NAME else attack
    counts = len(traces) / _CHECKPOINT_RATIO ** np.arange(_CHECKPOINTS)
    for count in np.unique(np.ceil(counts).astype(np.int64)).tolist():
        if count > 1 and cpa(traces[:count], model=model, steps=1, experiments=0).verified:
            return count
    return None


def _row(
    case: _Case, form: str, by_form: dict[str, list[int | None]], most: int
) -> tuple[Any, ...]:
    counts = by_form[form]
    fallen = [count for count in counts if count]
    first_cells = (case.attack, case.timing, form, case.width, f"{len(fallen)} of {len(counts)}")
    band = band_of([count or most for count in counts])
    if len(fallen) < len(counts):
        return (*first_cells, f"more than {band.mean:,.0f}", None, None, None)
    own_cells = (round(band.mean), f"{band.low:,.0f} to {band.high:,.0f}")
    baseline = [count for count in by_form["neither"] if count]
    if form == "neither" or len(baseline) < len(counts):
        return (*first_cells, *own_cells, None, None)
    ratio = band_of([own / base for own, base in zip(fallen, baseline, strict=True)])
    return (*first_cells, *own_cells, f"{ratio.mean:.2f}", f"{ratio.low:.2f} to {ratio.high:.2f}")


def _draw(ax: Any, *, needed: dict[_Case, dict[str, list[int | None]]], most: int) -> Any:
    title = marked_title(f"Grain's options: mean and 95% band over {KEYS} keys", simulated=True)
    ax = figures.axis(ax, title, "", "traces to disclosure")
    for index, form in enumerate(_FORMS):
        style = figures.style(index) | {"linestyle": "none"}
        places = np.arange(len(needed)) + (index - (len(_FORMS) - 1) / 2) / (len(_FORMS) + 2)
        all_counts = [by_form[form] for by_form in needed.values()]
        means, lows, highs = np.transpose(
            [band_of([count or most for count in counts]) for counts in all_counts]
        )
        ax.errorbar(places, means, [means - lows, highs - means], label=form, capsize=3, **style)
        for place, counts in zip(places, all_counts, strict=True):
            if None in counts:  # its mean is only a lower bound
                ax.plot(place, most, "^", color=style["color"], fillstyle="none")
    delays = {"zero": "no delays", "gates": "delays"}
    labels = [f"{case.attack}\nx{case.width}, {delays[case.timing]}" for case in needed]
    ax.set_xticks(range(len(needed)), labels, fontsize=8)
    figures.count_axis(ax, logarithmic=True, which="y")
    figures.legend(ax, columns=len(_FORMS))
    return ax
