"""Following one operation instruction by instruction, to see where its output is computed.

`effects.py` says what an instruction reads and writes. `tracker.py` applies that to a running
machine, and so builds a graph of the values that come from the inputs. `following.py` sends one
request, and reads from the graph what lay under the trigger and what outside it.
`marks.py` finds the code that a test sets aside.
"""

from .following import follow
from .result import Flow

__all__ = ["Flow", "follow"]
