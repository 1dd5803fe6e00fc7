"""The outcome of evaluating one variant."""

from dataclasses import dataclass, field
from typing import Any

from ..analysis.display import frames
from ..analysis.display.result import RESULT_VERSION, Result, origin
from ..analysis.leakage.tvla_result import TvlaResult
from ..analysis.leakage.verdicts import LEAK, NO_LEAK
from ..analysis.recovery.cpa_result import CpaResult
from ..capture.plans import SET_KEY
from ..ciphers import NO_CIPHER
from ..common.files import PathLike
from .assessment import Assessment, headline_with_groups, scope_of
from .attempts import attack_rows, attack_table, attacks_as_json
from .cost.record import Cost
from .cost.result import Costs, cost_as_json
from .report.heading import Heading
from .report.output import write_folder
from .report.pages import render_page
from .runs import traces_to_key

FILES = ("report.html", "result.json")
_ATTACK_TITLES = ("name", "traces", "key_bytes", "traces_to_disclosure", "key", "verified")
_SHOWN_SITES = 5


@dataclass(frozen=True)
class Evaluation(Result):
    """What `evaluate` found. Its tables are `attacks`, those of `key_test`, and `cost`.

    Attributes:
        variant: The variant's name.
        summary: Its description, in one line.
        attacks: The attacks that do not know the code, the strongest first. Empty if the cipher has
            none.
        cpa: The strongest of them that needs no profiling device, or None if there are none.
        key_test: The leakage test of a fixed against a random key.
        input_test: The leakage test of a fixed against a random plaintext or nonce. That input is
            public, so this test has no part in the verdict. It is None for an operation that has
            no input beside its secret.
        bivariate: The test of pairs of samples, for a fixed against a random key. It is None unless
            the variant is masked or `key_test` detected no leak.
        cost: The variant's size, cycles and energy.
        from_code: The attacks that know the code, one for each order that was tried, the strongest
            first.
        attack_notes: On attacks that were left out.
    """

    variant: str
    summary: str
    attacks: list[CpaResult] = field(repr=False)
    cpa: CpaResult | None = field(repr=False)
    key_test: Assessment = field(repr=False)
    input_test: Assessment | None = field(repr=False)
    bivariate: TvlaResult | None = field(repr=False)
    cost: Cost = field(repr=False)
    from_code: list[CpaResult] = field(default_factory=list, repr=False)
    attack_notes: list[str] = field(default_factory=list, repr=False)

    @property
    def traces_to_disclosure(self) -> int | None:
        """The traces that the strongest of `attacks` needed, or None if the key did not fall."""
        return self.attacks[0].traces_to_disclosure if self.attacks else None

    @property
    def verdict(self) -> str:
        """`leak` if the key fell to any attack, and otherwise the verdict of `key_test`."""
        has_fallen = self.traces_to_disclosure or any(map(traces_to_key, self.from_code))
        return LEAK if has_fallen else self.key_test.verdict

    @property
    def source(self) -> dict[str, Any]:
        """How the traces were made: the build, the bench, its settings and the seed."""
        return self.cpa.source if self.cpa else self.key_test.worst.source

    @property
    def key_attack(self) -> CpaResult | None:
        """The attack whose key is reported: the first to verify one, or else `cpa`."""
        every_attack = [self.cpa, *self.attacks, *self.from_code]
        return next((each for each in every_attack if each and each.verified), self.cpa)

    @property
    def headline(self) -> str:
        """How the attacks went: without profiling, with it if that was stronger, and from code."""
        if not self.from_code:
            return self._headline_without_code
        strongest = self.from_code[0]
        outcome = f"did not recover the key in {strongest.traces:,} traces"
        if needed := traces_to_key(strongest):
            outcome = f"recovers the key with {needed:,} traces"
        if strongest.method.startswith("second-order"):
            outcome += ", at the second order"
        text = f"An attack that knows the code {outcome}."
        if self.source.get("cipher") == NO_CIPHER:
            return f"{text} It has no reference cipher, so its outputs were not checked."
        return f"{self._headline_without_code} {text}" if self.cpa else text

    @property
    def _headline_without_code(self) -> str:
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
        return {
            "format_version": RESULT_VERSION,
            "variant": self.variant,
            "verdict": self.verdict,
            "traces_to_disclosure": self.traces_to_disclosure,
            "source": self.source,
            "key": self.key_attack.key if self.key_attack else None,
            "verified": self.key_attack.verified if self.key_attack else None,
            "cpa": self.cpa.to_json() if self.cpa else None,
            "attacks": attacks_as_json(self.attacks),
            "from_code": attacks_as_json(self.from_code),
            "tvla": self.input_test.to_json() if self.input_test else None,
            "tvla_key": self.key_test.to_json(),
            "bivariate": self.bivariate.to_json() if self.bivariate else None,
            "cost": cost_as_json(self.cost),
            "notes": self.key_test.notes + self.attack_notes,
        }

    def _tables(self) -> frames.Tables:
        attacks = attacks_as_json(self.attacks + self.from_code)
        return {
            "attacks": lambda: frames.from_records(attacks, _ATTACK_TITLES),
            **self.key_test._tables(),
            "cost": Costs([self.cost])._tables()["variants"],
        }

    def __str__(self) -> str:
        blocks = [f"{origin(self.source)}: {self.verdict}. {self.headline}"]
        if self.cpa:
            blocks.append(str(self.cpa))
            blocks.append(attack_table("attack", self.attacks))
        if self.from_code:
            blocks.append(attack_table("attack that knows the code", self.from_code))
            if self.key_attack is self.from_code[0]:
                blocks.append(f"key: {self.from_code[0].key} (verified)")
        code_notes = self.from_code[0].notes if self.from_code else []
        if notes := code_notes + self.attack_notes:
            blocks.append("\n".join(f"Note: {note}" for note in notes))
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
        """Plot the curve of `cpa` or else of `from_code`; without an attack, the t of `key_test`.

        Args:
            ax: The Matplotlib axis to draw on. By default a new one is made.

        Returns:
            The axis.
        """
        if self.cpa:
            return self.cpa.plot(ax)
        if self.from_code:
            return self.from_code[0].plot(ax)
        return self.key_test.plot(ax)

    def save(
        self,
        folder: PathLike,
        *,
        force: bool = False,
        title: str | None = None,
        author: str | None = None,
        device: str | None = None,
    ) -> None:
        """Write `report.html`, which needs no other file, and `result.json`.

        Args:
            folder: Where to write them. It is made if need be.
            force: Replace files of these names.
            title: The report's title, in place of the usual one.
            author: Who is responsible for the report.
            device: What the report is about, such as a board.
        """
        report = render_page(
            "evaluation.html",
            Heading(title, author, device),
            evaluation=self,
            key_headline=headline_with_groups(self.key_test),
            attack_rows=attack_rows,
            costs=Costs([self.cost]),
        )
        write_folder(folder, FILES, (report, self.to_json()), force)
