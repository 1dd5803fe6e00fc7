"""Following one operation instruction by instruction, to see what its inputs go into.

`effects.py` says what an instruction reads and writes. `tracker.py` applies that to a running
machine, and so builds a graph of the `values.py` that come from the inputs. `following.py` reads
from the graph what lay under the trigger and what outside it. For the constant-time check,
`decisions.py` says what a value decides, and `program.py` where a branch's ways meet again.
`marks.py` finds the code that a test sets aside.
"""
