"""What `info` says of a set: what was understood, and what would spoil an analysis."""

import html
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from ..ciphers import CIPHERS
from ..common import progress
from ..common.arrays import Array, Batch
from ..common.errors import InputError
from .loading import Source, as_set
from .quality import Quality
from .store import row_checksums
from .traceset import TraceSet

_LOOK_BYTES, _LOOK_TRACES = 32 << 20, 2000


@dataclass(frozen=True)
class Summary:
    """`consistent`: whether key, input and output agree, if the set has them. `examined`: how many
    traces, from the first, the checks of the samples looked at."""

    name: str
    traces: int
    samples: int
    dtype: str
    fields: dict[str, int]
    meta: dict[str, Any]
    quality: Quality
    cipher: str | None
    consistent: bool | None
    checksums_verified: bool
    examined: int
    warnings: list[str]

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        facts = {
            "traces": f"{self.traces:,} x {self.samples:,} samples, {self.dtype}",
            "fields": ", ".join(f"{name} ({size} B)" for name, size in self.fields.items())
            or "none",
            **{name: value for name, value in self.meta.items() if value or name != "over_range"},
        }
        if self.consistent:
            facts["check"] = f"key, input and output agree under {self.cipher}"
        if self.checksums_verified:
            facts["checksums"] = "every row is intact"
        lines = [self.name, *(f"  {name:<18} {value}" for name, value in facts.items())]
        return "\n".join(lines + [f"Warning: {warning}" for warning in self.warnings])

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(str(self))}</pre>"


def info(source: Source, *, verify: bool = False) -> Summary:
    """Describe a set and check its first traces. `verify` also checks every row's checksum."""
    traces = as_set(source)
    if verify:
        _verify(traces)
    head = traces.read(0, int(np.clip(_LOOK_BYTES // (8 * traces.samples), 1, _LOOK_TRACES)))
    quality = Quality.of_set(traces)
    cipher, consistent, warnings = _check_cipher(traces, head)
    warnings += quality.warnings()
    if over := traces.meta.get("over_range"):
        warnings.append(f"{over:,} over-range samples were clipped. Widen the scope's range.")
    warnings += _check_samples(head["traces"], "flags" in traces or bool(over))
    return Summary(
        traces.name, len(traces), traces.samples, traces.dtype.name,
        {name: head[name][:1].nbytes for name in traces.fields}, traces.meta, quality, cipher,
        consistent, verify, len(head["traces"]), warnings,
    )  # fmt: skip


def _verify(traces: TraceSet) -> None:
    if traces.checksums is None:
        raise InputError(f"{traces.name} has no checksums: only a whole leakbench store does.")
    count, first = 0, None
    with progress.task(f"Verifying {traces.name}", len(traces)) as task:
        for start, stop in traces.spans():
            wrong = row_checksums(traces.read(start, stop)) != traces.checksums[start:stop]
            count += int(wrong.sum())
            first = start + int(wrong.argmax()) if first is None and count else first
            task.advance(stop - start)
    if count:
        raise InputError(
            f"{traces.name} is damaged: {count:,} rows fail their checksum, from row {first:,} on. "
            f"Restore it from a copy, or use the rows before with --first {first}."
        )


def _check_cipher(traces: TraceSet, head: Batch) -> tuple[str | None, bool | None, list[str]]:
    named = traces.meta.get("cipher")
    head = {name: rows[:256] for name, rows in head.items()}
    fitting = [
        cipher
        for cipher in CIPHERS.values()
        if named in (None, cipher.name)
        and "key" in head
        and head["key"].shape[1] == cipher.key_bytes
        and cipher.can_check(head)
    ]
    if not fitting:
        return named, None, []
    agree = {cipher.name: cipher.check(head["key"], head) for cipher in fitting}
    best = max(agree, key=lambda name: agree[name].sum())
    if agree[best].all():
        return best, True, []
    warning = (
        f"Key, input and output disagree under {best} in {(~agree[best]).sum():,} of the first "
        f"{len(agree[best]):,} traces. Check their order, their byte order and the cipher."
    )
    return named, False, [warning]


def _check_samples(raw: Array, clipping_known: bool) -> list[str]:
    count, warnings = len(raw), []
    among = f"the first {count:,} traces"
    if bad := int((~np.isfinite(raw)).sum()):
        return [f"{bad:,} samples in {among} are NaN or infinite, so analysis will refuse them."]
    if not clipping_known and raw.min() < raw.max():
        for name, rail in (("highest", raw.max()), ("lowest", raw.min())):
            # A tail thins out, so more samples at the last value than at the next one is a rail.
            rest = raw[raw != rail]
            hits = raw.size - rest.size
            if hits > 3 * (rest == (rest.max() if name == "highest" else rest.min())).sum() + 10:
                warnings.append(
                    f"{hits:,} samples in {among} sit at the {name} value, {rail:g}: probably "
                    "clipping, which can hide leakage. Lower the gain."
                )
    if count < 2:
        return warnings
    if dead := int((raw == raw[0]).all(axis=0).sum()):
        warnings.append(f"{dead:,} of {raw.shape[1]:,} samples are dead: the same in {among}.")
    if repeats := count - len({row.tobytes() for row in raw}):
        warnings.append(f"{repeats:,} of {among} are duplicates of an earlier one.")
    if raw.shape[1] >= 64 and (shifted := _misaligned(raw[:64].astype(float))):
        warnings.append(f"{shifted:.0%} of the traces look misaligned. Try --align.")
    return warnings


def _misaligned(traces: Array) -> float:
    """The share of traces that match the first clearly better at a shift, if it is notable."""
    size = traces.shape[1]
    traces = traces - traces.mean(axis=1, keepdims=True)
    traces /= np.abs(traces).max() or 1
    traces /= np.linalg.norm(traces, axis=1, keepdims=True) + 1e-300
    spectra = np.fft.rfft(traces, 2 * size)
    match = np.fft.irfft(spectra[1:] * spectra[0].conj())
    share = float((match.max(axis=1) > match[:, 0] + max(0.02, 5 / np.sqrt(size))).mean())
    return share if share > 0.2 else 0.0
