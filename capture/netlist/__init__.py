"""Gate netlists, simulated with one trace in each bit lane."""
