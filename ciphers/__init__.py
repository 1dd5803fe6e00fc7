"""Reference ciphers in NumPy, a batch at a time: the oracle for everything else."""

from ..common.errors import choose
from ..common.errors.arguments import names_wrong_arguments
from . import aes, ascon, gcm, gift, grain, present, simon, speck
from .cipher import NO_CIPHER, Cipher, block_operation, no_cipher
from .sponges import spoc, spook

__all__ = ["CIPHERS", "NO_CIPHER", "Cipher", "block_operation", "get_cipher", "no_cipher"]

_MODULES = (aes, grain, present, speck, simon, ascon, gift, gcm, spoc, spook)
CIPHERS = {cipher.name: cipher for module in _MODULES for cipher in module.CIPHERS}
"""Every cipher that has a name: the bundled ones, and those that the user registered."""


@names_wrong_arguments
def get_cipher(name: str) -> Cipher:
    """The reference cipher called `name`.

    Args:
        name: A name that `leakbench list` shows, such as `aes128` or `grain128aeadv2`, or that
            of a cipher given to `register`. `none` gives a stand-in that computes nothing.

    Returns:
        The `Cipher`, which encrypts, decrypts and names its intermediate values.

    Raises:
        InputError: No cipher has this name.

    Example:
        >>> import leakbench as lb
        >>> present = lb.get_cipher("present80")
        >>> present.key_bytes, present.data_bytes
        (10, 8)
        >>> present.encrypt(bytes(10), bytes(8))["ciphertext"].tobytes().hex()
        '5579c1387b228445'
    """
    return choose("cipher", name, {NO_CIPHER: no_cipher()} | CIPHERS)
