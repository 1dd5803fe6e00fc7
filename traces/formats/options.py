"""What the readers share: the user's choices, the names of fields, and the limits."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...common.arrays import Array
from ...common.errors import InputError, unknown
from ..traceset import FIELDS

SMALL_BYTES = 64 << 20
"""Up to this size an array that cannot be mapped is simply held in memory."""
EXPANSION_LIMIT = 200
_ALIASES = {
    "traces": "trace samples waves wave tracearray power",
    "plaintext": "plaintexts textin textins textinarray plain pt input inputs",
    "ciphertext": "ciphertexts textout textouts textoutarray ct output outputs",
    "key": "keys keylist",
    "nonce": "nonces iv",
    "associated_data": "ad",
    "tag": "tags",
}
_NAMES = {name.replace("_", ""): name for name in ("traces", *FIELDS)} | {
    alias: name for name, aliases in _ALIASES.items() for alias in aliases.split()
}


@dataclass(frozen=True)
class Options:
    channel: str | None = None
    layout: str | None = None
    dtype: str | None = None
    shape: tuple[int, ...] | None = None
    offset: int = 0


def column_name(name: str) -> str | None:
    """Our name for what another tool calls `name`."""
    return _NAMES.get(re.sub(r"[\s_-]", "", name.lower()))


def name_columns(names: Sequence[str]) -> dict[str, str]:
    """Our name -> theirs. Where two fit, the one spelt as ours wins."""
    ordered = sorted(names, key=lambda name: name == column_name(name))
    return {ours: name for name in ordered if (ours := column_name(name))}


def pick_channel(names: Sequence[str], options: Options) -> tuple[int, dict[str, str]]:
    """Which of a file's channels to read, by name or by position from 1, and a note of it."""
    wanted, index = (options.channel or "").lower(), 0
    folded = [name.lower() for name in names]
    endings = [i for i, name in enumerate(folded) if wanted in name.split()]
    if wanted in folded or len(endings) == 1:
        index = folded.index(wanted) if wanted in folded else endings[0]
    elif wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        index = int(wanted) - 1
    elif wanted:
        raise unknown("channel", options.channel or "", names)
    facts = {"channel": names[index]}
    return index, facts | ({"channels": ", ".join(names)} if len(names) > 1 else {})


def damaged(path: Path, cause: object) -> InputError:
    return InputError(f"{path.name} is truncated or damaged ({cause}). Copy or export it again.")


def check_expansion(path: Path, unpacked: int) -> None:
    packed = path.stat().st_size
    if unpacked > max(SMALL_BYTES, EXPANSION_LIMIT * packed):
        raise InputError(
            f"{path.name} has {packed:,} bytes and claims to hold {unpacked:,}, past the limit of "
            f"{EXPANSION_LIMIT} to 1. If it is sound, save it without compression."
        )


def clip_over_range(traces: Array) -> int:
    """Set each over-range sample to its trace's own extreme, in place, and count them."""
    if traces.dtype.kind != "f":
        return 0
    with np.errstate(over="ignore", invalid="ignore"):
        over = np.abs(traces) >= 9.8e37  # SCPI instruments write infinity as 9.9e37
    for row in np.flatnonzero(over.any(axis=1)):
        rest = traces[row][~over[row] & np.isfinite(traces[row])]
        traces[row] = traces[row].clip(*((rest.min(), rest.max()) if rest.size else (0, 0)))
    return int(over.sum())
