"""Glue: C that we write, so that code with an interface of its own fits `leakbench.h`."""

from typing import Protocol

from ....ciphers import Cipher


class Glue(Protocol):
    """What stands between the harness and a variant's code. It must be hashable."""

    def stand_in(self) -> Cipher:
        """The cipher `none`, with the lengths that the code takes and gives."""
        ...

    def source(self) -> str:
        """C that implements `leakbench.h` by calling the code."""
        ...

    def refusal(self, operation: str) -> str | None:
        """Why `decrypt` or `set-key` cannot be measured, and what to do; None if it can."""
        ...
