"""A scope with no hardware behind it, which the real `chipwhisperer` classes accept."""

from .faults import Faults
from .scope import VirtualScope

__all__ = ["Faults", "VirtualScope"]
