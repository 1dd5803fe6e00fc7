"""Adding a cipher, a variant or an attack from outside the package."""

from ..analysis.attacks import ATTACKS, Attack
from ..ciphers import CIPHERS, Cipher
from ..firmware import VARIANTS, Variant


def register(*additions: Cipher | Variant | Attack) -> None:
    """Make these known by name for the rest of this process, in place of any of the same name."""
    for each in additions:
        if isinstance(each, Cipher):
            CIPHERS[each.name] = each
        elif isinstance(each, Variant):
            VARIANTS[each.name] = each
        else:
            ATTACKS.append(each)
