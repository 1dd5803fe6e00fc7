"""Laying measured traces beside the firmware that made them, and fitting a power model to them.

`activity.py` runs the firmware on the set's own inputs. `searching.py` finds the clock, the
polarity and a first foothold, and `tracking.py` follows the instructions from there, cycle by
cycle. `fitting.py` fits the numbers, and `aligning.py` takes turns between those two.
`calibrate.py` is the command.
"""
