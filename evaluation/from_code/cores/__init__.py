"""The attack from code on a core, whose netlist is then the leakage model.

Its words are the flip-flops, and the gates behind them. A toggle is faint beside the noise, and
there are thousands, so they stay bit-sliced and C scores them. Which key bits to guess and which to
accept is decided as for firmware.

| Module | Its job |
|---|---|
| `runs.py` | The core behind a set, under keys of the attack's own choosing |
| `key_schedule.py` | Finding what it makes of its key before the input comes in |
| `survey.py` | Finding, once, which toggles follow from the input and which key bits |
| `glitches.py` | What each of those draws with gate delays |
| `reading.py` | Finding the core's clocks in the traces |
| `view.py` | Those steps in turn, and what each stage guesses |
| `scoring.py` | Scoring the guesses |
"""
