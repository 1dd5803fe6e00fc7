"""Cortex-M firmware in Unicorn, with modelled peripherals and power."""
