"""Whether an unprotected core leaks, and the traces that give its key."""

from typing import NamedTuple

from ....analysis.attacks import shortlist
from ....analysis.leakage.verdicts import LEAK
from ....analysis.recovery.cpa_result import CpaResult
from ....capture import record
from ....firmware import VARIANTS
from ...assessment import assess
from ...from_code.cpa import cpa
from ...report.wording import disclosure_text
from ...runs import traces_to_key

COLUMNS = ("leak at", "traces to disclosure", "from code")
_MOST_TEST_TRACES = 10_000
_CHECKPOINTS = 10


class Exposure(NamedTuple):
    """One test and one run of each attack.

    Attributes:
        leak: The traces at which the test showed a leak, or else its verdict.
        named: The first attack that is written for the cipher and suits a core, if there is one.
        from_code: The attack from code.
    """

    leak: int | str
    named: CpaResult | None
    from_code: CpaResult

    @property
    def cells(self) -> tuple[int | str | None, ...]:
        """Those under `COLUMNS`."""
        named = None if self.named is None else _disclosure(self.named)
        return self.leak, named, _disclosure(self.from_code)

    @property
    def fewest_traces(self) -> int | None:
        """Those that the stronger attack needed, if either gave the key."""
        counts = [traces_to_key(each) for each in (self.named, self.from_code) if each]
        return min(filter(None, counts), default=None)


def exposure_of(core: str, count: int, seed: int) -> Exposure:
    """Test and attack a bundled core, without delays and at the default noise."""
    tested = assess(core, min(count, _MOST_TEST_TRACES), seed=seed)
    leak = tested.verdict
    if tested.verdict == LEAK:
        leak = tested.worst.traces_to_detection or tested.worst.traces
    traces = record(core, count, seed=seed)
    attacks = shortlist(VARIANTS[core].cipher(), hardware=True, operation="encrypt").quick
    named = None
    if attacks:
        named = cpa(traces, model=attacks[0].name, steps=_CHECKPOINTS, experiments=0)
    return Exposure(leak, named, cpa(traces, firmware=core, experiments=0))


def _disclosure(attack: CpaResult) -> str:
    return disclosure_text(traces_to_key(attack), attack.traces)
