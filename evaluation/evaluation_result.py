"""The outcome of evaluating one variant."""

from dataclasses import dataclass, field
from typing import Any

from ..analysis.display.result import RESULT_VERSION, Result, origin
from ..analysis.display.tables import table
from ..analysis.leakage.tvla_result import TvlaResult
from ..analysis.leakage.verdicts import LEAK, NO_LEAK
from ..analysis.recovery.cpa_result import CpaResult
from ..capture.plans import SET_KEY
from ..ciphers import NO_CIPHER
from ..common.files import PathLike
from .assessment import Assessment, headline_with_groups, scope_of
from .cost.record import Cost
from .cost.result import Costs, cost_as_json
from .report.output import write_folder
from .report.pages import render_page
from .report.wording import disclosure_text
from .strategies import attack_name

FILES = ("report.html", "result.json")
_SHOWN_SITES = 5


@dataclass(frozen=True)
class Evaluation(Result):
    """What `evaluate` found.

    Attributes:
        variant: The variant's name.
        summary: Its description, in one line.
        attacks: Every attack that was tried, the strongest first. Empty if the cipher has none.
        cpa: The strongest attack that needs no profiling device, or None if the cipher has none.
        key_test: The leakage test of a fixed against a random key.
        input_test: The leakage test of a fixed against a random plaintext or nonce. That input is
            public, so this test has no part in the verdict. It is None for an operation that has
            no input beside its secret.
        bivariate: The test of pairs of samples, for a fixed against a random key. It is None unless
            the variant is masked or `key_test` detected no leak.
        cost: The variant's size, cycles and energy.
    """

    variant: str
    summary: str
    attacks: list[CpaResult] = field(repr=False)
    cpa: CpaResult | None = field(repr=False)
    key_test: Assessment = field(repr=False)
    input_test: Assessment | None = field(repr=False)
    bivariate: TvlaResult | None = field(repr=False)
    cost: Cost = field(repr=False)

    @property
    def traces_to_disclosure(self) -> int | None:
        """The traces that the strongest attack needed, or None if the key did not fall."""
        return self.attacks[0].traces_to_disclosure if self.attacks else None

    @property
    def verdict(self) -> str:
        """`leak` if the key fell to any attack, and otherwise the verdict of `key_test`."""
        return LEAK if self.traces_to_disclosure else self.key_test.verdict

    @property
    def source(self) -> dict[str, Any]:
        """How the traces were made: the build, the bench, its settings and the seed."""
        return self.cpa.source if self.cpa else self.key_test.worst.source

    @property
    def headline(self) -> str:
        """How the attacks went: without profiling, and with it if that was stronger."""
        if self.source.get("cipher") == NO_CIPHER:
            return (
                "No attack applies, as no cipher was named. It was only tested for leakage, and "
                "its outputs were not checked against a reference."
            )
        if self.key_test.operation == SET_KEY:
            return "No attack applies to setting the key, so that was only tested for leakage."
        if self.cpa is None:
            return "There is no attack on this cipher, so it was only tested for leakage."
        text = self.cpa.headline.removesuffix(".")
        if self.cpa.traces_to_disclosure:
            text += f" by {self.cpa.method}"
        strongest = self.attacks[0]
        if strongest is not self.cpa and strongest.traces_to_disclosure:
            text += f", and with {strongest.traces_to_disclosure:,} by {strongest.method}"
        return text + "."

    def to_json(self) -> dict[str, Any]:
        """The verdict, the attacks, the tests and the cost, as plain values."""
        attacks = [{"name": attack_name(attack)} | attack.to_json() for attack in self.attacks]
        return {
            "format_version": RESULT_VERSION,
            "variant": self.variant,
            "verdict": self.verdict,
            "traces_to_disclosure": self.traces_to_disclosure,
            "source": self.source,
            "key": self.cpa.key if self.cpa else None,
            "verified": self.cpa.verified if self.cpa else None,
            "cpa": self.cpa.to_json() if self.cpa else None,
            "attacks": attacks,
            "tvla": self.input_test.to_json() if self.input_test else None,
            "tvla_key": self.key_test.to_json(),
            "bivariate": self.bivariate.to_json() if self.bivariate else None,
            "cost": cost_as_json(self.cost),
            "notes": self.key_test.notes,
        }

    def __str__(self) -> str:
        blocks = [f"{origin(self.source)}: {self.verdict}. {self.headline}"]
        if self.cpa:
            titles = ("attack", "key bytes", "traces to disclosure")
            blocks.append(str(self.cpa))
            blocks.append(table(titles, self._attack_rows(), left=1))
        tests = [headline_with_groups(test) for test in (self.key_test, self.input_test) if test]
        if self.bivariate:
            tests.append(self.bivariate.headline)
        blocks.append("\n".join(tests))
        if self.verdict == NO_LEAK:
            blocks.append(scope_of(self.key_test))
        if self.key_test.sites:
            blocks.append(self.key_test.sites_table(_SHOWN_SITES))
        return "\n\n".join(blocks)

    def plot(self, ax: Any = None) -> Any:
        """Plot the curve of `cpa`, or the t-values of `key_test` if there was no attack.

        Args:
            ax: The Matplotlib axis to draw on. By default a new one is made.

        Returns:
            The axis.
        """
        if self.cpa:
            return self.cpa.plot(ax)
        return self.key_test.plot(ax)

    def save(self, folder: PathLike, *, force: bool = False) -> None:
        """Write `report.html`, which needs no other file, and `result.json`.

        Args:
            folder: Where to write them. It is made if need be.
            force: Replace files of these names.
        """
        report = render_page(
            "evaluation.html",
            evaluation=self,
            key_headline=headline_with_groups(self.key_test),
            attack_rows=self._attack_rows(),
            costs=Costs([self.cost]),
        )
        write_folder(folder, FILES, (report, self.to_json()), force)

    def _attack_rows(self) -> list[tuple[str, str, str]]:
        """Each attack's name, its right key bytes, and its traces to disclosure."""
        rows = []
        for attack in self.attacks:
            key_bytes = f"{attack.key_bytes}/{attack.key_length}"
            needed = disclosure_text(attack.traces_to_disclosure, attack.traces)
            rows.append((attack_name(attack), key_bytes, needed))
        return rows
