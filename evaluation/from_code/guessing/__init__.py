"""Finding the key bits, a stage at a time.

`groups.py` chooses the bits to guess next, `predictions.py` runs the code under each guess, and
`stage.py` says how likely each is. `solving.py` accepts the clear bits, and goes round again.
`scrambling.py` leads back to the key, where other bits are guessed in its place.
"""
