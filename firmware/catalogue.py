"""The variants that ship with leakbench."""

from pathlib import Path

from ..common.errors import choose
from .variant import Variant

_AES = ("aes128", "aes192", "aes256")


def _sources(folder: str, names: str) -> tuple[Path, ...]:
    return tuple(Path(__file__).parent / "variants" / folder / name for name in names.split())


def _aes(name: str, core: str, summary: str) -> Variant:
    sources = _sources("aes", f"{core} unprotected.c schedule.c inverse.c")
    return Variant(name, _AES, sources, summary)


VARIANTS = {
    variant.name: variant
    for variant in [
        _aes("aes32", "columns.c", "a 32-bit column at a time"),
        _aes("aes8", "bytes.c", "a byte at a time"),
        _aes("aes32-ttable", "ttable.c", "one T-table, for speed"),
    ]
}


def get_variant(variant: str | Variant) -> Variant:
    return variant if isinstance(variant, Variant) else choose("variant", variant, VARIANTS)
