"""The variants that ship with leakbench, and finding a variant by name or by path."""

import os
from pathlib import Path

from ...common.errors import InputError, choose
from ...common.files import PathLike
from .description import from_path, read_description
from .variant import BUNDLED_FOLDER, Variant

# To add a variant, put its TOML file beside its sources and name the file here. Tables such as
# those of `leakbench list` and `leakbench cost` keep this order.
_DESCRIPTIONS = (
    "aes/aes32.toml",
    "aes/aes8.toml",
    "aes/aes32-ttable.toml",
    "aes/aes-bitsliced.toml",
    "aes/aes32-shuffled.toml",
    "aes/aes32-jitter.toml",
    "aes/aes32-masked.toml",
    "aes/aes32-masked-hardened.toml",
    "grain/grain128aead.toml",
    "grain/grain128aeadv2.toml",
    "grain/grain128aeadv2-jitter.toml",
    "grain/grain128aeadv2-masked.toml",
    "grain/grain128aeadv2-masked-hardened.toml",
    "present/present80.toml",
    "present/present128.toml",
    "speck/speck64-96.toml",
    "simon/simon64-96.toml",
    "ascon/ascon-aead128.toml",
    "gift/gift-cofb.toml",
    "aes/aes128-gcm.toml",
    "aes/aes256-gcm.toml",
    "aes/aes128-ccm.toml",
    "aes/aes128-ccm8.toml",
    "aes/aes256-ccm.toml",
    "aes/aes256-ccm8.toml",
    "acorn/acorn128.toml",
    "chacha/chacha20-poly1305.toml",
    "elephant/elephant-dumbo.toml",
    "ascon/isap-a-128a.toml",
    "photon/photon-beetle.toml",
    "romulus/romulus-n.toml",
    "sparkle/schwaemm256-128.toml",
    "speck/speck128-gcm.toml",
    "spoc/spoc64.toml",
    "spook/spook128.toml",
    "tinyjambu/tinyjambu128.toml",
    "xoodyak/xoodyak.toml",
    "fantomas/fantomas.toml",
    "lblock/lblock.toml",
    "led/led80.toml",
    "pride/pride.toml",
    "rc5/rc5-32-20.toml",
    "rectangle/rectangle80.toml",
    "roadrunner/roadrunner80.toml",
    "skinny64/skinny64-128.toml",
    "sparx/sparx64-128.toml",
    "ascon/ascon-hash.toml",
    "sparkle/esch256.toml",
    "photon/photon-beetle-hash.toml",
    "xoodyak/xoodyak-hash.toml",
    "sha/md5.toml",
    "sha/sha1.toml",
    "sha/sha256.toml",
    "sha3/sha3-224.toml",
    "sha3/sha3-256.toml",
    "sha/hmac-md5.toml",
    "sha/hmac-sha1.toml",
    "sha/hmac-sha256.toml",
    "calibration/calibration.toml",
    "aes/aes32-rtl.toml",
    "aes/aes32-rtl-masked.toml",
    "aes/aes32-rtl-masked-glitchy.toml",
    "aes/aes-round-rtl.toml",
    "present/present-rtl.toml",
    "grain/grain128aead-rtl-x1.toml",
    "grain/grain128aead-rtl-x2.toml",
    "grain/grain128aead-rtl-x4.toml",
    "grain/grain128aead-rtl-x8.toml",
    "grain/grain128aead-rtl-x16.toml",
    "grain/grain128aead-rtl-x32.toml",
    "grain/grain128aead-rtl-x64.toml",
    "grain/grain128aead-rtl-masked.toml",
    "grain/grain128aead-rtl-masked-glitchy.toml",
    "grain/grain128aead-rtl-fast-x1.toml",
    "grain/grain128aead-rtl-fast-x2.toml",
    "grain/grain128aead-rtl-fast-x4.toml",
    "grain/grain128aead-rtl-fast-x8.toml",
    "grain/grain128aead-rtl-fast-x16.toml",
    "grain/grain128aead-rtl-fast-x32.toml",
    "grain/grain128aead-rtl-fast-x64.toml",
    "grain/grain128aead-rtl-small-x1.toml",
    "grain/grain128aead-rtl-small-x2.toml",
    "grain/grain128aead-rtl-small-x4.toml",
    "grain/grain128aead-rtl-small-x8.toml",
    "grain/grain128aead-rtl-small-x16.toml",
    "grain/grain128aead-rtl-small-x32.toml",
    "grain/grain128aead-rtl-small-x64.toml",
    "spoc/spoc64-rtl.toml",
    "spook/spook128-rtl.toml",
    "gift/gift-cofb-rtl.toml",
)


def _read_bundled() -> dict[str, Variant]:
    variants = [read_description(BUNDLED_FOLDER / file) for file in _DESCRIPTIONS]
    return {variant.name: variant for variant in variants}


_BUNDLED = _read_bundled()
VARIANTS = dict(_BUNDLED)
"""Every variant that has a name: the bundled ones, and those that the user registered."""


def is_bundled(variant: Variant) -> bool:
    """Whether this variant ships with leakbench, so that any installation finds it by name."""
    return _BUNDLED.get(variant.name) is variant


def get_variant(variant: PathLike | Variant, cipher: str | None = None) -> Variant:
    """The variant with this name, or else the one at this path.

    Args:
        variant: A name, a path, or a `Variant`, which is returned as it is.
        cipher: What the code at a path computes, unless its TOML file says so.
    """
    if isinstance(variant, Variant):
        return variant
    if not isinstance(variant, str | os.PathLike):
        raise InputError(f"The variant is {variant!r}. Give one name, one path or one Variant.")
    if variant not in VARIANTS:
        path = Path(variant)
        if path.exists() or path.suffix:
            return from_path(path, cipher)
    return choose("variant", str(variant), VARIANTS)
