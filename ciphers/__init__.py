"""Reference ciphers in NumPy, a batch at a time: the oracle for everything else."""

from ..common.errors import choose
from . import aes, ascon, gcm, gift, grain, present, simon, speck
from .cipher import Cipher, block_operation

_MODULES = (aes, grain, present, speck, simon, ascon, gift, gcm)
CIPHERS = {cipher.name: cipher for module in _MODULES for cipher in module.CIPHERS}


def get_cipher(name: str) -> Cipher:
    """The reference cipher called `name`."""
    return choose("cipher", name, CIPHERS)


__all__ = ["CIPHERS", "Cipher", "block_operation", "get_cipher"]
