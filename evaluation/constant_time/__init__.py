"""The constant-time check: no branch, address or count of cycles may depend on a secret.

`inputs.py` chooses what to send. `watcher.py` follows the secret through one request after another,
and notes what it decides. `paths.py` runs many more inputs without following them, to find those
that take another way. `tags.py` tells a branch on a decryption's verdict from one on its tag.
`check.py` leads all that, and `result.py` words it. docs/constant-time.md has the rules.
"""

from .check import check_constant_time
from .result import CONSTANT_TIME, NOT_CONSTANT_TIME, ConstantTime, Finding

__all__ = ["CONSTANT_TIME", "NOT_CONSTANT_TIME", "ConstantTime", "Finding", "check_constant_time"]
