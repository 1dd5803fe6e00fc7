"""What `leakbench list` prints: the variants in groups, and the attack models of their ciphers."""

from typing import Any

from ..analysis.attacks import attacks_on
from ..analysis.display.tables import table
from ..ciphers import CIPHERS
from ..common.errors import InputError
from ..evaluation.from_code import MODEL_NAME
from ..firmware import VARIANTS, Variant
from .command import Reply

_GROUPS = (
    "AES",
    "Grain",
    "other block ciphers",
    "other authenticated ciphers",
    "hashes and MACs",
    "the rest",
)
_AES, _GRAIN, _BLOCK, _AUTHENTICATED, _HASHES, _REST = _GROUPS
_FROM_CODE = "The model from-code fits any firmware or core, of any cipher or of none."


def listing(words: list[str]) -> Reply:
    """The variants in whose row or group all these words occur, in either case."""
    rows = [row for row in map(_row_of, VARIANTS.values()) if _has_words(row, words)]
    if not rows:
        raise InputError(f"No variant has {' and '.join(words)} in its row. Give fewer words.")
    shown_ciphers = {name for row in rows for name in row["ciphers"]}
    models = {
        name: list(attacks_on(cipher)) or [MODEL_NAME]
        for name, cipher in CIPHERS.items()
        if not words or name in shown_ciphers
    }
    blocks = []
    for group in _GROUPS:
        cells = [
            (row["name"], " ".join(row["ciphers"]), row["summary"])
            for row in rows
            if row["group"] == group
        ]
        if cells:
            blocks.append(table((group, "reference ciphers", "what it is"), cells, left=3))
    if models:
        cells = [(cipher, " ".join(names)) for cipher, names in models.items()]
        blocks.append(table(("cipher", "models, the usual one first"), cells, left=2))
    text = "\n\n".join([*blocks, _FROM_CODE])
    return Reply(text, {"variants": rows, "models": models, "notes": []})


def _row_of(variant: Variant) -> dict[str, Any]:
    return {
        "name": variant.name,
        "cipher": variant.ciphers[0],
        "ciphers": variant.ciphers,
        "summary": variant.summary,
        "kind": "hardware" if variant.hardware else "software",
        "countermeasures": variant.countermeasures,
        "group": _group_of(variant),
    }


def _has_words(row: dict[str, Any], words: list[str]) -> bool:
    texts = [row["name"], row["summary"], row["kind"], row["group"]]
    text = " ".join([*texts, *row["ciphers"], *row["countermeasures"]]).lower()
    return all(word.lower() in text for word in words)


def _group_of(variant: Variant) -> str:
    cipher = variant.lengths.stand_in() if variant.lengths else CIPHERS.get(variant.ciphers[0])
    if cipher is None:
        return _REST
    name = cipher.name if cipher.has_reference else variant.name
    if name.startswith("aes"):
        return _AES
    if name.startswith("grain"):
        return _GRAIN
    if cipher.ciphertext_bytes == 0:
        return _HASHES
    return _AUTHENTICATED if cipher.authenticated else _BLOCK
