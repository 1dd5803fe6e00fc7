"""What can be made to go wrong on a virtual scope."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Faults:
    """The first six are chances for each trigger or reply. The last two list captures by number,
    counting every `arm` from 1: the target resets, or the USB link drops, at those."""

    missed_trigger: float = 0
    corrupt_reply: float = 0
    late_reply: float = 0
    short_trace: float = 0
    shifted_trace: float = 0
    repeated_trace: float = 0
    reset_at: tuple[int, ...] = ()
    disconnect_at: tuple[int, ...] = ()
