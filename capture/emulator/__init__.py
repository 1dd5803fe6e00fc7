"""Cortex-M firmware on a core of our own, in lockstep, with modelled peripherals and power."""
