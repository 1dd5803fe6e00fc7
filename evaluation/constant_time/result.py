"""What the constant-time check found, as a value, as text and as JSON."""

import itertools
import textwrap
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from ...analysis.display.result import RESULT_VERSION
from ...analysis.leakage.verdicts import INCONCLUSIVE

CONSTANT_TIME = "constant-time"
NOT_CONSTANT_TIME = "not-constant-time"

_SHOWN_FINDINGS = 6
"""Of each sort. The look-ups of a table cipher may fill dozens of lines."""
_LINE_WIDTH = 100
_SUBJECTS = {"branch": "a branch", "address": "an address", "cycles": "an instruction's cycles"}


@dataclass(frozen=True)
class Finding:
    """A source line at which a secret decides something that takes time.

    Attributes:
        kind: What it decides: a `branch`, an `address`, or an instruction's `cycles`.
        function: The function that holds it.
        file: The source file, or None without debug information.
        line: The line in that file; 0 without a file.
        instruction: The first such instruction of the line, as assembly.
        address: Where that is.
        masked: Whether the target's randomness went into the deciding value every time. That does
            not show that the masking is sound.
        called_from: The function and line that called `function`, if they are known.
        fix: The usual remedy.
    """

    kind: str
    function: str
    file: str | None
    line: int
    instruction: str
    address: int
    masked: bool
    called_from: str | None
    fix: str

    @property
    def place(self) -> str:
        """The function, with the file's name and the line if they are known."""
        if self.file is not None:
            return f"{self.function} ({Path(self.file).name}:{self.line})"
        address = f"{self.address:#010x}"
        if self.function == address:  # the image has no symbols
            return f"the code at {address}"
        return f"{self.function} (at {address})"

    def __str__(self) -> str:
        caller = f", called from {self.called_from}" if self.called_from else ""
        return f"{self.place}: `{self.instruction}`{caller}"


@dataclass(frozen=True)
class ConstantTime:
    """Whether a secret decides any branch, address or count of cycles under the trigger.

    Attributes:
        findings: The source lines at which one does.
        secret: What was taken for the secret, such as `the key`.
        inputs: For how many inputs it was followed.
        instructions: The most instructions that were checked for one input.
        instructions_aside: Likewise those under the trigger that were set aside.
        not_covered: What a verdict of `constant-time` says nothing about. Empty for any other.
        obstacle: Why the check could not be completed, with the next step.
        verdict_branches: The places that act on whether a tag was right, and on nothing else.
            That is public, so they are no findings.
    """

    findings: list[Finding] = field(repr=False)
    secret: str
    inputs: int
    instructions: int
    instructions_aside: int = field(default=0, repr=False)
    not_covered: list[str] = field(default_factory=list, repr=False)
    obstacle: str | None = field(default=None, repr=False)
    verdict_branches: list[str] = field(default_factory=list, repr=False)

    @property
    def verdict(self) -> str:
        """`constant-time`, `not-constant-time` or `inconclusive`."""
        if self.findings:
            return NOT_CONSTANT_TIME
        return INCONCLUSIVE if self.obstacle else CONSTANT_TIME

    @property
    def headline(self) -> str:
        """The verdict in words."""
        if self.findings:
            first = self.findings[0]
            secret = f"{self.secret}, masked," if first.masked else self.secret
            others = len(self.findings) - 1
            more = f", and more at {_counted(others, 'other place')}" if others else ""
            return (
                f"Not constant time: {secret} decides {_SUBJECTS[first.kind]} in "
                f"{first.place}{more}."
            )
        if self.obstacle:
            return f"Constant time is inconclusive: {self.obstacle}"
        return (
            f"Constant time: {self.secret} decides no branch, address or count of cycles in "
            f"{_counted(self.instructions, 'instruction')}, followed in the emulator for "
            f"{_counted(self.inputs, 'input')}."
        )

    @property
    def notes(self) -> list[str]:
        """A sentence on the branches that were let pass, and one on what a pass did not cover."""
        notes = []
        if self.verdict_branches:
            places = ", ".join(self.verdict_branches)
            notes.append(
                f"In {places}, only the public verdict on the tag decided, for all inputs tried."
            )
        if self.not_covered:
            notes.append(f"Not covered: {'; '.join(self.not_covered)}.")
        return notes

    def to_json(self) -> dict[str, Any]:
        """The result as plain values."""
        return {
            "format_version": RESULT_VERSION,
            "verdict": self.verdict,
            "headline": self.headline,
            **asdict(self),
            "notes": self.notes,
        }

    def __str__(self) -> str:
        lines = [self.headline]
        for (kind, masked, fix), group in itertools.groupby(self.findings, key=_sort_of):
            alike = list(group)
            secret = "A masked secret" if masked else "A secret"
            lines += ["", f"{secret} decides {_SUBJECTS[kind]}:"]
            lines += [f"  {finding}" for finding in alike[:_SHOWN_FINDINGS]]
            if len(alike) > _SHOWN_FINDINGS:
                lines.append(f"  and at {_counted(len(alike) - _SHOWN_FINDINGS, 'more line')}")
            lines += textwrap.wrap(f"  Usual fix: {fix}", _LINE_WIDTH, subsequent_indent="  ")
        return "\n".join(lines + self.notes)


def _sort_of(finding: Finding) -> tuple[str, bool, str]:
    """Findings of one sort are shown together."""
    return finding.kind, finding.masked, finding.fix


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"
