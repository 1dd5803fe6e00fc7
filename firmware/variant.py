"""A variant: one implementation of a cipher, and what it takes to build it."""

from dataclasses import dataclass
from pathlib import Path

from ..ciphers import Cipher, get_cipher
from ..common.errors import InputError


@dataclass(frozen=True)
class Variant:
    """C or assembly `sources` behind leakbench.h, or one ready ELF.

    `ciphers` lists what it computes, the default first; the key's length picks among them.
    `randomised` variants call lb_random, so each trace gets a seed of its own.
    """

    name: str
    ciphers: tuple[str, ...]
    sources: tuple[Path, ...]
    summary: str = ""
    defines: tuple[str, ...] = ()
    include: tuple[Path, ...] = ()
    randomised: bool = False

    @property
    def prebuilt(self) -> bool:
        return self.sources[0].suffix.lower() == ".elf"

    def cipher(self, name: str | None = None, key: bytes | None = None) -> Cipher:
        """The cipher that a name or a key selects."""
        if name is not None and get_cipher(name).name not in self.ciphers:
            raise InputError(f"{self.name} computes {', '.join(self.ciphers)}, not {name}.")
        options = [get_cipher(each) for each in ([name] if name else self.ciphers)]
        for cipher in options:
            if key is None or len(key) == cipher.key_bytes:
                return cipher
        sizes = " or ".join(str(cipher.key_bytes) for cipher in options)
        raise InputError(f"{name or self.name} needs a key of {sizes} bytes, not {len(key or '')}.")
