"""Testing a variant for leakage, over several fixed values. The traces stream, and need no file."""

from .result import Assessment, headline_with_groups, scope_of
from .testing import FIXED_VALUES, assess, assess_inputs, function_names

__all__ = [
    "FIXED_VALUES",
    "Assessment",
    "assess",
    "assess_inputs",
    "function_names",
    "headline_with_groups",
    "scope_of",
]
