"""Plans: what each trace is sent, as a function of the seed and the trace's number."""

from .choices import DECRYPT, ENCRYPT, OPERATIONS, SEMI_FIXED, SET_KEY, TAGS, TVLA_PLANS
from .drawing import STREAMS, threefry
from .plan import ACCEPTED, PILOT, SEED_BYTES, Plan

__all__ = [
    "ACCEPTED",
    "DECRYPT",
    "ENCRYPT",
    "OPERATIONS",
    "PILOT",
    "SEED_BYTES",
    "SEMI_FIXED",
    "SET_KEY",
    "STREAMS",
    "TAGS",
    "TVLA_PLANS",
    "Plan",
    "threefry",
]
