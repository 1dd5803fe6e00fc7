"""Testing a variant for leakage, over several fixed values. The traces stream, and need no file."""

from .result import Assessment, headline_with_groups, scope_of
from .testing import FIXED_VALUES, assess, assess_inputs
from .timing import assess_constant_time, constant_time_of, function_names

__all__ = [
    "FIXED_VALUES",
    "Assessment",
    "assess",
    "assess_constant_time",
    "assess_inputs",
    "constant_time_of",
    "function_names",
    "headline_with_groups",
    "scope_of",
]
