"""Testing a variant for leakage, over several fixed values. The traces stream, and need no file."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any, Unpack

from ..analysis.display.result import RESULT_VERSION, Result
from ..analysis.leakage.tvla_result import TvlaResult
from ..analysis.leakage.verdicts import INCONCLUSIVE, LEAK, NO_LEAK
from ..capture import (
    InputKeywords,
    Inputs,
    Setup,
    campaign,
    check_count,
    with_same_window,
)
from ..ciphers import Cipher
from ..common.errors import InputError
from ..common.files import PathLike
from ..common.spelling import option
from ..firmware import Variant
from .controls import CleanTest, Controls, DelayWatch, run_controls
from .location.locating import locate
from .location.sites import SHOWN_SITES, LeakSite, sites_table
from .streaming import streamed_test

FIXED_VALUES = 4
"""One fixed value can hide a leak: a byte of weight 4 has the mean weight of a random byte. Each
further value makes that less likely, and costs as many traces again."""
_SEED_STRIDE = 0x9E37_79B9_7F4A_7C15
"""From one fixed value's seed to the next: 2^64 over the golden ratio. With a stride of 1, the
assessments with seeds 0 and 1 would share most of their tests."""
_BEST_TO_WORST = (NO_LEAK, INCONCLUSIVE, LEAK)


@dataclass(frozen=True)
class Assessment(Result):
    """What `assess` found.

    The verdict covers the first order and the operation's timing. Higher orders are reported beside
    it, and do not change it. A test that saw no leak is inconclusive unless its controls hold.

    Attributes:
        plan: `tvla-key` or `tvla`.
        varied: The input that is fixed in one group and random in the other, such as `key`.
        tests: The t-test for each fixed value, up to the first that leaks.
        sites: The source lines that leak, the strongest first.
            They are named on the emulator, and in the lab if leakbench built the firmware.
        controls: A sentence for each control that held. Controls show that the test could have
            seen a leak, and run only if it saw none.
        not_covered: What a verdict of `no-leak-detected` says nothing about. Empty for any other.
        failed_control: Why a test that saw no leak is inconclusive, with the next step.
        judged_order: The highest order that decides the verdict. Only the gate raises it.
    """

    plan: str
    varied: str
    tests: list[TvlaResult] = field(repr=False)
    sites: list[LeakSite] = field(repr=False)
    controls: list[str] = field(default_factory=list, repr=False)
    not_covered: list[str] = field(default_factory=list, repr=False)
    failed_control: str | None = field(default=None, repr=False)
    judged_order: int = field(default=1, repr=False)

    @property
    def worst(self) -> TvlaResult:
        """The test with the worst verdict; of several, the one with the highest |t| / threshold."""
        return max(self.tests, key=lambda test: _severity(_up_to(self.judged_order, test)))

    @property
    def verdict(self) -> str:
        """`leak`, `no-leak-detected` or `inconclusive`: that of `worst`, if the controls hold."""
        if self.failed_control:
            return INCONCLUSIVE
        return _up_to(self.judged_order, self.worst).verdict

    @property
    def headline(self) -> str:
        """The verdict in words, with the number of traces behind it."""
        if self.failed_control:
            return (
                f"Inconclusive: no leak showed in {self.worst.traces:,} traces, but "
                f"{self.failed_control}"
            )
        headline = _up_to(self.judged_order, self.worst).headline
        if self.verdict == NO_LEAK and len(self.tests) > 1:
            headline += f" The same for each of {len(self.tests)} fixed values."
        return headline

    @property
    def notes(self) -> list[str]:
        """The warnings of the worst test, and a sentence on what a pass did not cover."""
        notes = list(self.worst.notes)
        if self.not_covered:
            notes.append(f"Not covered: {'; '.join(self.not_covered)}.")
        return notes

    def to_json(self) -> dict[str, Any]:
        """The JSON of the worst test, with the verdict, its controls and the leaking lines."""
        return self.worst.to_json() | {
            "format_version": RESULT_VERSION,
            "verdict": self.verdict,
            "plan": self.plan,
            "fixed_values": len(self.tests),
            "sites": [asdict(site) for site in self.sites],
            "controls": self.controls,
            "failed_control": self.failed_control,
            "not_covered": self.not_covered,
            "notes": self.notes,
        }

    def sites_table(self, count: int = SHOWN_SITES) -> str:
        """The leaking lines as a table of text.

        Args:
            count: The most lines to show.
        """
        return sites_table(self.sites, count)

    def __str__(self) -> str:
        _, _, below_headline = str(self.worst).partition("\n")
        text = f"{headline_with_groups(self)}\n{below_headline}"
        if self.sites:
            text += f"\n\n{self.sites_table()}"
        if self.controls:
            text += f"\n\n{scope_of(self)}"
        return text

    def plot(self, ax: Any = None) -> Any:
        """Plot t against the sample, for the worst test.

        Args:
            ax: The Matplotlib axis to draw on. By default a new one is made.

        Returns:
            The axis.
        """
        return self.worst.plot(ax)


def headline_with_groups(assessment: Assessment) -> str:
    """The headline, after a sentence on what the two groups differ in."""
    return f"Fixed against random {assessment.varied}. {assessment.headline}"


def scope_of(assessment: Assessment) -> str:
    """The controls that held and what was not covered, as two lists in text."""
    lists = {"Controls that held": assessment.controls, "Not covered": assessment.not_covered}
    lines = []
    for title, entries in lists.items():
        if entries:
            lines.append(f"{title}:")
            lines.extend(f"- {entry}" for entry in entries)
    return "\n".join(lines)


def _up_to(order: int, test: TvlaResult) -> TvlaResult:
    """The test without its orders above this one. Its verdict still covers timing."""
    return replace(test, orders=test.orders[:order])


def _severity(test: TvlaResult) -> tuple[int, float]:
    rank = _BEST_TO_WORST.index(test.verdict)
    return rank, max(finding.max_t / finding.threshold for finding in test.orders)


def assess(
    variant: PathLike | Variant,
    n: int = 10_000,
    *,
    setup: Setup | None = None,
    plan: str = "tvla-key",
    order: int = 1,
    fixed_values: int = FIXED_VALUES,
    seed: int = 0,
    **inputs: Unpack[InputKeywords],
) -> Assessment:
    """Test a variant for leakage, and name the source lines that leak.

    It runs Welch's t-test between a fixed and a random group, once for each of several fixed
    values, since one value can hide a leak. The traces go straight from the bench into the test, so
    no file is written and memory does not grow with `n`. It stops early at a first-order leak.

    Finding no leak counts only if two controls hold, and is inconclusive otherwise. The same test
    must see a leak with the randomness off, and the output must be computed under the trigger.
    docs/leakage-tests.md says what stands in where the randomness cannot be turned off.

    Args:
        variant: A name from `leakbench list`, the path of your own code, or a `Variant`.
        n: The traces for each fixed value, in both groups together. With fewer than 100 in a group,
            finding no leak is inconclusive.
        setup: The bench and its settings. By default it is the variant's simulator.
        plan: `tvla-key` varies the key, so whatever leaks depends on the key. `tvla` varies the
            plaintext or nonce, and so also shows where that public input leaks harmlessly.
        order: The highest order to report, from 1 to 3. Only the first decides the verdict.
        fixed_values: How many fixed values to try. One that you give, as `key` or `fixed`, is the
            first, and the others are drawn.
        seed: It fixes every input and the simulated noise.
        **inputs: `cipher`, `key`, `fixed`, `rng`, `message_bytes` and `associated_bytes`, as for
            `record`.

    Returns:
        The verdict and the test for each fixed value. A pass has its controls and what it did not
        cover, and a leak has its lines.

    Raises:
        InputError: An argument is wrong.
        BenchError: The variant does not build or computes the wrong output, or the bench failed.

    Example:
        >>> import leakbench as lb
        >>> assessment = lb.assess("speck64-96", 300)
        >>> assessment.verdict, assessment.varied
        ('leak', 'key')
        >>> assessment.sites[0].file
        'speck.c'
    """
    checked_inputs = Inputs.from_keywords(inputs, plan=plan, seed=seed)
    return assess_inputs(variant, n, setup, checked_inputs, order=order, fixed_values=fixed_values)


def _with_value_to_draw(inputs: Inputs, cipher: Cipher) -> Inputs:
    """Without the fixed value that the user gave, so that a plan draws another from its seed."""
    if inputs.plan == "tvla":
        return replace(inputs, fixed=None)
    return replace(inputs, key=None, cipher=cipher.name, key_bytes=cipher.key_bytes)


def assess_inputs(
    variant: PathLike | Variant,
    count: int,
    setup: Setup | None,
    inputs: Inputs,
    *,
    order: int = 1,
    fixed_values: int = FIXED_VALUES,
    judged_order: int = 1,
) -> Assessment:
    """`assess`, for callers that already hold their inputs as one value.

    A leak of any order up to `judged_order` decides the verdict, and ends the test early. Those
    orders are tested even if `order` is lower.
    """
    check_count(count)
    if judged_order < 1:
        raise InputError(f"{option('order')} is {judged_order}. The t-test has orders 1, 2 and 3.")
    if judged_order > 1:
        order = max(order, judged_order)
    if not inputs.plan.startswith("tvla") or fixed_values < 1:
        raise InputError(
            "An assessment needs the plan tvla or tvla-key, and at least one fixed value."
        )
    tests = []
    clean_tests = []
    sites = []
    varied = ""
    for number in range(fixed_values):
        seeded = replace(inputs, seed=(inputs.seed + number * _SEED_STRIDE) % 2**63)
        with campaign(variant, setup, seeded) as running:
            inputs = _with_value_to_draw(inputs, running.plan.cipher)
            [varied] = running.plan.varied
            delays = DelayWatch()
            test = streamed_test(running, count, order, judged_order, delays)
            tests.append(test)
            verdict = _up_to(judged_order, test).verdict
            if verdict == LEAK:
                sites, notes = locate(running, test.orders[0], test.timing)
                tests[-1] = replace(test, notes=test.notes + notes)
                break
            if verdict == NO_LEAK:
                again = with_same_window(running.variant, running.setup, running)
                clean_tests.append(
                    CleanTest(running.bench, again, seeded, count, delays.has_delays)
                )

    controls = Controls()
    if len(clean_tests) == fixed_values:
        controls = run_controls(clean_tests, judged_order)
    return Assessment(
        plan=inputs.plan,
        varied=varied,
        tests=tests,
        sites=sites,
        controls=controls.held,
        not_covered=controls.not_covered,
        failed_control=controls.failure,
        judged_order=judged_order,
    )
